import sql from 'sql-template-tag';
import type { Queryable } from '../database';

export interface Writers {
  /** The highest committed message id. */
  latestId: string;
  /** The open transactions that have written to `ready`. Only they can still commit a lower position. */
  open: string[];
  /** A prepared transaction changes its name, so it cannot be followed. */
  anyPrepared: boolean;
}

export async function readWriters(db: Queryable): Promise<Writers> {
  const [writers] = await db.query<Writers>(sql`
    SELECT coalesce((SELECT max(id) FROM outdeck.messages), 0) AS "latestId",
           coalesce(array_agg(virtualtransaction), '{}') AS open,
           coalesce(bool_or(pid IS NULL), false) AS "anyPrepared"
    FROM pg_locks
    WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND relation = 'outdeck.ready'::regclass AND mode = 'RowExclusiveLock'`);
  return writers as Writers;
}

/** Only a Postgres that lost commits and reused their ids can put a row under a floor. Even then it must be sent. */
export async function lowerWrongFloors(db: Queryable): Promise<void> {
  await db.query(sql`
    UPDATE outdeck.lanes SET floor = 0 WHERE queue IN (
      SELECT queue FROM outdeck.lanes l
      WHERE (SELECT min(position) FROM outdeck.ready r WHERE r.queue = l.queue) <= l.floor
      FOR UPDATE SKIP LOCKED)`);
}
