import sql from 'sql-template-tag';
import type { Queryable, Transaction } from '../database';
import { idArray, keyHolds, MAX_ID } from '../fragments';
import { makeReady, nextPosition, releaseKeys } from './moves';

export const PROMOTION_ROWS = 5_000;

/** Moves a batch of a lane's scheduled and retrying messages that are due into `ready`, and gives their number. */
export async function promoteDue(tx: Transaction, queue: string): Promise<number> {
  const due = await tx.query<{ id: string; key: string | null; hold: string }>(sql`
    SELECT id, key, hold FROM outdeck.held WHERE queue = ${queue} AND until <= statement_timestamp()
    ORDER BY until, id LIMIT ${PROMOTION_ROWS}`);
  if (due.length === 0) return 0;

  // A scheduled message is placed just behind the newest message from before its due time, however late a worker gets
  // to it. Its position is that message's plus a fraction, so an open transaction with the next id still comes after
  // it. The fractions rise, which keeps the order of scheduled messages that share a place. `last_ready`,
  // `last_held` and `last_queued` cover restored messages, whose positions are no message's id.
  await makeReady(
    tx,
    sql`
      SELECT id, queue, attempts, until AS due_at,
             CASE WHEN hold = 'scheduled'
               THEN floor(greatest(position, last_id, last_ready, last_held, last_queued)) + ${nextPosition} * 1e-19
               ELSE position END AS position
      FROM (
        SELECT *, (SELECT max(position) FROM outdeck.held h
                   WHERE h.queue = ${queue} AND h.key = taken.key AND h.hold IN ${keyHolds}
                     AND h.position > last_id AND h.position < next_id) AS last_held,
                  (SELECT max(position) FROM outdeck.held h
                   WHERE h.queue = ${queue} AND h.key = taken.key AND h.hold = 'queued'
                     AND h.position > last_id AND h.position < next_id) AS last_queued
        FROM taken JOIN times USING (until) JOIN places USING (next_id) ORDER BY until, id
      ) ordered`,
    {
      prelude: sql`
        taken AS (DELETE FROM outdeck.held WHERE id = ANY (${idArray(due.map((row) => row.id))}) RETURNING *),
        times AS MATERIALIZED (
          SELECT moment AS until, coalesce(next_id, ${MAX_ID}::bigint) AS next_id
          FROM outdeck.first_ids_after(ARRAY(SELECT DISTINCT until FROM taken ORDER BY until))
        ), places AS MATERIALIZED (
          SELECT next_id, last_id, (
            SELECT max(position) FROM outdeck.ready WHERE queue = ${queue} AND position > last_id AND position < next_id
          ) AS last_ready
          FROM (SELECT DISTINCT next_id FROM times) gap,
            LATERAL (SELECT coalesce(max(id), 0) AS last_id FROM outdeck.messages WHERE id < next_id) earlier)`,
    },
  );
  await releaseKeys(
    tx,
    queue,
    due.flatMap(({ key, hold }) => (hold === 'retrying' && key !== null ? [key] : [])),
  );
  return due.length;
}

async function queuesWithDueHolds(db: Queryable): Promise<string[]> {
  const lanes = await db.query<{ queue: string }>(sql`
    SELECT queue FROM outdeck.lanes l WHERE EXISTS (SELECT FROM outdeck.held h WHERE h.queue = l.queue AND h.until <= now())`);
  return lanes.map((lane) => lane.queue);
}

/** For an action that holds these lanes: what is due has its place already, though no worker has given it one yet. */
export async function promoteEverythingDue(tx: Transaction, queues: string[]): Promise<void> {
  for (const queue of await queuesWithDueHolds(tx)) {
    if (queues.includes(queue)) while ((await promoteDue(tx, queue)) === PROMOTION_ROWS);
  }
}
