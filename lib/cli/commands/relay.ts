import type { Command } from 'commander';
import { packageRoot } from '@/lib/runtime/package';
import { report } from '../output';
import { type CommonOptions, outboxCommand, withSession } from '../session';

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
}
