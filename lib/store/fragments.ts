import sql, { raw, type Sql } from 'sql-template-tag';
import { placesThatHoldKeys } from '@/lib/domain/states';

export const MAX_ID = 2n ** 63n - 1n;

/** Numbers as one array parameter. They are digits, so they can skip the quoting that pg gives each element. */
export function numberArray(numbers: readonly (bigint | string)[]): string {
  return `{${numbers.join()}}`;
}

export function idArray(ids: readonly (bigint | string)[]): Sql {
  return sql`${numberArray(ids)}::bigint[]`;
}

/** For `hold IN …`. Spelled out, not a parameter, because the planner must match it with a partial index. */
export const keyHolds = raw(`('${placesThatHoldKeys.join("', '")}')`);

export interface JobName {
  eventId: string;
  delivery: string;
}

/** The `id, event_id, delivery, key` of the messages that have these jobs on the queue. */
export function messagesWithJobs(queue: string, jobs: readonly JobName[]): Sql {
  return sql`
    SELECT m.id, m.event_id, m.delivery, m.key
    FROM unnest(${jobs.map((job) => job.eventId)}::uuid[], ${jobs.map((job) => job.delivery)}::bigint[]) j(event_id, delivery),
      LATERAL (SELECT id, event_id, delivery, queue, key FROM outdeck.messages WHERE event_id = j.event_id ${plannerFence}) m
    WHERE m.delivery = j.delivery AND m.queue = ${queue}`;
}

/**
 * Ends a subquery that Postgres must run as written. Without it the planner may merge the subquery into the outer
 * query and then choose a scan of a whole table where the subquery would have used an index for a few rows.
 */
export const plannerFence = sql`OFFSET 0`;
