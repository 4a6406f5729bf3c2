import sql, { empty, raw } from 'sql-template-tag';
import type { Database, Queryable } from '../database';
import {
  inTheirZone,
  isDue,
  isUnsent,
  locator,
  qualifiedName,
  type Source,
  sendingOrder,
  theirs,
  theirTable,
} from './source';

/**
 * The first unsent rows, in order, as one snapshot sees them. Whoever hands them over in this order keeps the order
 * of events: a snapshot that shows a row also shows every row that had committed before that one was written.
 */
export async function listUnsent(db: Database, source: Source, limit: number, aboveId?: bigint): Promise<string[]> {
  const { mapping } = source;
  const above = aboveId === undefined ? empty : sql`AND ${theirs(mapping.id)} > ${raw(String(aboveId))}`;
  const statement = sql`
    SELECT array_to_json(ARRAY(
      SELECT ${locator(mapping).column}::text FROM ${theirTable(source)}
      WHERE ${isUnsent(mapping)} AND ${isDue(mapping)} ${above}
      ORDER BY ${sendingOrder(mapping)} LIMIT ${raw(String(limit))})) AS rows`;
  // One round trip. With row security off, a policy that would hide rows is an error instead.
  const settings = `SET LOCAL lock_timeout = '1s'; SET LOCAL row_security = off; SET LOCAL jit = off`;
  const [found] = await db.session((tx) =>
    tx.script<{ rows: string[] }>(`${settings}; ${inTheirZone(mapping)}; ${statement.text}`),
  );
  return found?.rows ?? [];
}

/** The highest id in the table, and the transactions that may still commit a lower one. */
export interface Frontier {
  id: bigint;
  writers: string[];
}

/** An INSERT locks its table before it draws an id, and the locks are read after the snapshot is taken. */
export async function readFrontier(db: Queryable, source: Source): Promise<Frontier | undefined> {
  const [row] = await db.query<{ id: string | null; writers: string[] }>(sql`
    SELECT (SELECT max(${theirs(source.mapping.id)})::text FROM ${theirTable(source)}) AS id,
      ARRAY(SELECT coalesce(pid::text || '/' || virtualtransaction, 'prepared') FROM pg_locks
            WHERE relation = ${qualifiedName(source)}::regclass AND mode = 'RowExclusiveLock') AS writers`);
  return row?.id ? { id: BigInt(row.id), writers: row.writers } : undefined;
}
