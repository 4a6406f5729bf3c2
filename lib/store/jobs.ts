import sql, { type Sql } from 'sql-template-tag';

export interface JobName {
  eventId: string;
  delivery: string;
}

/** The `id, event_id, delivery` of the messages that have these jobs on the queue. */
export function messagesWithJobs(queue: string, jobs: readonly JobName[]): Sql {
  return sql`
    SELECT m.id, m.event_id, m.delivery
    FROM unnest(${jobs.map((job) => job.eventId)}::uuid[], ${jobs.map((job) => job.delivery)}::bigint[]) j(event_id, delivery),
      LATERAL (SELECT id, event_id, delivery, queue FROM outdeck.messages WHERE event_id = j.event_id OFFSET 0) m
    WHERE m.delivery = j.delivery AND m.queue = ${queue}`;
}
