import sql from 'sql-template-tag';
import { OutdeckError } from '@/lib/domain/errors';
import { storableText } from '@/lib/domain/failures';
import { isLockTimeout, type Queryable, type Transaction } from '../database';

// A lane is a queue's row in `lanes`. Whoever holds its row lock may move that queue's undelivered messages.

export interface Lane {
  queue: string;
  outboxId: string;
  /** The run of Postgres that the lane's receipt belongs to. */
  server: string | null;
  /** BullMQ's key prefix for the queue. Null for the outbox's. */
  prefix: string | null;
  /** When this differs from `server`, the lane needs a receipt of its own before anything else. */
  currentServer: string;
  /** The marker of the Redis that the outbox is bound to. */
  marker: string | null;
  lastBatch: number;
  /** The highest batch number ever used. It stays when a loss sets `lastBatch` back. */
  batchCounter: number;
  /** Null if the queue has never been ordered. After false, its jobs may still be in lines. */
  ordered: boolean | null;
}

/** The fields of `Lane`, for a statement that calls the table `l`. */
export const laneColumns = sql`
  l.queue, l.server, l.prefix, l.last_batch::float8 AS "lastBatch", l.batch_counter::float8 AS "batchCounter",
  (SELECT id FROM outdeck.outbox) AS "outboxId", (SELECT marker FROM outdeck.redis_binding),
  (SELECT ordered FROM outdeck.queues WHERE name = l.queue), (SELECT outdeck.server_id()) AS "currentServer"`;

/** Waits for the lanes, in one order so that two callers cannot deadlock. */
export async function lockLanes(tx: Transaction, queues: readonly string[]): Promise<Lane[]> {
  await tx.script(`SET LOCAL lock_timeout = '25s'; SELECT outdeck.begin_lane_work()`);
  try {
    // The caller will open the receipts, after which the relay's token for them is worthless.
    return await tx.query<Lane>(sql`
      INSERT INTO outdeck.lanes AS l (queue) SELECT DISTINCT unnest(${queues}::text[]) COLLATE "C" ORDER BY 1
      ON CONFLICT (queue) DO UPDATE SET receipt_owner = NULL RETURNING ${laneColumns}`);
  } catch (error) {
    if (!isLockTimeout(error)) throw error;
    throw new OutdeckError(
      'QUEUE_BUSY',
      `Another process is holding the queue ${queues.join(', ')}. Nothing was changed. Try again.`,
    );
  }
}

/** Records that the lane agrees with this server's receipt, which names `lastBatch`. */
export async function recordReceipt(tx: Transaction, lane: Lane, lastBatch: number): Promise<void> {
  await tx.query(sql`
    UPDATE outdeck.lanes
    SET server = ${lane.currentServer}, last_batch = ${lastBatch}, batch_counter = greatest(batch_counter, ${lastBatch})
    WHERE queue = ${lane.queue}`);
}

export interface DueQueue {
  queue: string;
  /** How many batches the queue has had. Null until it has a lane. */
  batches: number | null;
  /** A scheduled or retrying message has become due. */
  hasDueHolds: boolean;
  /** Without this or a due hold, the queue only has messages in lines. */
  hasReady: boolean;
}

/**
 * The queues that have something due and are not paused, as `reader` sees them. A queue gets its lane when it is
 * first seen, through `pool`, so that nobody waits for the reader's transaction.
 */
export async function findDueQueues(pool: Queryable, reader: Queryable = pool): Promise<DueQueue[]> {
  const due = await reader.query<DueQueue>(
    sql`SELECT queue, batches, has_due_holds AS "hasDueHolds", has_ready AS "hasReady" FROM outdeck.due_lanes()`,
  );
  const unseen = due.flatMap(({ queue, batches }) => (batches === null ? queue : []));
  if (unseen.length > 0) await addLanes(pool, unseen);
  return due;
}

/**
 * An action may be adding one of these lanes while it waits for a lane that the caller holds on another connection.
 * Postgres cannot see that deadlock, so this gives up soon and leaves the lanes to the next poll.
 */
