import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import sql from 'sql-template-tag';
import { describeError, OutdeckError } from '@/lib/domain/errors';
import { type Database, isPermissionDenied, type Queryable, sqlState } from './database';

/** The folders of prisma/migrations, named here so that a schema check reads no files. */
export const migrationNames = [
  '0001_outbox',
  '0002_retention',
  '0003_runs',
  '0004_monitoring',
  '0005_access',
  '0006_attachments',
];

const UNDEFINED_TABLE = '42P01';
const BOOKKEEPING = `SELECT pg_advisory_xact_lock(1869968484, 0);
DO $$ BEGIN
  -- IF NOT EXISTS would ask for the right to create schemas even where this one was made beforehand.
  IF to_regnamespace('outdeck') IS NULL THEN CREATE SCHEMA outdeck; END IF;
END $$;
CREATE TABLE IF NOT EXISTS outdeck.migrations (name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now());`;

async function appliedMigrations(db: Queryable): Promise<string[]> {
  const rows = await db.query<{ name: string }>(sql`SELECT name FROM outdeck.migrations ORDER BY name`);
  return rows.map((row) => row.name);
}

function missingMigrations(applied: string[]): string[] {
  const unknown = applied.find((name) => !migrationNames.includes(name));
  if (unknown) {
    throw new OutdeckError(
      'SCHEMA_AHEAD',
      `The database has migration ${unknown}, which this version of Outdeck does not know. Run: npm update outdeck`,
    );
  }
  return migrationNames.filter((name) => !applied.includes(name));
}

function explainRefusal(error: unknown, advice: string): unknown {
  if (!isPermissionDenied(error)) return error;
  return new OutdeckError(
    'BAD_SETTING',
    `Postgres refused the role in DATABASE_URL: ${describeError(error)}. ${advice}`,
  );
}

export async function assertSchemaCurrent(db: Database): Promise<void> {
  const applied = await appliedMigrations(db).catch((error: unknown) => {
    if (sqlState(error) === UNDEFINED_TABLE) return [];
    throw explainRefusal(error, 'Put the role that ran outdeck migrate into DATABASE_URL.');
  });
  const missing = missingMigrations(applied);
  if (missing.length === 0) return;
  const found = applied.length === 0 ? 'has no Outdeck schema yet' : `lacks migration ${missing.join(', ')}`;
  throw new OutdeckError('SCHEMA_BEHIND', `The database at ${db.address} ${found}. Run: outdeck migrate`);
}

/** One migration as a statement that does nothing where it has been applied. */
async function guardedMigration(packageRoot: string, name: string): Promise<string> {
  const body = await readFile(join(packageRoot, 'prisma', 'migrations', name, 'migration.sql'), 'utf8');
  return `DO $migration$ BEGIN
IF EXISTS (SELECT FROM outdeck.migrations WHERE name = '${name}') THEN RETURN; END IF;

${body}
INSERT INTO outdeck.migrations (name) VALUES ('${name}');
END $migration$;`;
}

/** Every migration as one script that is safe to repeat. */
export async function migrationScript(packageRoot: string): Promise<string> {
  const migrations = await Promise.all(migrationNames.map((name) => guardedMigration(packageRoot, name)));
  return ['BEGIN;', BOOKKEEPING, ...migrations, 'COMMIT;'].join('\n\n');
}

/** Applies what is missing, in one transaction under a lock, and names it. */
export function migrate(db: Database, packageRoot: string): Promise<string[]> {
  return db
    .transaction(async (tx) => {
      await tx.script(BOOKKEEPING);
      const missing = missingMigrations(await appliedMigrations(tx));
      for (const name of missing) await tx.script(await guardedMigration(packageRoot, name));
      return missing;
    })
    .catch((error: unknown) => {
      throw explainRefusal(
        error,
        'Migrate as a role that may create a schema in this database, or that owns the schema outdeck.',
      );
    });
}
