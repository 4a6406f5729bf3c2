import sql, { type Sql } from 'sql-template-tag';
import type { Queryable } from '../database';
import { type JobName, messagesWithJobs, plannerFence } from '../fragments';
import { type Lane, laneColumns } from '../relay/lanes';

/** A message whose job is being followed. */
export interface Followed {
  id: string;
  jobId: string;
  /** Null for a consumer failure, which is in `held`. */
  batch: number | null;
  /** A consumer failure has one only while it holds that key. */
  key: string | null;
  isUnsettled: boolean;
}

export interface FollowedLane extends Lane {
  hasUnsettled: boolean;
  hasFailures: boolean;
}

const jobId = sql`event_id::text || '-' || delivery::text`;
export const jobIdOf = (id: Sql): Sql => sql`(SELECT ${jobId} FROM outdeck.messages WHERE id = ${id})`;

/** The lanes with something to follow, those that were sent to last first. */
export function lanesToFollow(db: Queryable): Promise<FollowedLane[]> {
  return db.query(sql`
    SELECT * FROM (
      SELECT ${laneColumns}, coalesce(failures.count, 0) > 0 AS "hasFailures",
        (SELECT max(batch) FROM outdeck.sent s WHERE s.queue = l.queue AND s.outcome IS NULL) IS NOT NULL AS "hasUnsettled"
      FROM outdeck.lanes l
      LEFT JOIN (SELECT queue, sum(delta) AS count FROM outdeck.tallies WHERE place = 'consumer' GROUP BY queue) failures USING (queue)
      ORDER BY l.last_sent_at DESC NULLS LAST ${plannerFence}
    ) lanes WHERE "hasUnsettled" OR "hasFailures"`);
}

/** The number of unsettled messages of each queue that has any, as `queue, count`. */
export const unsettledCounts = sql`
  SELECT queue, sum(CASE place WHEN 'sent' THEN delta ELSE -delta END)::float8 AS count
  FROM outdeck.tallies WHERE place IN ('sent', 'settled') GROUP BY queue
  HAVING sum(CASE place WHEN 'sent' THEN delta ELSE -delta END) > 0`;

/** The lanes with unsettled messages. It goes by the tallies, so asking often costs little however many lanes there are. */
export function lanesWithUnsettled(db: Queryable): Promise<FollowedLane[]> {
  return db.query(sql`
    SELECT ${laneColumns}, true AS "hasUnsettled", false AS "hasFailures"
    FROM (${unsettledCounts}) counts JOIN outdeck.lanes l USING (queue) ORDER BY queue`);
}

/** About `count` unsettled messages, in whole batches after `afterBatch`, in the order they were sent. */
export function nextUnsettled(
  db: Queryable,
  queue: string,
  afterBatch: number,
  count: number,
): Promise<(Followed & { batch: number })[]> {
  const unsettled = sql`outdeck.sent s WHERE s.queue = ${queue} AND s.outcome IS NULL AND s.batch > ${afterBatch}`;
  return db.query(sql`
    SELECT s.id, ${jobId} AS "jobId", s.batch::float8, m.key, true AS "isUnsettled" FROM (SELECT * FROM ${unsettled}
      AND s.batch <= (SELECT max(batch) FROM (SELECT batch FROM ${unsettled} ORDER BY batch LIMIT ${count}) head)
    ) s, LATERAL (SELECT event_id, delivery, key FROM outdeck.messages WHERE id = s.id ${plannerFence}) m
    ORDER BY s.batch, s.position`);
}

export function nextFailures(db: Queryable, queue: string, afterId: string, count: number): Promise<Followed[]> {
  return db.query(sql`
    SELECT h.id, ${jobIdOf(sql`h.id`)} AS "jobId", NULL AS batch, h.key, false AS "isUnsettled"
    FROM outdeck.held h WHERE h.hold = 'consumer' AND h.id > ${afterId} AND h.queue = ${queue} ORDER BY h.id LIMIT ${count}`);
}

export function followedByJob(db: Queryable, queue: string, jobs: readonly JobName[]): Promise<Followed[]> {
  return db.query(sql`
    SELECT m.id, ${jobId} AS "jobId", place.batch::float8, place.key, place.is_unsettled AS "isUnsettled"
    FROM (${messagesWithJobs(queue, jobs)}) m,
      LATERAL (
        SELECT batch, m.key, outcome IS NULL AS is_unsettled FROM outdeck.sent WHERE id = m.id
        UNION ALL SELECT NULL, key, false FROM outdeck.held WHERE id = m.id AND hold = 'consumer'
      ) place`);
}

/** Those that were sent to last come first. */
export async function queuesEverSentTo(db: Queryable): Promise<string[]> {
  const lanes = await db.query<{ queue: string }>(
    sql`SELECT queue FROM outdeck.lanes WHERE last_sent_at IS NOT NULL ORDER BY last_sent_at DESC`,
  );
  return lanes.map((lane) => lane.queue);
}
