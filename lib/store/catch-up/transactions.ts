import sql from 'sql-template-tag';
import type { Queryable } from '../database';

/** An INSERT locks its table before it draws an id, and keeps the lock until its rows can be seen. */
const writerLocks = sql`
  pg_locks WHERE relation = 'outdeck.messages'::regclass AND mode = 'RowExclusiveLock' AND pid IS DISTINCT FROM pg_backend_pid()
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`;

/** The highest id that has been drawn, and the open transactions that may still commit a message up to it. */
export async function readTop(db: Queryable): Promise<{ top: bigint; writers: string[] }> {
  const [drawn] = await db.query<{ id: string }>(
    sql`SELECT last_value - (NOT is_called)::int AS id FROM outdeck.messages_id_seq`,
  );
  const writers = await db.query<{ name: string }>(sql`SELECT virtualtransaction AS name FROM ${writerLocks}`);
  return { top: BigInt(drawn?.id ?? 0), writers: writers.map(({ name }) => name) };
}

/** A transaction gets another name when it is prepared, so any prepared writer may be one of these. */
export async function isAnyOpen(db: Queryable, writers: string[]): Promise<boolean> {
  const open = await db.query(
    sql`SELECT FROM ${writerLocks} AND (virtualtransaction = ANY (${writers}) OR pid IS NULL)`,
  );
  return open.length > 0;
}

/** The earlier of `since` and the start of the oldest open writer. Null where Postgres does not tell this role that. */
export async function earliestWrite(db: Queryable, since: Date): Promise<Date | null> {
  const [row] = await db.query<{ at: Date | null }>(sql`
    SELECT nullif(least(${since}, min(coalesce(xact_start, '-infinity'))), '-infinity') AS at
    FROM (SELECT pid FROM ${writerLocks}) writer LEFT JOIN pg_stat_activity USING (pid)`);
  return row?.at ?? null;
}

export async function ownXid(db: Queryable): Promise<bigint> {
  const [row] = await db.query<{ xid: string }>(sql`SELECT pg_current_xact_id()::text AS xid`);
  return BigInt(row?.xid ?? 0);
}

/** Whether any session has a snapshot that may not show what the transaction `xid` committed. Autovacuum has no user. */
export async function hasOlderSnapshot(db: Queryable, xid: bigint): Promise<boolean> {
  const older = await db.query(sql`
    SELECT FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND usesysid IS NOT NULL
      AND age(backend_xmin) >= age(${String(xid)}::xid8::xid)`);
  return older.length > 0;
}
