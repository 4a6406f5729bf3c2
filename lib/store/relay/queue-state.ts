import sql from 'sql-template-tag';
import { storableText } from '@/lib/domain/failures';
import type { Queryable } from '../database';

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
