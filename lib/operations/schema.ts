import type { Database } from '@/lib/store/database';
import { migrate, migrationScript } from '@/lib/store/migrate';
import type { MigrationSource } from '@/lib/store/migration-steps';
import { assertSchemaCurrent } from '@/lib/store/migrations';
import type { Fleet } from './outbox';

const RECHECK_MS = 10_000;
const checkedAt = new WeakMap<Database, number>();

/** Throws SCHEMA_BEHIND or SCHEMA_AHEAD with the command to run. A good answer is trusted for a few seconds. */
export async function requireCurrentSchema(db: Database): Promise<void> {
  if (Date.now() - (checkedAt.get(db) ?? 0) < RECHECK_MS) return;
  await assertSchemaCurrent(db);
  checkedAt.set(db, Date.now());
}

export interface Migrated {
  database: string;
  applied: string[];
}

/** Brings the home database and each outbox, or just the named one, up to this version's schema. */
export async function migrateFleet(
  fleet: Fleet,
  source: MigrationSource,
  only?: string,
  onProgress?: (text: string) => void,
): Promise<Migrated[]> {
  const databases = only ? [fleet.outbox(only).db] : new Set([fleet.home, ...fleet.outboxes.map(({ db }) => db)]);
  const results: Migrated[] = [];
  for (const db of databases) results.push({ database: db.address, applied: await migrate(db, source, onProgress) });
  return results;
}

/** What `migrate` would run, for a migration tool of the user's own. */
export function migrationSql(source: MigrationSource): Promise<string> {
  return migrationScript(source);
}
