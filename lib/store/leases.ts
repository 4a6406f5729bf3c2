import sql from 'sql-template-tag';
import type { Queryable } from './database';

/**
 * Takes or renews a lease. It is a row and not a session lock, so it works through PgBouncer and expires under a frozen
 * holder. This is SQL because the test against Postgres's clock and the write must be one statement.
 */
export async function takeLease(db: Queryable, name: string, holder: string, forMs: number): Promise<boolean> {
  const taken = await db.query(sql`
    INSERT INTO outdeck.duties AS lease VALUES (${name}, ${holder}, now() + ${forMs} * interval '1 ms')
    ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, taken_until = excluded.taken_until
    WHERE lease.holder = excluded.holder OR lease.taken_until < now()
    RETURNING name`);
  return taken.length > 0;
}

export async function releaseLeases(db: Queryable, holder: string): Promise<void> {
  await db.records((prisma) => prisma.lease.deleteMany({ where: { holder } }));
}
