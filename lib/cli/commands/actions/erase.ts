import type { Command } from 'commander';
import { outboxCommand } from '../../options';
import { confirmAndRun, reportPreview, type StartOptions, withRuns } from './follow';

const EXAMPLE = 'outdeck erase --query payload.email:ada@example.com --reason "request 4711"';

function erase(options: StartOptions & { query: string; dryRun?: boolean }): Promise<void> {
  return withRuns(options, async (session) => {
    const { api, outbox } = session;
    const run = await api.messages.erase({ outbox, q: options.query, reason: options.reason, dryRun: true });
    if (options.dryRun) return reportPreview(options, run);
    await confirmAndRun(session, options, run).catch(async (error: unknown) => {
      // A preview holds the query's values, so one that was not started is not kept.
      if ((await api.runs.get({ outbox, id: run.id })).status === 'preview')
        await api.runs.cancel({ outbox, id: run.id });
      throw error;
    });
  });
}

export function registerErase(program: Command): void {
  outboxCommand(program, 'erase')
    .description('remove every trace of the matching events from Postgres and Redis, for good')
    .requiredOption('-q, --query <query>', 'the events to erase')
    .option('--reason <text>', 'why, for the receipt and the audit log')
    .option('--dry-run', 'show what would be erased, and erase nothing')
    .option('-y, --yes', 'do not ask')
    .showHelpAfterError(`Select with --query, as in: ${EXAMPLE}`)
    .addHelpText('after', `\nExample:\n  ${EXAMPLE}`)
    .action(erase);
}
