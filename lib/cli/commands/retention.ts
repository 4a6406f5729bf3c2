import type { Command } from 'commander';
import { formatBytes, formatCount, formatDuration, plural } from '@/lib/domain/format';
import type { Retention } from '@/lib/domain/retention';
import { confirmOrStop } from '../confirm';
import { operate } from '../operate';
import { report, table } from '../output';
import { type CommonOptions, outboxCommand } from '../session';

const operations = async () => (await import('@/lib/operations/retention')).retention;

function describe({ keepSeconds, rules, hold, lastPass, bytes, sent, discarded }: Retention): string {
  const periods = [...rules, { pattern: rules.length > 0 ? '(other topics)' : '(all)', keepSeconds }];
  return [
    table(
      ['topic', 'kept for'],
      periods.map((rule) => [rule.pattern, formatDuration(rule.keepSeconds * 1000)]),
    ),
    `\n${formatCount(sent)} sent and ${formatCount(discarded)} discarded; ${formatBytes(bytes)} on disk.`,
    lastPass
      ? `The last pass, at ${new Date(lastPass.at).toISOString()}, deleted ${formatCount(lastPass.deleted)}.`
      : 'No pass has run yet.',
    ...(hold
      ? [
          `On hold by ${hold.by} until ${hold.until ? new Date(hold.until).toISOString() : 'released'}${hold.reason ? `: ${hold.reason}` : '.'}`,
        ]
      : []),
  ].join('\n');
}

async function confirmIfShorter(
  now: Retention,
  keep: string,
  options: { topic?: string; yes?: boolean },
): Promise<void> {
  const { parseDuration } = await import('@/lib/domain/durations');
  const before = (now.rules.find(({ pattern }) => pattern === options.topic) ?? now).keepSeconds * 1000;
  const after = parseDuration(keep) ?? before;
  if (after >= before) return;
  const change = `Keep history for ${formatDuration(after)} in place of ${formatDuration(before)}?`;
  await confirmOrStop(`${change} The next pass deletes what is older, for good.`, options);
}

export function registerRetention(program: Command): void {
  outboxCommand(program, 'prune')
    .description('run one retention pass now; pending, stuck and unsettled messages always stay')
    .option('--older-than <duration>', 'use this period, such as 7d, in place of the policy')
    .option('--dry-run', 'only count')
    .option('-y, --yes', 'do not ask')
    .action(async (options: CommonOptions & { olderThan?: string; dryRun?: boolean; yes?: boolean }) => {
      const { olderThan, dryRun } = options;
      // Scheduled jobs prune without a terminal. A person who overrides the policy is asked.
      if (olderThan && !dryRun && process.stdin.isTTY)
        await confirmOrStop(`Delete all history older than ${olderThan}?`, options);
      const totals = await operate(options, operations(), (api, outbox) => api.prune({ outbox, olderThan, dryRun }));
      report(options, totals, ({ deleted, keptUnsettled }) => {
        const kept = keptUnsettled > 0 ? ` Kept ${formatCount(keptUnsettled)} whose jobs have not finished.` : '';
        return `${dryRun ? 'Would delete' : 'Deleted'} ${plural(deleted, 'message')}.${kept}`;
      });
    });

  const retention = program.command('retention').description('show or change how long history is kept');

  outboxCommand(retention, 'show')
    .description('show the policy, the size of the history and the last pass')
    .action(async (options: CommonOptions) => {
      report(options, await operate(options, operations(), (api, outbox) => api.get({ outbox })), describe);
    });

  outboxCommand(retention, 'set <duration>')
    .description('keep sent and discarded messages this long, such as 30d')
    .option('--topic <pattern>', 'only for the topics that match')
    .option('-y, --yes', 'do not ask before shortening it')
    .action(async (keep: string, options: CommonOptions & { topic?: string; yes?: boolean }) => {
      const saved = await operate(options, operations(), async (api, outbox) => {
        if (process.stdin.isTTY) await confirmIfShorter(await api.get({ outbox }), keep, options);
        return api.set({ outbox, keep, pattern: options.topic });
      });
      report(options, saved, describe);
    });

  outboxCommand(retention, 'unset <pattern>')
    .description("remove a pattern's own period")
    .action(async (pattern: string, options: CommonOptions) => {
      report(options, await operate(options, operations(), (api, outbox) => api.unset({ outbox, pattern })), describe);
    });

  outboxCommand(retention, 'hold')
    .description('delete nothing for now, as during an incident')
    .option('--reason <text>', 'why')
    .option('--for <duration>', 'end the hold after this long')
    .action(async (options: CommonOptions & { reason?: string; for?: string }) => {
      const held = await operate(options, operations(), (api, outbox) =>
        api.hold({ outbox, reason: options.reason, for: options.for }),
      );
      report(options, held, describe);
    });

  outboxCommand(retention, 'release')
    .description('end the hold')
    .action(async (options: CommonOptions) => {
      report(options, await operate(options, operations(), (api, outbox) => api.release({ outbox })), describe);
    });
}
