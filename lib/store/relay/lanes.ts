import pg from 'pg';
import sql from 'sql-template-tag';
import { OutdeckError } from '@/lib/domain/errors';
import type { JobOptions } from '@/lib/domain/jobs';
import { isLockTimeout, type Queryable, sqlState, type Transaction } from '../database';

export interface LaneLedger {
  queue: string;
  outboxId: string;
  /** The marker of the Redis that the outbox is bound to. */
  marker: string | null;
  lastBatch: number;
  batchCounter: number;
}

export interface Lane extends LaneLedger {
  floor: string;
  /** Postgres's clock, which due times are measured against. */
  nowMs: number;
  resumedMs: number;
  isPaused: boolean;
  isFailing: boolean;
  maxDepth: number | null;
  throttledForMs: number;
  hasDue: boolean;
  hasBlockers: boolean;
  routes: Record<number, { options: JobOptions; maxBytes: number | null }>;
}

const SERIALIZATION_FAILURE = '40001';

/**
 * Begins a turn and locks the lane; gives nothing while someone else has it. The turn reads one snapshot, so
 * a later batch cannot see an event whose predecessor an earlier batch could not.
 */
export async function beginTurn(tx: Transaction, queue: string): Promise<Lane | undefined> {
  try {
    const [row] = await tx.script<{ lane: Lane | null }>(
      `BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT outdeck.limit_lane_hold(), outdeck.take_lane(${pg.escapeLiteral(queue)}) AS lane`,
    );
    return row?.lane ?? undefined;
  } catch (error) {
    if (sqlState(error) === SERIALIZATION_FAILURE) return undefined;
    throw error;
  }
}

/** Waits for the lanes, in one order so that two callers cannot deadlock. */
export async function lockLanes(tx: Transaction, queues: readonly string[]): Promise<LaneLedger[]> {
  // For a chunk of ids the planner would rather read all of `held`, once for each chunk.
  await tx.script(
    `SET LOCAL lock_timeout = '25s'; SET LOCAL jit = off; SET LOCAL enable_seqscan = off; SELECT outdeck.limit_lane_hold()`,
  );
  try {
    // A write, not a mere lock: a turn whose snapshot is older than this transaction must fail to take the lane.
    return await tx.query<LaneLedger>(sql`
      INSERT INTO outdeck.lanes AS l (queue) SELECT DISTINCT unnest(${queues}::text[]) COLLATE "C" ORDER BY 1
      ON CONFLICT (queue) DO UPDATE SET floor = l.floor
      RETURNING queue, last_batch::float8 AS "lastBatch", batch_counter::float8 AS "batchCounter",
                (SELECT id FROM outdeck.outbox) AS "outboxId", (SELECT marker FROM outdeck.redis_binding)`);
  } catch (error) {
    if (!isLockTimeout(error)) throw error;
    throw new OutdeckError(
      'QUEUE_BUSY',
      `Another process is holding the queue ${queues.join(', ')}. Nothing was changed. Try again.`,
    );
  }
}

export async function setLastBatch(tx: Transaction, queue: string, batch: number): Promise<void> {
  await tx.query(sql`
    UPDATE outdeck.lanes SET last_batch = ${batch}, batch_counter = greatest(batch_counter, ${batch}) WHERE queue = ${queue}`);
}

/** The queues that have something due and are not paused. A queue gets its lane when it is first seen. */
export async function findDueQueues(db: Queryable): Promise<string[]> {
  const found = await db.query<{ queue: string; is_new: boolean }>(sql`SELECT * FROM outdeck.due_lanes()`);
  if (!found.some((row) => row.is_new)) return found.map((row) => row.queue);
  await db.query(sql`
    WITH RECURSIVE used(queue) AS (
      SELECT '' COLLATE "C"
      UNION ALL
      SELECT least((SELECT min(queue) FROM outdeck.ready WHERE queue > used.queue),
                   (SELECT min(queue) FROM outdeck.held WHERE queue > used.queue AND until IS NOT NULL))
      FROM used WHERE used.queue IS NOT NULL
    )
    INSERT INTO outdeck.lanes (queue)
    SELECT queue FROM used WHERE queue <> '' AND NOT EXISTS (SELECT FROM outdeck.lanes l WHERE l.queue = used.queue)
    ORDER BY queue ON CONFLICT DO NOTHING`);
  const known = await db.query<{ queue: string }>(sql`SELECT queue FROM outdeck.due_lanes() WHERE NOT is_new`);
  return known.map((row) => row.queue);
}

/** The lanes whose jobs would have to be sent again if Redis lost them. */
export function lanesWithUnsettled(db: Queryable): Promise<Pick<LaneLedger, 'queue' | 'outboxId' | 'lastBatch'>[]> {
  return db.query(sql`
    SELECT l.queue, o.id AS "outboxId", l.last_batch::float8 AS "lastBatch" FROM outdeck.lanes l, outdeck.outbox o
    WHERE (SELECT batch FROM outdeck.sent s WHERE s.queue = l.queue AND s.outcome IS NULL ORDER BY batch DESC LIMIT 1) IS NOT NULL`);
}

/** A backend that is stuck writing to a frozen client is not idle, so no timeout of its own ends it. */
export async function endFrozenLaneHolders(db: Queryable): Promise<number> {
  const ended = await db.query(sql`
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND application_name = 'outdeck lane'
      AND wait_event_type = 'Client' AND state_change < now() - interval '17 s'`);
  return ended.length;
}
