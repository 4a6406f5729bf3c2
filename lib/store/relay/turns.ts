import sql from 'sql-template-tag';
import { latencyBucket } from '@/lib/domain/charts';
import type { Queryable, Transaction } from '../database';
import { type Watermark, WatermarkReader } from '../watermark';
import type { Floor, SentBatch } from './claims';

const ARRIVAL_STEP_MS = 10_000;

/** Sums up, for the charts, what one transaction sent to one queue. */
export class Rollup {
  sent = 0;
  private oldestDueMs = Number.POSITIVE_INFINITY;
  private atMs = 0;
  private readonly latency: number[] = [];
  private readonly arrivals = new Map<number, number>();

  /** Time before `resumedMs` was a pause, and is no lag. */
  constructor(
    private readonly queue: string,
    private readonly resumedMs = 0,
  ) {}

  /** A message that was due at `dueMs` left `ready` at `atMs`, to be sent or to wait in line. */
  addLag(dueMs: number, atMs: number): void {
    this.oldestDueMs = Math.min(this.oldestDueMs, dueMs);
    this.atMs = atMs;
  }

  /** Time in line is no lag either. */
  add({ messages, sentMs }: SentBatch, wasInLine = false): void {
    this.sent += messages.length;
    for (const { due_ms: dueMs } of messages) {
      const bucket = latencyBucket(sentMs - dueMs);
      const step = Math.floor(dueMs / ARRIVAL_STEP_MS) * ARRIVAL_STEP_MS;
      this.latency[bucket] = (this.latency[bucket] ?? 0) + 1;
      this.arrivals.set(step, (this.arrivals.get(step) ?? 0) + 1);
      this.addLag(wasInLine ? sentMs : dueMs, sentMs);
    }
  }

  /** One row at the time of sending, and one with `arrived` for each ten seconds in which its messages became due. */
  rows(): object[] {
    const { queue, sent, atMs } = this;
    if (atMs === 0) return [];
    const latency = Array.from(this.latency, (count) => count ?? 0);
    return [
      { queue, at_ms: atMs, arrived: 0, sent, oldest_due_ms: Math.max(this.oldestDueMs, this.resumedMs), latency },
      ...[...this.arrivals].map(([at_ms, arrived]) => ({ queue, at_ms, arrived, sent: 0 })),
    ];
  }
}

export async function recordRollups(tx: Transaction, rollups: readonly Rollup[]): Promise<void> {
  const rows = rollups.flatMap((rollup) => rollup.rows());
  if (rows.length === 0) return;
  await tx.query(sql`
    INSERT INTO outdeck.rollups (queue, at, arrived, sent, oldest_due_at, latency)
    SELECT queue, to_timestamp(at_ms / 1000), arrived, sent, to_timestamp(oldest_due_ms / 1000), latency
    FROM json_to_recordset(${JSON.stringify(rows)})
      rollup(queue text, at_ms float8, arrived int, sent int, oldest_due_ms float8, latency int[])`);
}

export function readyWatermark(): WatermarkReader {
  return new WatermarkReader('outdeck.ready', sql`SELECT max(id) FROM outdeck.messages`);
}

export interface LaneProgress extends Floor {
  queue: string;
  owner: string;
  lastBatch: number;
  /** How many messages left `ready`, and how many of them were sent. */
  claimed: number;
  sent: number;
  hasQueued: boolean;
}

/** A lane counts as busy from this many messages in one turn, or this many batches in all. */
const BUSY = { claimed: 100, batches: 20 };

/** Saves what a turn did to its lanes. With a watermark, their floors rise to it or to their first ready message. */
export async function saveLanes(tx: Transaction, lanes: readonly LaneProgress[], watermark?: Watermark): Promise<void> {
  const floors = watermark
    ? sql`floor = greatest(turn.settled, least(${watermark.settled}, below_first)),
          provisional_floor = least(${watermark.provisional}, below_first), long_writers = ${watermark.longWriters}`
    : sql`floor = turn.settled, provisional_floor = turn.provisional, long_writers = "longWriters"`;
  await tx.query(sql`
    WITH turn AS MATERIALIZED (
      SELECT *, CASE WHEN ${watermark !== undefined}
        THEN outdeck.first_ready(queue, outdeck.scan_start(settled, provisional, "longWriters")) - 1e-20 END AS below_first
      FROM json_to_recordset(${JSON.stringify(lanes)}) turn(
        queue text, owner text, "lastBatch" bigint, claimed int, sent int, settled numeric, provisional numeric, "longWriters" bigint[],
        "hasQueued" boolean)
    )
    UPDATE outdeck.lanes l
    SET ${floors}, receipt_owner = nullif(owner, ''), last_batch = "lastBatch", batch_counter = greatest(batch_counter, "lastBatch"),
        last_sent_at = CASE WHEN sent > 0 THEN statement_timestamp() ELSE last_sent_at END,
        has_queued = "hasQueued", is_busy = is_busy OR "hasQueued" OR claimed >= ${BUSY.claimed} OR "lastBatch" >= ${BUSY.batches}
    FROM turn WHERE l.queue = turn.queue AND l.queue = ANY (${lanes.map(({ queue }) => queue)})`);
}

/** Takes the lock that a producer needs to notify, until the transaction ends. Says whether it got it. */
export async function silenceProducers(tx: Transaction): Promise<boolean> {
  const [row] = await tx.query<{ isTaken: boolean }>(sql`SELECT pg_try_advisory_xact_lock(1869968484, 1) AS "isTaken"`);
  return row?.isTaken ?? false;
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
