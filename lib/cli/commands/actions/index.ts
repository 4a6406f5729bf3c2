import type { Command } from 'commander';
import { outboxCommand, wholeNumber } from '../../options';
import { report, table } from '../../output';
import { registerBulkActions } from './bulk';
import { registerEdit } from './edit';
import { registerErase } from './erase';
import { confirmAndRun, finishRun, renderRun, type StartOptions, withRuns } from './follow';

interface RunCommandOptions extends StartOptions {
  limit?: number;
  cursor?: string;
}

function registerRuns(parent: Command): void {
  outboxCommand(parent, 'list')
    .description('list runs: those under way, then the finished ones')
    .option('--limit <n>', 'how many finished runs (default: 50)', wholeNumber)
    .option('--cursor <cursor>', 'the nextCursor of the page before')
    .action((options: RunCommandOptions) =>
      withRuns(options, async ({ api, outbox }) => {
        const page = await api.runs.list({ outbox, limit: options.limit, cursor: options.cursor });
        const head = ['id', 'action', 'status', 'changed', 'matched', 'started', 'by', 'query'];
        const rows = page.items.map((run) => {
          const { id, action, status, changed, matched, startedAt, actor, query } = run;
          return [id, action, status, changed, matched, startedAt, actor, query];
        });
        const more = page.nextCursor ? `\nMore: --cursor ${page.nextCursor}` : '';
        report(options, page, () => (rows.length > 0 ? table(head, rows) + more : 'No runs.'));
      }),
    );

  outboxCommand(parent, 'show <id>')
    .description("show a run's progress and totals")
    .action((id: string, options: RunCommandOptions) =>
      withRuns(options, async ({ api, outbox }) => report(options, await api.runs.get({ outbox, id }), renderRun)),
    );

  outboxCommand(parent, 'messages <id>')
    .description('list the ids of the messages that a run changed')
    .option('--cursor <cursor>', 'the nextCursor of the page before')
    .action((id: string, options: RunCommandOptions) =>
      withRuns(options, async ({ api, outbox }) => {
        const page = await api.runs.messages({ outbox, id, cursor: options.cursor });
        const more = page.nextCursor ? `\nMore: --cursor ${page.nextCursor}` : '';
        report(options, page, () => (page.items.join('\n') || `No change by run ${id} is on record.`) + more);
      }),
    );

  outboxCommand(parent, 'start <id>')
    .description('carry out a dry run, on exactly the messages that it selected')
    .option('--reason <text>', 'why')
    .option('--rate <n>', 'at most this many messages a second', wholeNumber)
    .option('-y, --yes', 'do not ask')
    .action((id: string, options: RunCommandOptions) =>
      withRuns(options, async (session) =>
        confirmAndRun(session, options, await session.api.runs.get({ outbox: session.outbox, id })),
      ),
    );

  outboxCommand(parent, 'resume <id>')
    .description('go on with a run, also after its canary, and wait until it is done')
    .option('--reason <text>', 'why')
    .option('--rate <n>', 'a new limit of messages a second', wholeNumber)
    .option('--no-rate', 'remove the limit')
    .action((id: string, options: Omit<StartOptions, 'rate'> & { rate?: number | false }) =>
      withRuns(options, async (session) => {
        const ratePerSecond = options.rate === false ? null : options.rate;
        const input = { outbox: session.outbox, id, reason: options.reason, ratePerSecond };
        await finishRun(session, options, await session.api.runs.resume(input));
      }),
    );

  const stops = { pause: 'pause a run', cancel: 'end a run; what is done stays done, and the rest stays held' };
  for (const verb of ['pause', 'cancel'] as const) {
    outboxCommand(parent, `${verb} <id>`)
      .description(stops[verb])
      .option('--reason <text>', 'why')
      .action((id: string, options: RunCommandOptions) =>
        withRuns(options, async ({ api, outbox }) =>
          report(options, await api.runs[verb]({ outbox, id, reason: options.reason }), renderRun),
        ),
      );
  }
}

export function registerActions(program: Command): void {
  registerBulkActions(program);
  registerEdit(program);
  registerErase(program);
  registerRuns(program.command('run').description('watch and control retries, replays and purges'));
}
