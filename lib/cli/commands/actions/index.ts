import type { Command } from 'commander';
import { wholeNumber } from '../../options';
import { report, table } from '../../output';
import { type CommonOptions, outboxCommand, type Session, withSession } from '../../session';
import { confirmAndRun, registerBulkActions } from './bulk';
import { registerEdit } from './edit';
import { finishRun, renderRun } from './follow';

interface RunCommandOptions extends CommonOptions {
  reason?: string;
  rate?: number;
  yes?: boolean;
  limit?: number;
  cursor?: string;
}

type Tools = Session &
  Pick<typeof import('@orpc/server'), 'call'> &
  Pick<typeof import('@/lib/operations/runs'), 'runs'>;

async function withRuns(options: CommonOptions, work: (tools: Tools) => Promise<void>): Promise<void> {
  const [{ call }, { runs }] = await Promise.all([import('@orpc/server'), import('@/lib/operations/runs')]);
  await withSession(options, (session) => work({ ...session, call, runs }));
}

function registerRuns(parent: Command): void {
  outboxCommand(parent, 'list')
    .description('list runs: those under way, then the finished ones')
    .option('--limit <n>', 'how many finished runs (default: 50)', wholeNumber)
    .option('--cursor <cursor>', 'the nextCursor of the page before')
    .action((options: RunCommandOptions) =>
      withRuns(options, async ({ call, runs, outbox, as }) => {
        const page = await call(runs.list, { outbox, limit: options.limit, cursor: options.cursor }, as);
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
      withRuns(options, async ({ call, runs, outbox, as }) =>
        report(options, await call(runs.get, { outbox, id }, as), renderRun),
      ),
    );

  outboxCommand(parent, 'start <id>')
    .description('carry out a dry run, on exactly the messages that it selected')
    .option('--reason <text>', 'why')
    .option('--rate <n>', 'at most this many messages a second', wholeNumber)
    .option('-y, --yes', 'do not ask')
    .action((id: string, options: RunCommandOptions) =>
      withRuns(options, async (tools) =>
        confirmAndRun(tools, options, await tools.call(tools.runs.get, { outbox: tools.outbox, id }, tools.as)),
      ),
    );

  outboxCommand(parent, 'resume <id>')
    .description('go on with a run, also after its canary, and wait until it is done')
    .option('--reason <text>', 'why')
    .option('--rate <n>', 'a new limit of messages a second', wholeNumber)
    .action((id: string, options: RunCommandOptions) =>
      withRuns(options, async (tools) => {
        const input = { outbox: tools.outbox, id, reason: options.reason, ratePerSecond: options.rate };
        await finishRun(tools, options, await tools.call(tools.runs.resume, input, tools.as));
      }),
    );

  const stops = { pause: 'pause a run', cancel: 'end a run; what is done stays done' };
  for (const verb of ['pause', 'cancel'] as const) {
    outboxCommand(parent, `${verb} <id>`)
      .description(stops[verb])
      .option('--reason <text>', 'why')
      .action((id: string, options: RunCommandOptions) =>
        withRuns(options, async ({ call, runs, outbox, as }) =>
          report(options, await call(runs[verb], { outbox, id, reason: options.reason }, as), renderRun),
        ),
      );
  }
}

export function registerActions(program: Command): void {
  registerBulkActions(program);
  registerEdit(program);
  registerRuns(program.command('run').description('watch and control retries, replays and purges'));
}
