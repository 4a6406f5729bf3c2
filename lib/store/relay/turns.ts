import sql from 'sql-template-tag';
import type { Queryable, Transaction } from '../database';
import type { Lane } from './lanes';
import type { Rollup } from './rollups';

export interface TurnEnd {
  lastBatch: number;
  /** The position of the last message claimed. */
  reached: string;
  /** No open transaction can still commit a position at or below this. */
  horizon: string;
  rollup: Rollup;
}

export async function commitTurn(
  tx: Transaction,
  lane: Lane,
  { lastBatch, reached, horizon, rollup }: TurnEnd,
): Promise<void> {
  await tx.query(sql`
    WITH lane AS (
      UPDATE outdeck.lanes
      SET last_batch = ${lastBatch}, batch_counter = greatest(batch_counter, ${lastBatch}),
          floor = greatest(floor, least(${reached}::numeric, ${horizon}::numeric)),
          last_sent_at = CASE WHEN ${rollup.sent > 0} THEN statement_timestamp() ELSE last_sent_at END
      WHERE queue = ${lane.queue}
    ) ${rollup.insert(lane.queue, lane.resumedMs)}`);
  await tx.script('COMMIT');
}

export async function recordRollup(tx: Transaction, queue: string, rollup: Rollup): Promise<void> {
  await tx.query(rollup.insert(queue));
}

export interface QueueShare {
  queue: string;
  count: number;
}

/** How many of the `limit` oldest ready messages each of these queues has. */
export function sharesOfOldest(
  db: Queryable,
  queues: readonly string[],
  upTo: string,
  limit: number,
): Promise<QueueShare[]> {
  return db.query(sql`
    SELECT queue, count(*)::int FROM (
      SELECT head.queue FROM outdeck.lanes l, LATERAL (
        SELECT queue, position FROM outdeck.ready WHERE queue = l.queue AND position > l.floor AND position <= ${upTo}
        ORDER BY position LIMIT ${limit}
      ) head WHERE l.queue = ANY (${queues}) ORDER BY head.position LIMIT ${limit}
    ) oldest GROUP BY queue`);
}

export async function latestPosition(db: Queryable): Promise<string> {
  const [row] = await db.query<{ position: string }>(
    sql`SELECT last_value + 1 AS position FROM outdeck.messages_id_seq`,
  );
  return row?.position ?? '0';
}
