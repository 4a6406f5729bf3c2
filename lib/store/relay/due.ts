import sql from 'sql-template-tag';
import type { Queryable, Transaction } from '../database';
import { makeReady, nextPosition, releaseKeys } from './moves';

/** Moves a lane's scheduled and retrying messages into `ready` once their time has come, and gives their number. */
export async function promoteDue(tx: Transaction, queue: string, limit: number): Promise<number> {
  const due = await tx.query<{ id: string; key: string | null; hold: string }>(sql`
    SELECT id, key, hold FROM outdeck.held WHERE queue = ${queue} AND until <= now() ORDER BY until, id LIMIT ${limit}`);
  if (due.length === 0) return 0;

  // A scheduled message goes just ahead of the first one emitted after it became due, however late a worker gets
  // to it. The fraction, which only grows, keeps the order among those that share that place.
  await makeReady(
    tx,
    sql`
      SELECT id, queue, attempts, until AS due_at,
             CASE WHEN hold = 'scheduled'
               THEN coalesce(next_id - 1, ${nextPosition}) + ${nextPosition} * 1e-19
               ELSE position END AS position
      FROM (SELECT * FROM taken JOIN places USING (until) ORDER BY until, id) ordered`,
    {
      prelude: sql`
        taken AS (DELETE FROM outdeck.held WHERE id = ANY (${due.map((row) => row.id)}::bigint[]) RETURNING *),
        places AS MATERIALIZED (SELECT until, outdeck.first_id_after(until) AS next_id FROM taken GROUP BY until)`,
    },
  );
  await releaseKeys(
    tx,
    queue,
    due.flatMap(({ key, hold }) => (hold === 'retrying' && key !== null ? [key] : [])),
  );
  return due.length;
}

export async function queuesWithDueHolds(db: Queryable): Promise<string[]> {
  const lanes = await db.query<{ queue: string }>(sql`
    SELECT queue FROM outdeck.lanes l WHERE EXISTS (SELECT FROM outdeck.held h WHERE h.queue = l.queue AND h.until <= now())`);
  return lanes.map((lane) => lane.queue);
}
