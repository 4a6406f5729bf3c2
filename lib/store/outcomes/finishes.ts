import sql, { type Sql } from 'sql-template-tag';
import type { TimeSums } from '@/lib/domain/finish';
import type { Queryable } from '../database';
import { plannerFence } from '../fragments';
import { foldTiers, STORED_STEPS } from '../health/history';
import { jobIdOf, unsettledCounts } from './followed';
import { runningNow } from './running';

/**
 * A statement that counts ended jobs for the figures. `ended` names rows with `queue, ending, sent_at, relay_ms,
 * started_at, finished_at`. They must come from the same statement's change to `sent`, so that no job counts twice.
 * Jobs whose time is unknown are spread evenly over the last `unseenForMs`, or over all the time since they were sent.
 */
export function countFinishes(ended: Sql, unseenForMs: number | null): Sql {
  const earliest = sql`greatest(sent_at, now() - ${unseenForMs}::float8 * interval '1 ms')`;
  const sumOfTimed = (milliseconds: Sql): Sql =>
    sql`coalesce(sum(greatest(0, ${milliseconds})) FILTER (WHERE is_timed), 0)`;
  return sql`
    INSERT INTO outdeck.finishes (at, queue, completed, failed, removed, timed, relay_ms, waiting_ms, running_ms,
      oldest_sent_at, oldest_started_at, peak_lag_seconds, peak_running_seconds)
    SELECT date_trunc('second', ended_at), queue, count(*) FILTER (WHERE ending = 'completed'),
      count(*) FILTER (WHERE ending = 'failed'), count(*) FILTER (WHERE ending = 'gone'), count(*) FILTER (WHERE is_timed),
      ${sumOfTimed(sql`relay_ms::float8`)}, ${sumOfTimed(sql`date_part('epoch', started_at - sent_at) * 1000`)},
      ${sumOfTimed(sql`date_part('epoch', finished_at - started_at) * 1000`)},
      min(sent_at), min(started_at), max(greatest(0, date_part('epoch', ended_at - sent_at))), max(date_part('epoch', finished_at - started_at))
    FROM (
      SELECT *, ending = 'completed' AND num_nulls(relay_ms, started_at, finished_at) = 0 AS is_timed,
        least(now(), coalesce(finished_at,
          ${earliest} + (now() - ${earliest}) * ((row_number() OVER () - 0.5) / count(*) OVER ())::float8)) AS ended_at
      FROM ${ended}
    ) jobs GROUP BY 1, 2`;
}

export interface Finishes extends TimeSums {
  completed: number;
  failed: number;
  removed: number;
  oldestSentAt: Date;
  oldestStartedAt: Date | null;
  peakLagSeconds: number;
  peakRunningSeconds: number | null;
}

/** In the order of the table's columns. */
const sums = sql`
  sum(completed)::float8 AS completed, sum(failed)::float8 AS failed, sum(removed)::float8 AS removed, sum(timed)::float8 AS timed,
  sum(relay_ms) AS "relayMs", sum(waiting_ms) AS "waitingMs", sum(running_ms) AS "runningMs",
  min(oldest_sent_at) AS "oldestSentAt", min(oldest_started_at) AS "oldestStartedAt",
  max(peak_lag_seconds) AS "peakLagSeconds", max(peak_running_seconds) AS "peakRunningSeconds"`;

/** By queue, the jobs that ended from `from` up to `to`, which are whole seconds of the last 40. */
export async function recentFinishes(db: Queryable, from: Date, to: Date): Promise<Map<string, Finishes>> {
  const rows = await db.query<Finishes & { queue: string }>(sql`
    SELECT queue, ${sums} FROM outdeck.finishes WHERE step_seconds = 0 AND at >= ${from} AND at < ${to} GROUP BY queue`);
  return new Map(rows.map((row) => [row.queue, row]));
}

/** By the step of a chart, counted from `start`. */
export async function finishHistory(
  db: Queryable,
  start: Date,
  stepSeconds: number,
  queue: string | undefined,
): Promise<Map<number, Finishes>> {
  const rows = await db.query<Finishes & { index: number }>(sql`
    SELECT floor(date_part('epoch', at - ${start}::timestamptz) / ${stepSeconds})::int AS index, ${sums}
    FROM outdeck.finishes WHERE step_seconds = ANY (${STORED_STEPS}::int[]) AND at >= ${start}
      AND (${queue ?? null}::text IS NULL OR queue = ${queue ?? null}) GROUP BY 1`);
  return new Map(rows.map((row) => [row.index, row]));
}

