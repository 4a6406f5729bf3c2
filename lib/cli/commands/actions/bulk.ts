import { type Command, Option } from 'commander';
import { OutdeckError } from '@/lib/domain/errors';
import type { BulkAction, Run, RunOptions } from '@/lib/domain/runs';
import { outboxCommand, wholeNumber } from '../../options';
import { confirmAndRun, type RunSession, reportPreview, type StartOptions, withRuns } from './follow';

interface BulkOptions extends StartOptions, Pick<RunOptions, 'queue' | 'undo' | 'canary' | 'maxFailures'> {
  query?: string;
  ids?: string[];
  reprocess?: boolean;
  dryRun?: boolean;
}

function preview({ api, outbox }: RunSession, action: BulkAction, options: BulkOptions): Promise<Run> {
  const { query: q, reason, rate: ratePerSecond, queue, canary, maxFailures, undo } = options;
  const ids = options.ids?.flatMap((list) => list.split(/[\s,]+/).filter(Boolean));
  const input = { outbox, q, ids, reason, ratePerSecond, dryRun: true };
  const mode = options.reprocess ? 'reprocess' : 'redeliver';
  const previews: Record<BulkAction, () => Promise<Run>> = {
    retry: () => api.messages.retry(input),
    purge: () => api.messages.purge(input),
    replay: () => api.messages.replay({ ...input, queue, mode, canary, maxFailures }),
    restore: () => api.messages.restore({ ...input, undo }),
    redirect: () => api.messages.redirect({ ...input, queue: queue ?? '' }),
  };
  return previews[action]();
}

function bulkCommand(program: Command, action: BulkAction, description: string, example: string): Command {
  return outboxCommand(program, action)
    .description(description)
    .option('-q, --query <query>', 'the messages to act on; * for all')
    .addOption(new Option('--ids <ids...>', 'message ids, in place of a query').conflicts('query'))
    .option('--reason <text>', "why, for the audit log and each message's history")
    .option('--rate <n>', 'at most this many messages a second', wholeNumber)
    .option('--dry-run', 'show what would change, and change nothing')
    .option('-y, --yes', 'do not ask')
    .showHelpAfterError(`Select with --query or --ids, as in: outdeck ${action} ${example}`)
    .addHelpText('after', `\nExample:\n  outdeck ${action} ${example}`)
    .action(async (options: BulkOptions) => {
      if (options.query === undefined && !options.ids && !options.undo)
        throw new OutdeckError('BAD_INPUT', `Say which messages with --query or --ids: outdeck ${action} ${example}`);
      await withRuns(options, async (session) => {
        const run = await preview(session, action, options);
        return options.dryRun ? reportPreview(options, run) : confirmAndRun(session, options, run);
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
