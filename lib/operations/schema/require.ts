import type { Database } from '@/lib/store/database';
import { assertSchemaCurrent } from '@/lib/store/migrations';

const RECHECK_MS = 10_000;
const checkedAt = new WeakMap<Database, number>();

/** Throws SCHEMA_BEHIND or SCHEMA_AHEAD with the command to run. A good answer is trusted for a few seconds. */
export async function requireCurrentSchema(db: Database): Promise<void> {
  if (Date.now() - (checkedAt.get(db) ?? 0) < RECHECK_MS) return;
  await assertSchemaCurrent(db);
  checkedAt.set(db, Date.now());
}
