import sql from 'sql-template-tag';
import { describeError, OutdeckError, UPGRADE_ADVICE } from '@/lib/domain/errors';
import { type Database, isPermissionDenied, type Queryable, sqlState } from './database';

/** The folders of prisma/migrations, named here so that a schema check reads no files. See migration-steps.ts. */
export const migrationNames = [
  '0001_outbox',
  '0002_retention',
  '0003_runs',
  '0004_monitoring',
  '0005_access',
  '0006_attachments',
  '0007_relay',
  '0008_enqueue',
  '0009_operations',
];

const UNDEFINED_TABLE = '42P01';

/** A database that 0.1.0 migrated has only the name. */
export interface MigrationRecord {
  name: string;
  breaking?: boolean;
  /** Null once the migration is finished. */
  next_step?: number | null;
}

export function recordedMigrations(db: Queryable): Promise<MigrationRecord[]> {
  return db.query<MigrationRecord>(sql`SELECT * FROM outdeck.migrations ORDER BY name`).catch((error: unknown) => {
    if (sqlState(error) === UNDEFINED_TABLE) return [];
    throw error;
  });
}

/** Those of `known` that are not finished. Throws if a later version has begun a breaking migration. */
export function missingMigrations(recorded: MigrationRecord[], known: string[]): string[] {
  const unknown = recorded.find(({ name, breaking = true }) => breaking && !known.includes(name));
  if (unknown) {
    throw new OutdeckError(
      'SCHEMA_AHEAD',
      `The database has migration ${unknown.name}, which this version of Outdeck cannot work with. ${UPGRADE_ADVICE}`,
    );
  }
  const finished = recorded.filter((record) => typeof record.next_step !== 'number').map(({ name }) => name);
  return known.filter((name) => !finished.includes(name));
}

export function explainRefusal(error: unknown, advice: string): unknown {
  if (!isPermissionDenied(error)) return error;
  return new OutdeckError(
    'BAD_SETTING',
    `Postgres refused the role in DATABASE_URL: ${describeError(error)}. ${advice}`,
  );
}

export async function assertSchemaCurrent(db: Database): Promise<void> {
  const recorded = await recordedMigrations(db).catch((error: unknown) => {
    throw explainRefusal(error, 'Put the role that ran outdeck migrate into DATABASE_URL.');
  });
  const missing = missingMigrations(recorded, migrationNames);
  if (missing.length === 0) return;
  const found = recorded.length === 0 ? 'has no Outdeck schema yet' : `lacks migration ${missing.join(', ')}`;
  throw new OutdeckError('SCHEMA_BEHIND', `The database at ${db.address} ${found}. Run: outdeck migrate`);
}
