import sql, { type Sql } from 'sql-template-tag';
import { latencyBucket } from '@/lib/domain/charts';
import type { Queryable, Transaction } from '../database';
import type { Taken } from './claims';
import type { Lane } from './lanes';

const ARRIVAL_STEP_MS = 10_000;

/**
 * Sums up what one transaction sent. It appends rows with step 0: one at the time of sending, with `sent`,
 * `latency` and `oldest_due_at`, and one with `arrived` for each ten seconds in which its messages became due.
 */
export class Rollup {
  sent = 0;
  private oldestDueMs = Number.POSITIVE_INFINITY;
  private readonly latency: number[] = [];
  private readonly arrivals = new Map<number, number>();

  add(messages: readonly Taken[], confirmedMs: number): void {
    this.sent += messages.length;
    for (const { due_ms: dueMs } of messages) {
      const bucket = latencyBucket(confirmedMs - dueMs);
      const step = Math.floor(dueMs / ARRIVAL_STEP_MS);
      this.latency[bucket] = (this.latency[bucket] ?? 0) + 1;
      this.arrivals.set(step, (this.arrivals.get(step) ?? 0) + 1);
      if (dueMs < this.oldestDueMs) this.oldestDueMs = dueMs;
    }
  }

  /** Time before `resumedMs` was a pause, and is no lag. */
  insert(queue: string, resumedMs = 0): Sql {
    const latency = Array.from(this.latency, (count) => count ?? 0);
    const oldestDueSeconds = Math.max(this.oldestDueMs, resumedMs) / 1000;
    return sql`
      INSERT INTO outdeck.rollups (queue, at, arrived, sent, oldest_due_at, latency)
      SELECT ${queue}, statement_timestamp(), 0, ${this.sent}::int, to_timestamp(${oldestDueSeconds}), ${latency}::int[]
      WHERE ${this.sent > 0}
      UNION ALL
      SELECT ${queue}, to_timestamp(step * ${ARRIVAL_STEP_MS / 1000}::float8), count, 0, NULL, NULL
      FROM unnest(${[...this.arrivals.keys()]}::float8[], ${[...this.arrivals.values()]}::int[]) arrival(step, count)`;
  }
}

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
