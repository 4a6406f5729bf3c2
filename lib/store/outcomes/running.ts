import sql from 'sql-template-tag';
import { parseJobId } from '@/lib/domain/jobs';
import type { Queryable } from '../database';
import { messagesWithJobs, plannerFence } from '../fragments';

/** The rows of `running` whose messages are unsettled. */
export const runningNow = sql`(
  SELECT r.* FROM (SELECT * FROM outdeck.running ORDER BY id) r,
    LATERAL (SELECT outcome FROM outdeck.sent WHERE id = r.id ${plannerFence}) s WHERE s.outcome IS NULL)`;

/** Replaces what is known of a queue's running jobs. */
export async function recordRunning(
  db: Queryable,
  queue: string,
  running: readonly { jobId: string; startedMs: number }[],
): Promise<void> {
  const jobs = running.flatMap(({ jobId }) => parseJobId(jobId) ?? []);
  const starts = JSON.stringify(Object.fromEntries(running.map(({ jobId, startedMs }) => [jobId, startedMs])));
  await db.query(sql`
    WITH seen AS (
      SELECT id, to_timestamp((${starts}::jsonb ->> (event_id::text || '-' || delivery::text))::float8 / 1000) AS started_at
      FROM (${messagesWithJobs(queue, jobs)}) m
    ), stopped AS (
      DELETE FROM outdeck.running WHERE queue = ${queue} AND id NOT IN (SELECT id FROM seen)
    )
    INSERT INTO outdeck.running AS known (id, started_at, queue) SELECT id, started_at, ${queue} FROM seen ORDER BY id
    ON CONFLICT (id) DO UPDATE SET started_at = excluded.started_at, queue = excluded.queue 
    WHERE known.started_at <> excluded.started_at`);
}
