import sql from 'sql-template-tag';
import type { Queryable, Transaction } from '../database';
import { idArray, keyHolds, MAX_ID } from '../fragments';
import { makeReady, nextPosition, releaseKeys } from './moves';

export const PROMOTION_ROWS = 5_000;

/** Moves a batch of a lane's scheduled and retrying messages that are due into `ready`, and gives their number. */
export async function promoteDue(tx: Transaction, queue: string): Promise<number> {
  const due = await tx.query<{ id: string; key: string | null; hold: string }>(sql`
    SELECT id, key, hold FROM outdeck.held WHERE queue = ${queue} AND until <= now()
    ORDER BY until, id LIMIT ${PROMOTION_ROWS}`);
  if (due.length === 0) return 0;

  // A scheduled message goes just behind the last one that had its place when it became due, however late a worker
  // gets to it. An open transaction may yet fill the gap after that one. The fraction, which only grows, keeps the
  // order among those that share a place. Restored messages have positions that are no message's id.
  await makeReady(
    tx,
    sql`
      SELECT id, queue, attempts, until AS due_at,
             CASE WHEN hold = 'scheduled'
               THEN floor(greatest(position, last_id, last_ready, last_held)) + ${nextPosition} * 1e-19
               ELSE position END AS position
      FROM (
        SELECT *, (SELECT max(position) FROM outdeck.held h
                   WHERE h.queue = ${queue} AND h.key = taken.key AND h.hold IN ${keyHolds}
                     AND h.position > last_id AND h.position < next_id) AS last_held
        FROM taken JOIN places USING (until) ORDER BY until, id
      ) ordered`,
    {
      prelude: sql`
        taken AS (DELETE FROM outdeck.held WHERE id = ANY (${idArray(due.map((row) => row.id))}) RETURNING *),
        times AS MATERIALIZED (
          SELECT until, coalesce(outdeck.first_id_after(until), ${MAX_ID}::bigint) AS next_id FROM taken GROUP BY until
        ), places AS MATERIALIZED (
          SELECT until, next_id, last_id, (
            SELECT max(position) FROM outdeck.ready WHERE queue = ${queue} AND position > last_id AND position < next_id
          ) AS last_ready
          FROM times, LATERAL (SELECT coalesce(max(id), 0) AS last_id FROM outdeck.messages WHERE id < next_id) earlier)`,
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

/** For an action that holds these lanes: what is due has its place already, though no worker has given it one yet. */
export async function promoteEverythingDue(tx: Transaction, queues: string[]): Promise<void> {
  for (const queue of await queuesWithDueHolds(tx)) {
    if (queues.includes(queue)) while ((await promoteDue(tx, queue)) === PROMOTION_ROWS);
  }
}

/** The highest position that can be sent without overtaking a message that is due and not in `ready` yet, if any is. */
export async function positionBeforeDue(tx: Transaction, queue: string): Promise<string | undefined> {
  const [row] = await tx.query<{ position: string | null }>(sql`
    SELECT outdeck.first_id_after(min(until)) - 0.05 AS position FROM outdeck.held
    WHERE queue = ${queue} AND until <= statement_timestamp()`);
  return row?.position ?? undefined;
}
