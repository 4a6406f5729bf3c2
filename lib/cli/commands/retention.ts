import type { Command } from 'commander';
import { formatBytes, formatCount, formatDuration, plural } from '@/lib/domain/format';
import type { Policy, Retention, Shortening } from '@/lib/domain/retention';
import type { Stop } from '@/lib/domain/seen';
import { confirmIfAsked, confirmOrStop } from '../confirm';
import { operate, withFleet } from '../operate';
import { type CommonOptions, outboxCommand } from '../options';
import { printable, report, table } from '../output';

const operations = async () => (await import('@/lib/operations/retention')).retention;

interface Options extends CommonOptions {
  reason?: string;
  yes?: boolean;
}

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

type RuleChange = (step: { dryRun?: boolean; seen?: Policy }) => Promise<Retention & { shortening?: Shortening }>;

/** Says first what a shorter period would delete. A terminal asks. A script goes on only if that is nothing. */
async function changeRule(options: Options, change: RuleChange): Promise<Retention> {
  const { describeShortening } = await import('@/lib/domain/retention');
  const { shortening, keepSeconds, rules } = await change({ dryRun: true });
  const warning = shortening && describeShortening(shortening);
  if (warning && !options.yes && (process.stdin.isTTY || shortening.deleted > 0))
    await confirmOrStop(`${warning} Go on?`, options);
  else if (warning) console.error(printable(warning));
  return change({ seen: { keepSeconds, rules } });
}

async function prune(options: Options & { olderThan?: string; dryRun?: boolean }): Promise<void> {
  const { describeKept } = await import('@/lib/domain/retention');
  const { olderThan, dryRun, reason, yes } = options;
  const { seen: _seen, ...totals } = await operate(options, operations(), async (api, outbox) => {
    // Scheduled jobs prune without a terminal. A person who overrides the policy is asked.
    if (!olderThan || dryRun || yes || !process.stdin.isTTY) return api.prune({ outbox, olderThan, dryRun, reason });
    const { deleted, seen, hold } = await api.prune({ outbox, olderThan, dryRun: true });
    if (deleted > 0 && !hold)
      await confirmOrStop(`Delete ${plural(deleted, 'message')} older than ${olderThan}, for good?`, options);
    return api.prune({ outbox, olderThan, reason, seen });
  });
  const when = totals.hold ? ' once the hold has ended' : '';
  report(
    options,
    totals,
    () => `${dryRun ? 'Would delete' : 'Deleted'} ${plural(totals.deleted, 'message')}${when}.${describeKept(totals)}`,
  );
}

async function reset(options: Options): Promise<void> {
  const { describeReset, RESET_WARNING } = await import('@/lib/domain/reset');
  const target = await withFleet(options, async (fleet, name) => fleet.outbox(name).db.address);
  await confirmOrStop(`${RESET_WARNING} Empty the outbox at ${target}?`, options);
  const loading = import('@/lib/operations/reset').then(({ reset }) => ({ reset }));
  const totals = await operate(options, loading, (api, outbox) =>
    api.reset({ outbox, reason: options.reason, confirm: true }),
  );
  report(options, totals, describeReset);
}

export function registerRetention(program: Command): void {
  outboxCommand(program, 'prune')
    .description('run one retention pass now; pending, stuck and unsettled messages always stay')
    .option('--older-than <duration>', 'use this period, such as 7d, in place of the policy')
    .option('--dry-run', 'only count')
    .option('--reason <text>', 'why, for the audit log')
    .option('-y, --yes', 'do not ask')
    .action(prune);

  outboxCommand(program, 'reset')
    .description('empty the outbox and keep its configuration, for development and tests')
    .option('--reason <text>', 'why, for the audit log')
    .option('-y, --yes', 'do not ask')
    .action(reset);

  const retention = program.command('retention').description('show or change how long history is kept');

  outboxCommand(retention, 'show')
    .description('show the policy, the size of the history and the last pass')
    .action(async (options: CommonOptions) => {
      report(options, await operate(options, operations(), (api, outbox) => api.get({ outbox })), describe);
    });

  outboxCommand(retention, 'set <duration>')
    .description('keep sent and discarded messages this long, such as 30d')
    .option('--topic <pattern>', 'only for the topics that match')
    .option('--reason <text>', 'why, for the audit log')
    .option('-y, --yes', 'do not ask before shortening a period')
    .action(async (keep: string, options: Options & { topic?: string }) => {
      const saved = await operate(options, operations(), (api, outbox) =>
        changeRule(options, (step) =>
          api.set({ outbox, keep, pattern: options.topic, reason: options.reason, ...step }),
        ),
      );
      report(options, saved, describe);
    });

  outboxCommand(retention, 'unset <pattern>')
    .description("remove a pattern's own period")
    .option('--reason <text>', 'why, for the audit log')
    .option('-y, --yes', 'do not ask if that shortens a period')
    .action(async (pattern: string, options: Options) => {
      const saved = await operate(options, operations(), (api, outbox) =>
        changeRule(options, (step) => api.unset({ outbox, pattern, reason: options.reason, ...step })),
      );
      report(options, saved, describe);
    });

  outboxCommand(retention, 'hold')
    .description('delete nothing for now, as during an incident')
    .option('--reason <text>', 'why, for whoever finds the hold')
    .option('--for <duration>', 'end the hold after this long')
    .option('-y, --yes', 'do not ask before replacing a hold that would last longer')
    .action(async (options: Options & { for?: string }) => {
      const held = await operate(options, operations(), (api, outbox) =>
        confirmIfAsked(options, (seen?: Stop) => api.hold({ outbox, reason: options.reason, for: options.for, seen })),
      );
      report(options, held, describe);
    });

  outboxCommand(retention, 'release')
    .description('end the hold')
    .option('--reason <text>', 'why, for the audit log')
    .action(async (options: Options) => {
      const released = await operate(options, operations(), (api, outbox) =>
        api.release({ outbox, reason: options.reason }),
      );
      report(options, released, describe);
    });
}
