import type { Command } from 'commander';
import { formatBytes, formatDuration } from '@/lib/domain/format';
import { operate } from '../operate';
import { type CommonOptions, outboxCommand } from '../options';
import { report, table } from '../output';

interface Options extends CommonOptions {
  maxPayloadBytes?: string;
  idempotencyWindow?: string;
  overdueAfter?: string;
  keepCompletedJobs?: string;
  reason?: string;
}

export function registerConfig(program: Command): void {
  outboxCommand(program, 'config')
    .description("show or change the settings that are kept in the outbox's database")
    .option('--max-payload-bytes <size>', 'the largest payload that enqueue takes, such as 8MiB')
    .option('--idempotency-window <duration>', 'how long an idempotency key is remembered')
    .option('--overdue-after <duration>', 'how long a due message waits before it counts as stuck')
    .option('--keep-completed-jobs <duration>', "how long Outdeck's completed jobs stay in Redis")
    .option('--reason <text>', 'why, for the audit log')
    .action(async ({ outbox: name, json, reason, ...change }: Options) => {
      const operations = import('@/lib/operations/settings').then(({ settings }) => settings);
      const current = await operate({ outbox: name }, operations, (api, outbox) =>
        Object.keys(change).length > 0 ? api.set({ outbox, reason, ...change }) : api.get({ outbox }),
      );
      report({ json }, current, () =>
        table(
          ['setting', 'value'],
          [
            ['max-payload-bytes', formatBytes(current.maxPayloadBytes)],
            ['idempotency-window', formatDuration(current.idempotencySeconds * 1000)],
            ['overdue-after', formatDuration(current.overdueSeconds * 1000)],
            ['keep-completed-jobs', formatDuration(current.completedJobSeconds * 1000)],
          ],
        ),
      );
    });
}
