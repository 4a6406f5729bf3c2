import sql from 'sql-template-tag';
import { storableText } from '@/lib/domain/failures';
import type { Queryable } from '../database';

/** Renewed with each failed attempt, so it lapses once no worker is in WAL mode. */
export async function recordWalOutage(db: Queryable, problem: string): Promise<void> {
  await db.query(sql`
    INSERT INTO outdeck.wal_outage (problem) VALUES (${storableText(problem)})
    ON CONFLICT (singleton) DO UPDATE SET problem = excluded.problem, seen_at = now()`);
}

/** With the stream up, producers need not NOTIFY. */
export async function recordWalLive(db: Queryable): Promise<void> {
  await db.query(sql`
    WITH cleared AS (DELETE FROM outdeck.wal_outage) UPDATE outdeck.outbox SET notify = false WHERE notify`);
}

export async function readWalOutage(db: Queryable): Promise<string | undefined> {
  const [outage] = await db.query<{ problem: string }>(sql`
    SELECT problem FROM outdeck.wal_outage WHERE seen_at > now() - interval '1 min'`);
  return outage?.problem;
}
