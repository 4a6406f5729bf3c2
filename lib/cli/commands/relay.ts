import type { Command } from 'commander';
import { formatCount } from '@/lib/domain/format';
import { packageRoot } from '@/lib/runtime/package-root';
import { confirmOrStop } from '../confirm';
import { exitCodes } from '../failure';
import { operate, stopSignal, withFleet } from '../operate';
import { type CommonOptions, outboxCommand, wholeNumber } from '../options';
import { printable, report } from '../output';

export function registerRelay(program: Command): void {
  outboxCommand(program, 'migrate')
    .description('create or upgrade the schema, in every configured database unless --outbox names one')
    .option('--sql', 'print the SQL instead of running it')
    .action(async (options: CommonOptions & { sql?: boolean }) => {
      const { migrateFleet, migrationSql } = await import('@/lib/operations/schema');
      if (options.sql) return console.log(await migrationSql(packageRoot));
      const databases = await withFleet(options, (fleet) =>
        migrateFleet(fleet, packageRoot, options.outbox, (text) => console.error(printable(text))),
      );
      report(options, { databases }, () =>
        databases
          .map(
            ({ database, applied }) =>
              `${database}: ${applied.length ? `applied ${applied.join(', ')}` : 'up to date'}`,
          )
          .join('\n'),
      );
    });

  program
    .command('worker')
    .description('relay, and run retention and the other background loops, until signalled')
    .action(async () => {
      const signal = stopSignal();
      const { runWorkerProcess } = await import('@/worker/process');
      await withFleet({}, (fleet) => runWorkerProcess(fleet, signal));
    });

  outboxCommand(program, 'drain')
    .description('relay what is due now, oldest first, and exit')
    .option('--limit <count>', 'send at most this many messages', wholeNumber)
    .option('--wait <duration>', 'go on this long while consumers make room on ordered, fair and limited queues', '30s')
    .option('--every <duration>', "for a cron job: do a worker's upkeep too, and expect the next drain after this long")
    .action(async (options: CommonOptions & { limit?: number; wait: string; every?: string }) => {
      const { drainOnce } = await import('@/lib/operations/scheduled-drain');
      const { sent, left, refusals, failedTables } = await withFleet(options, (fleet, outbox) =>
        drainOnce(fleet.outbox(outbox), options),
      );
      // What a limit leaves is no news.
      const waiting = sent === options.limit ? 0 : left;
      report(
        options,
        { sent, left: waiting || undefined },
        () => `Sent ${formatCount(sent)}.${waiting ? ` Still due: ${formatCount(waiting)}.` : ''}`,
      );
      for (const { queue, error } of refusals) console.error(printable(`error: queue ${queue}: ${error}`));
      for (const { table, error } of failedTables) console.error(printable(`error: table ${table}: ${error}`));
      if (refusals.length + failedTables.length > 0) process.exitCode = exitCodes.unavailable;
    });

  outboxCommand(program, 'confirm-move')
    .description('make REDIS_URL and OUTDECK_PREFIX the place that this outbox relays to from now on')
    .option('--reason <text>', 'why, for the audit log')
    .option('--dry-run', 'only say what would move')
    .option('-y, --yes', 'do not ask')
    .action(async (options: CommonOptions & { reason?: string; dryRun?: boolean; yes?: boolean }) => {
      const loading = import('@/lib/operations/relay').then(({ relay }) => relay);
      const move = await operate(options, loading, async (relay, outbox) => {
        const planned = await relay.confirmMove({ outbox, dryRun: true });
        if (!planned.isMove || options.dryRun) return planned;
        await confirmOrStop(
          `Move from ${planned.from} to ${planned.to}? Unfinished jobs will be sent again there.`,
          options,
        );
        return relay.confirmMove({ outbox, reason: options.reason });
      });
      report(options, move, ({ isMove, from, to }) =>
        isMove
          ? `${options.dryRun ? 'Would move' : 'Moved'} from ${from} to ${to}.`
          : `Nothing to move: ${to} is this outbox's own.`,
      );
    });
}