async function addLanes(db: Queryable, queues: readonly string[]): Promise<void> {
  try {
    await db.query(sql`
      INSERT INTO outdeck.lanes (queue)
      SELECT queue COLLATE "C" FROM unnest(${queues}::text[]) queue, set_config('lock_timeout', '100ms', true)
      ORDER BY 1 ON CONFLICT DO NOTHING`);
  } catch (error) {
    if (!isLockTimeout(error)) throw error;
  }
}

/** Only a Postgres that lost commits and reused their ids can put a row under a floor. Even then it must be sent. */
export async function lowerWrongFloors(db: Queryable): Promise<void> {
  await db.query(sql`
    UPDATE outdeck.lanes SET floor = 0, provisional_floor = 0 WHERE queue IN (
      SELECT queue FROM outdeck.lanes l
      WHERE outdeck.first_ready(queue, 0) <= outdeck.scan_start(floor, provisional_floor, long_writers)
      FOR UPDATE SKIP LOCKED)`);
}

/** A lane with a prefix, or one that waits for history, says something even while its queue has no message. */
const isPlain = sql`l.prefix IS NULL AND l.up_to IS NULL`;

/** Some of the lanes of queues that have no message left, and whether their completed jobs have been cleared. */
export function emptyLanes(db: Queryable, after: string, count: number): Promise<{ queue: string; isOld: boolean }[]> {
  return db.query(sql`
    SELECT queue, coalesce(last_sent_at < now() - interval '8 days', true) AS "isOld" FROM outdeck.lanes l
    WHERE queue > ${after} AND ${isPlain} AND (SELECT min(id) FROM outdeck.messages m WHERE m.queue = l.queue) IS NULL
    ORDER BY queue LIMIT ${count}`);
}

/** Deletes those of the lanes that nobody holds and that still have no message. Their rows stay locked. */
export function deleteEmptyLanes(tx: Transaction, queues: readonly string[]): Promise<Lane[]> {
  return tx.query(sql`
    DELETE FROM outdeck.lanes l
    WHERE queue = ANY (ARRAY(SELECT queue FROM outdeck.lanes WHERE queue = ANY (${queues}) FOR UPDATE SKIP LOCKED))
      AND ${isPlain} AND (SELECT min(id) FROM outdeck.messages m WHERE m.queue = l.queue) IS NULL
    RETURNING ${laneColumns}`);
}

/** A backend that is stuck writing to a frozen client is not idle, so no timeout of its own ends it. */
export async function endFrozenLaneHolders(db: Queryable): Promise<number> {
  const ended = await db.query(sql`
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND application_name = 'outdeck lane'
      AND wait_event_type = 'Client' AND state_change < now() - interval '17 s'`);
  return ended.length;
}

export async function throttleFor(db: Queryable, queue: string, milliseconds: number): Promise<void> {
  await db.query(
    sql`UPDATE outdeck.queues SET throttled_until = now() + ${milliseconds} * interval '1 ms' WHERE name = ${queue}`,
  );
}

export async function recordQueueFailure(db: Queryable, queue: string, error: string): Promise<void> {
  await db.query(sql`
    INSERT INTO outdeck.queues AS q (name, failing_since, error) VALUES (${queue}, now(), ${storableText(error)})
    ON CONFLICT (name) DO UPDATE SET failing_since = coalesce(q.failing_since, now()), error = excluded.error
    WHERE q.error IS DISTINCT FROM excluded.error`);
}

export async function clearQueueFailure(db: Queryable, queue: string): Promise<void> {
  await db.query(sql`UPDATE outdeck.queues SET failing_since = NULL, error = NULL WHERE name = ${queue}`);
}

/** A queue with nothing left to send gets no turn that could clear its error. */
export async function clearIdleQueueFailures(db: Queryable): Promise<void> {
  await db.query(sql`
    UPDATE outdeck.queues q SET failing_since = NULL, error = NULL
    WHERE error IS NOT NULL AND NOT EXISTS (SELECT FROM outdeck.ready r WHERE r.queue = q.name)`);
}
