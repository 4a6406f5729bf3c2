import { type Command, Option } from 'commander';
import { OutdeckError } from '@/lib/domain/errors';
import type { Action, Run, RunOptions } from '@/lib/domain/runs';
import { confirmOrStop } from '../../confirm';
import { wholeNumber } from '../../options';
import { printable, report } from '../../output';
import { type CommonOptions, outboxCommand, type Session, withSession } from '../../session';
import { finishRun, renderRun } from './follow';

interface BulkOptions extends CommonOptions, Pick<RunOptions, 'queue' | 'canary' | 'maxFailures'> {
  query?: string;
  ids?: string[];
  undo?: string;
  reason?: string;
  rate?: number;
  reprocess?: boolean;
  dryRun?: boolean;
  yes?: boolean;
}

async function preview(session: Session, action: Action, options: BulkOptions): Promise<Run> {
  const [{ call }, { messageActions }] = await Promise.all([
    import('@orpc/server'),
    import('@/lib/operations/messages/actions'),
  ]);
  const { query: q, reason, rate: ratePerSecond, queue, canary, maxFailures, undo } = options;
  const ids = options.ids?.flatMap((list) => list.split(/[\s,]+/).filter(Boolean));
  const input = { outbox: session.outbox, q, ids, reason, ratePerSecond, dryRun: true };
  const mode = options.reprocess ? 'reprocess' : 'redeliver';
  if (action === 'replay')
    return call(messageActions.replay, { ...input, queue, mode, canary, maxFailures }, session.as);
  if (action === 'redirect') return call(messageActions.redirect, { ...input, queue: queue ?? '' }, session.as);
  if (action === 'restore') return call(messageActions.restore, { ...input, undo }, session.as);
  return call(messageActions[action], input, session.as);
}

/** Shows a preview, asks, and sees the run through. */
export async function confirmAndRun(session: Session, options: BulkOptions, run: Run): Promise<void> {
  const [{ call }, { runs }] = await Promise.all([import('@orpc/server'), import('@/lib/operations/runs')]);
  if (!options.yes && run.status === 'preview' && run.remaining > 0) {
    if (!options.json) console.error(printable(renderRun(run)));
    await confirmOrStop(`Go on with this ${run.action}?`, options);
  } else for (const warning of run.warnings) console.error(printable(`Warning: ${warning}`));
  if (run.status !== 'preview') console.error(`Run ${run.id} was started before, at ${run.startedAt}.`);
  const input = { outbox: session.outbox, id: run.id, reason: options.reason, ratePerSecond: options.rate };
  await finishRun(session, options, await call(runs.start, input, session.as));
}

function bulkCommand(program: Command, action: Action, description: string, example: string): Command {
  return outboxCommand(program, action)
    .description(description)
    .option('-q, --query <query>', 'the messages to act on; * for all')
    .addOption(new Option('--ids <ids...>', 'message ids, in place of a query').conflicts('query'))
    .option('--reason <text>', "why, for the audit log and each message's story")
    .option('--rate <n>', 'at most this many messages a second', wholeNumber)
    .option('--dry-run', 'show what would change, and change nothing')
    .option('-y, --yes', 'do not ask')
    .showHelpAfterError(`Select with --query or --ids, as in: outdeck ${action} ${example}`)
    .addHelpText('after', `\nExample:\n  outdeck ${action} ${example}`)
    .action(async (options: BulkOptions) => {
      if (options.query === undefined && !options.ids && !options.undo)
        throw new OutdeckError('BAD_INPUT', `Say which messages with --query or --ids: outdeck ${action} ${example}`);
      await withSession(options, async (session) => {
        const run = await preview(session, action, options);
        if (!options.dryRun) return confirmAndRun(session, options, run);
        const offer =
          run.remaining > 0 ? `\n\nTo act on exactly these within an hour: outdeck run start ${run.id}` : '';
        report(options, run, () => `${renderRun(run)}${offer}`);
      });
    });
}

export function registerBulkActions(program: Command): void {
  bulkCommand(program, 'retry', 'try stuck or pending messages now', '--query "state:stuck queue:emails"');
  bulkCommand(program, 'replay', 'send sent messages again', '--query "topic:order-created after:1h" --canary 10')
    .option('--queue <name>', 'only to this queue (default: all of theirs)')
    .option('--reprocess', 'run again even where an inbox has seen the event')
    .option('--canary <n>', 'send this many, then wait for `run resume`', wholeNumber)
    .option('--max-failures <n>', 'pause once this many of its jobs have failed (default: 10)', wholeNumber);
  bulkCommand(
    program,
    'purge',
    'discard undelivered messages, or delete the history of sent ones',
    '--query "cause:failed topic:test-*" --reason "test data"',
  );
  bulkCommand(program, 'restore', 'bring discarded messages back', '--query "state:discarded topic:order-*"').option(
    '--undo <run>',
    'all that this purge discarded, in place of a query',
  );
  bulkCommand(
    program,
    'redirect',
    'move stuck or pending messages to another queue',
    '--ids 42 --queue emails',
  ).requiredOption('--queue <name>', 'the queue to move them to');
}
