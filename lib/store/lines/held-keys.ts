import sql, { type Sql } from 'sql-template-tag';
import { lowerBound } from '@/lib/domain/counts';
import type { Count } from '@/lib/domain/messages';
import type { Queryable } from '../database';
import { type JobName, keyHolds, messagesWithJobs } from '../fragments';
import { byId } from '../search/lookups';

const COUNTED_ROWS = 100_000;
const COUNTED_PER_KEY = 2_000;

export interface StoredHead {
  id: string;
  key: string;
  hold: 'retrying' | 'failed';
  since: Date;
}

/** The first message of each of the queue's first `limit` keys that Postgres holds, at one index descent for each. */
export function readStoredHeads(db: Queryable, queue: string, limit: number): Promise<StoredHead[]> {
  const first = (which: Sql): Sql => sql`
    SELECT id, key, hold, since FROM outdeck.held WHERE queue = ${queue} AND hold IN ${keyHolds} AND ${which}
    ORDER BY key, position LIMIT 1`;
  return db.query(sql`
    WITH RECURSIVE head AS (
      (${first(sql`key IS NOT NULL`)}) UNION ALL SELECT next.* FROM head, LATERAL (${first(sql`key > head.key`)}) next
    )
    SELECT id, key, CASE WHEN hold = 'retrying' THEN 'retrying' ELSE 'failed' END AS hold, since FROM head LIMIT ${limit}`);
}

/** For each key, how many of its messages are held or in line in Postgres, apart from the one that holds it. */
export async function countWaiting(
  db: Queryable,
  queue: string,
  heads: { id: string; key: string }[],
): Promise<Count[]> {
  const count = (which: Sql): Sql => sql`(
    SELECT count(*)::int FROM (
      SELECT FROM outdeck.held WHERE queue = ${queue} AND key = head.key AND ${which} AND id <> head.id
      ORDER BY key, position LIMIT ${COUNTED_PER_KEY}) counted)`;
  const rows = await db.query<{ held: number; queued: number }>(sql`
    SELECT ${count(sql`hold IN ${keyHolds}`)} AS held, ${count(sql`hold = 'queued'`)} AS queued
    FROM unnest(${heads.map(({ id }) => id)}::bigint[], ${heads.map(({ key }) => key)}::text[]) head (id, key)`);
  return rows.map(({ held, queued }) =>
    Math.max(held, queued) < COUNTED_PER_KEY ? { count: held + queued, exact: true } : lowerBound(held + queued),
  );
}

/** The keys of these jobs, and of the `oldest` messages whose jobs have not been seen to finish. */
export async function keysInFlight(db: Queryable, queue: string, jobs: JobName[], oldest: number): Promise<string[]> {
  const rows = await db.query<{ key: string }>(sql`
    SELECT DISTINCT key FROM (
      SELECT id FROM (${messagesWithJobs(queue, jobs)}) named
      UNION ALL (SELECT id FROM outdeck.sent WHERE queue = ${queue} AND outcome IS NULL ORDER BY batch LIMIT ${oldest})
    ) flying, LATERAL ${byId('messages', 'key', 'flying.id')} m WHERE key IS NOT NULL`);
  return rows.map(({ key }) => key);
}

/** The ids of the messages that have these jobs on the queue, by job id. */
export async function messageIdsOf(db: Queryable, queue: string, jobs: JobName[]): Promise<Map<string, string>> {
  const rows = await db.query<{ id: string; jobId: string }>(
    sql`SELECT id, event_id || '-' || delivery AS "jobId" FROM (${messagesWithJobs(queue, jobs)}) named`,
  );
  return new Map(rows.map(({ id, jobId }) => [jobId, id]));
}

/** Of these queues, the `limit` whose oldest unfinished job was added first. */
export async function queuesWithOldestJobs(db: Queryable, queues: string[], limit: number): Promise<string[]> {
  const rows = await db.query<{ name: string; at: Date }>(sql`
    SELECT name, sent_at AS at FROM unnest(${queues}::text[]) name,
      LATERAL (SELECT sent_at FROM outdeck.sent WHERE queue = name AND outcome IS NULL ORDER BY batch LIMIT 1) oldest`);
  return rows
    .sort((a, b) => Number(a.at) - Number(b.at))
    .slice(0, limit)
    .map(({ name }) => name);
}

/** The blocked messages that have nothing ahead of them but failures in consumers. */
export async function countBlockedByConsumers(db: Queryable, queue: string): Promise<Count> {
  const [{ count, seen } = { count: 0, seen: 0 }] = await db.query<{ count: number; seen: number }>(sql`
    SELECT count(*) FILTER (WHERE hold = 'blocked' AND is_freed)::int AS count, count(*)::int AS seen FROM (
      SELECT hold, bool_and(hold IN ('consumer', 'blocked')) OVER chain AND bool_or(hold = 'consumer') OVER chain AS is_freed
      FROM (SELECT key, position, hold FROM outdeck.held WHERE queue = ${queue} AND key IS NOT NULL AND hold IN ${keyHolds}
            ORDER BY key, position LIMIT ${COUNTED_ROWS}) held
      WINDOW chain AS (PARTITION BY key ORDER BY position)
    ) marked`);
  return seen < COUNTED_ROWS ? { count, exact: true } : lowerBound(count);
}
