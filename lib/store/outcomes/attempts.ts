import sql from 'sql-template-tag';
import { storableText } from '@/lib/domain/failures';
import type { FailedAttempt } from '@/lib/domain/finish';
import { parseJobId } from '@/lib/domain/jobs';
import type { Queryable } from '../database';
import { messagesWithJobs, plannerFence } from '../fragments';

/**
 * Adds failed attempts to their messages' histories, and gives the ids of the jobs that have a sent message. Several
 * workers may read one attempt, so it is left out if the same sending has a step with its number or its time.
 */
export async function recordFailedAttempts(
  db: Queryable,
  queue: string,
  byJob: ReadonlyMap<string, readonly FailedAttempt[]>,
): Promise<string[]> {
  const jobs = [...byJob.keys()].flatMap((jobId) => parseJobId(jobId) ?? []);
  const rows = [...byJob].flatMap(([job, attempts]) =>
    attempts.map(({ attempt, error, atMs, isTimeKnown }) => ({
      job,
      attempt,
      error: error && storableText(error),
      at: new Date(atMs),
      is_timed: isTimeKnown,
    })),
  );
  const found = await db.query<{ job: string }>(sql`
    WITH message AS MATERIALIZED (
      SELECT m.id, event_id::text || '-' || delivery::text AS job, sent_at FROM (${messagesWithJobs(queue, jobs)}) m, LATERAL (
        SELECT sent_at FROM outdeck.sent WHERE id = m.id
        UNION ALL SELECT sent_at FROM outdeck.held WHERE id = m.id AND sent_at IS NOT NULL ${plannerFence}
      ) place
    ), told AS (
      INSERT INTO outdeck.steps (message_id, at, kind, note, detail)
      SELECT DISTINCT ON (id, attempt, CASE WHEN attempt IS NULL THEN at END) id, greatest(at, sent_at), 'consumer-attempt-failed', error,
        jsonb_build_object('sentAt', sent_at, 'attempt', attempt, 'isTimeKnown', is_timed)
      FROM json_to_recordset(${JSON.stringify(rows)}) a(job text, attempt int, error text, at timestamptz, is_timed boolean)
      JOIN message USING (job)
      WHERE NOT EXISTS (
        SELECT FROM outdeck.steps s
        WHERE s.message_id = message.id AND s.kind IN ('consumer-attempt-failed', 'consumer-failed')
          AND (s.detail ->> 'sentAt')::timestamptz = message.sent_at
          AND coalesce(coalesce(s.detail ->> 'attempt', s.detail ->> 'attempts')::int = a.attempt, s.at = greatest(a.at, message.sent_at))
        ${plannerFence})
      ORDER BY id, attempt, CASE WHEN attempt IS NULL THEN at END, is_timed DESC, at
    )
    SELECT job FROM message`);
  return found.map(({ job }) => job);
}
