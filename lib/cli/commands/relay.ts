import { type Command, InvalidArgumentError } from 'commander';
import { packageRoot } from '@/lib/runtime/package';
import { exitCodes } from '../failure';
import { printable, report } from '../output';
import { type CommonOptions, outboxCommand, withSession } from '../session';
import { stopSignal } from '../signals';

function wholeNumber(text: string): number {
  if (!/^\s*\d{1,9}\s*$/.test(text)) throw new InvalidArgumentError('Give a whole number.');
  return Number(text);
}

export function registerRelay(program: Command): void {
  outboxCommand(program, 'migrate')
    .description('create or upgrade the schema, in every configured database unless --outbox names one')
    .option('--sql', 'print the SQL instead of running it')
    .action(async (options: CommonOptions & { sql?: boolean }) => {
      const { migrateFleet, migrationScript } = await import('@/lib/operations/schema/migrate');
      if (options.sql) return console.log(await migrationScript(packageRoot));
      const databases = await withSession(options, ({ as }) =>
        migrateFleet(as.context.fleet, packageRoot, options.outbox),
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
      const { startWorker } = await import('@/worker/start');
      await withSession({}, ({ as }) => startWorker(as.context.fleet, signal));
    });

  outboxCommand(program, 'drain')
    .description('relay what is due now, oldest first, and exit')
    .option('--limit <count>', 'send at most this many messages', wholeNumber)
    .action(async (options: CommonOptions & { limit?: number }) => {
      const { drain } = await import('@/lib/operations/relay/drain');
      const { sent, refusals } = await withSession(options, ({ as, outbox }) =>
        drain(as.context.fleet.outbox(outbox), options.limit),
      );
      report(options, { sent }, () => `Sent ${sent.toLocaleString('en')}.`);
      for (const { queue, error } of refusals) console.error(printable(`error: queue ${queue}: ${error}`));
      if (refusals.length > 0) process.exitCode = exitCodes.unavailable;
    });
}
