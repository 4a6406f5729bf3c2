import sql from 'sql-template-tag';
import type { Queryable } from './database';

/** Takes or renews a lease. A row, not a session lock, so it works through PgBouncer and outlives no frozen holder. */
export async function takeLease(db: Queryable, name: string, holder: string, forMs: number): Promise<boolean> {
  const taken = await db.query(sql`
    INSERT INTO outdeck.duties AS duty VALUES (${name}, ${holder}, now() + ${forMs} * interval '1 ms')
    ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, taken_until = excluded.taken_until
    WHERE duty.holder = excluded.holder OR duty.taken_until < now()
    RETURNING name`);
  return taken.length > 0;
}

export async function releaseLeases(db: Queryable, holder: string): Promise<void> {
  await db.query(sql`DELETE FROM outdeck.duties WHERE holder = ${holder}`);
}
