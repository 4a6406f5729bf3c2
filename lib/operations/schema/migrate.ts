import { migrate } from '@/lib/store/migrations';
import type { Fleet } from '../outbox';

export { migrationScript } from '@/lib/store/migrations';

export interface Migrated {
  database: string;
  applied: string[];
}

/** Brings the home database and each outbox, or just the named one, up to this version's schema. */
export async function migrateFleet(fleet: Fleet, packageRoot: string, only?: string): Promise<Migrated[]> {
  const databases = only ? [fleet.outbox(only).db] : new Set([fleet.home, ...fleet.outboxes.map(({ db }) => db)]);
  const results: Migrated[] = [];
  for (const db of databases) results.push({ database: db.address, applied: await migrate(db, packageRoot) });
  return results;
}