/** Does for `finishes` what `foldRollups` does for `rollups`. */
export async function foldFinishes(db: Queryable): Promise<boolean> {
  return foldTiers(
    db,
    sql`outdeck.finishes`,
    (step) => sql`
      INSERT INTO outdeck.finishes (at, step_seconds, queue, completed, failed, removed, timed, relay_ms, waiting_ms, running_ms,
        oldest_sent_at, oldest_started_at, peak_lag_seconds, peak_running_seconds)
      SELECT slot, ${step}, queue, ${sums} FROM taken GROUP BY slot, queue`,
  );
}

/** By queue, the unsettled messages whose jobs wait and those whose jobs run, as workers have recorded them. */
export async function countUnfinished(db: Queryable): Promise<Map<string, { waiting: number; running: number }>> {
  const rows = await db.query<{ queue: string; count: number; running: number }>(sql`
    SELECT queue, count, coalesce(running, 0) AS running FROM (${unsettledCounts}) counts
    LEFT JOIN (SELECT queue, count(*)::int AS running FROM ${runningNow} jobs GROUP BY queue) seen USING (queue)`);
  return new Map(rows.map(({ queue, count, running }) => [queue, { waiting: count - running, running }]));
}

export interface UnsettledQueue {
  queue: string;
  outboxId: string;
  prefix: string | null;
  count: number;
  oldestSentAt: Date;
  /** What a worker last saw running. */
  running: number;
  oldestStartedAt: Date | null;
  /** Its oldest unsettled messages, oldest first. Empty for a queue past `maxQueues`. */
  oldest: { jobId: string; sentMs: number }[];
}

/** The queues with unsettled messages. The `maxQueues` that have waited longest share `maxJobs` among them. */
export function readUnsettledQueues(
  db: Queryable,
  { queue, maxQueues, maxJobs }: { queue: string | undefined; maxQueues: number; maxJobs: number },
): Promise<UnsettledQueue[]> {
  const unsettled = sql`outdeck.sent s WHERE s.queue = counts.queue AND s.outcome IS NULL ORDER BY s.batch`;
  return db.query(sql`
    SELECT queue, count, "oldestSentAt", coalesce(running, 0) AS running, "oldestStartedAt", (SELECT id FROM outdeck.outbox) AS "outboxId",
      (SELECT prefix FROM outdeck.lanes l WHERE l.queue = counts.queue), (
      SELECT coalesce(json_agg(json_build_object(
        'jobId', ${jobIdOf(sql`head.id`)}, 'sentMs', date_part('epoch', sent_at) * 1000)), '[]')
      FROM (SELECT id, sent_at FROM ${unsettled} LIMIT counts.share) head) AS oldest
    FROM (
      SELECT *, CASE WHEN row_number() OVER (ORDER BY "oldestSentAt") > ${maxQueues} THEN 0
        ELSE ${maxJobs} / least(count(*) OVER (), ${maxQueues}) END AS share
      FROM (${unsettledCounts}) counts, LATERAL (SELECT sent_at AS "oldestSentAt" FROM ${unsettled} LIMIT 1) first
      WHERE ${queue ?? null}::text IS NULL OR queue = ${queue ?? null} ${plannerFence}
    ) counts LEFT JOIN (
      SELECT queue, count(*)::int AS running, min(started_at) AS "oldestStartedAt" FROM ${runningNow} jobs GROUP BY queue
    ) seen USING (queue)`);
}

/** By queue, the sum of `count` from that queue's moment on. A moment over 40 seconds ago must be a multiple of 10 s. */
async function sumSince(db: Queryable, table: Sql, count: Sql, sinceMs: ByQueue): Promise<ByQueue> {
  if (sinceMs.size === 0) return new Map();
  const moments = [...sinceMs.values()].map((ms) => new Date(ms));
  const rows = await db.query<{ queue: string; sum: number }>(sql`
    SELECT queue, sum(${count})::float8
    FROM ${table} JOIN unnest(${[...sinceMs.keys()]}::text[], ${moments}::timestamptz[]) asked (queue, since) USING (queue)
    WHERE step_seconds IN (0, 10) AND at >= ${new Date(Math.min(...sinceMs.values()))} AND at >= since GROUP BY queue`);
  return new Map(rows.map(({ queue, sum }) => [queue, sum]));
}

export type ByQueue = ReadonlyMap<string, number>;

export const sentSince = (db: Queryable, sinceMs: ByQueue): Promise<ByQueue> =>
  sumSince(db, sql`outdeck.rollups`, sql`sent`, sinceMs);

export const endedSince = (db: Queryable, sinceMs: ByQueue): Promise<ByQueue> =>
  sumSince(db, sql`outdeck.finishes`, sql`completed + failed`, sinceMs);
