import sql, { type Sql } from 'sql-template-tag';
import type { StoredPlace } from '@/lib/domain/states';
import { isStopped, overdueBefore, stoppedUntil, waitingSince } from '../clock';
import type { Queryable } from '../database';

export interface QueueRow {
  name: string;
  places: Partial<Record<StoredPlace, number>>;
  hasReady: boolean;
  stopped: boolean;
  /** Whether the queue has been running long enough for anything on it to be overdue. */
  canBeOverdue: boolean;
  lagSeconds: number;
  /** Scheduled and retrying messages whose time has passed, up to MAX_LATE each. */
  late: number;
  lateOverdue: number;
  arrivedLately: number;
  sentLately: number;
  lastSentAt: Date | null;
  paused: boolean;
  pausedAt: Date | null;
  pausedUntil: Date | null;
  pausedBy: string | null;
  pauseReason: string | null;
  maxDepth: number | null;
  throttled: boolean;
  failingSince: Date | null;
  error: string | null;
}

export interface Clock {
  now: Date;
  overdueBefore: Date;
}

export const MAX_QUEUES = 2_000;
export const MAX_LATE = 10_000;

export async function readClock(db: Queryable): Promise<Clock> {
  const [clock] = await db.query<Clock>(sql`SELECT now(), ${overdueBefore} AS "overdueBefore"`);
  return clock as Clock;
}

/** Skips through the primary key, so it costs one look-up for each queue, however long. */
const readyQueues = sql`
  WITH RECURSIVE found (queue) AS (
    (SELECT queue FROM outdeck.ready ORDER BY queue LIMIT 1)
    UNION ALL
    SELECT (SELECT queue FROM outdeck.ready WHERE queue > found.queue ORDER BY queue LIMIT 1)
    FROM found WHERE queue IS NOT NULL
  )
  SELECT queue FROM found WHERE queue IS NOT NULL LIMIT ${MAX_QUEUES}`;

/** Every queue that holds messages, is routed to or has been paused or limited. The last used come first. */
export function readQueueRows(db: Queryable, lately: Date): Promise<QueueRow[]> {
  const late = (range: Sql): Sql => sql`
    (SELECT count(*)::int FROM (
      SELECT FROM outdeck.held WHERE queue = known.name AND ${range} ORDER BY until LIMIT ${MAX_LATE}
    ) rows)`;
  return db.query<QueueRow>(sql`
    WITH due AS (${readyQueues}),
    tallied AS (
      SELECT queue, jsonb_object_agg(place, total) AS places FROM (
        SELECT queue, place, sum(delta) AS total FROM outdeck.tallies GROUP BY queue, place HAVING sum(delta) <> 0
      ) totals GROUP BY queue
    ),
    flow AS (
      SELECT queue, sum(arrived)::float8 AS arrived, sum(sent)::float8 AS sent
      FROM outdeck.rollups WHERE step_seconds = 0 AND at >= ${lately} GROUP BY queue
    ),
    known (name) AS (
      SELECT queue FROM due UNION SELECT queue FROM tallied UNION SELECT queue COLLATE "C" FROM outdeck.routes WHERE like_pattern IS NOT NULL
      UNION SELECT name FROM outdeck.queues WHERE paused_until > now() OR max_depth IS NOT NULL
    )
    SELECT known.name, coalesce(tallied.places, '{}') AS places, due.queue IS NOT NULL AS "hasReady",
           ${isStopped} AS stopped, coalesce(${stoppedUntil} < ${overdueBefore}, true) AS "canBeOverdue",
           CASE WHEN oldest.at IS NULL OR ${isStopped} THEN 0
                ELSE greatest(0, date_part('epoch', now() - ${waitingSince(sql`oldest.at`)})) END AS "lagSeconds",
           ${late(sql`until >= ${overdueBefore} AND until <= now()`)} AS late,
           ${late(sql`until < ${overdueBefore}`)} AS "lateOverdue",
           coalesce(flow.arrived, 0) AS "arrivedLately", coalesce(flow.sent, 0) AS "sentLately",
           lane.last_sent_at AS "lastSentAt", coalesce(q.paused_until > now(), false) AS paused,
           q.paused_at AS "pausedAt", nullif(q.paused_until, 'infinity') AS "pausedUntil", q.paused_by AS "pausedBy",
           q.pause_reason AS "pauseReason", q.max_depth AS "maxDepth",
           coalesce(q.throttled_until > now(), false) AS throttled, q.failing_since AS "failingSince", q.error
    FROM known
    LEFT JOIN due ON due.queue = known.name
    LEFT JOIN tallied ON tallied.queue = known.name
    LEFT JOIN flow ON flow.queue = known.name
    LEFT JOIN outdeck.lanes lane ON lane.queue = known.name
    LEFT JOIN outdeck.queues q ON q.name = known.name,
    LATERAL (
      SELECT least(
        (SELECT due_at FROM outdeck.ready WHERE queue = known.name AND due.queue IS NOT NULL ORDER BY due_at LIMIT 1),
        (SELECT until FROM outdeck.held WHERE queue = known.name AND until <= now() ORDER BY until LIMIT 1)
      ) AS at OFFSET 0
    ) oldest
    ORDER BY lane.last_sent_at DESC NULLS FIRST, known.name`);
}
