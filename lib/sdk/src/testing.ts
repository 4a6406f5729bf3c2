import { randomUUID } from 'node:crypto';
import { type Adapter, type Client, run } from './clients.js';
import type { EventRow } from './event.js';
import type { JobLike } from './job.js';
import { type SqlValue, sql } from './statement.js';
import type { Topic } from './topic.js';

/** An event as its consumer will see it. */
export interface EmittedEvent {
  id: string;
  topic: string;
  payload: unknown;
  key: string | null;
  tenant: string | null;
  headers: Record<string, string>;
  sendAt: Date | null;
}

type StoredRow = Omit<EventRow, 'idempotency_key'> & { id: string };

function toEvent({ id, topic, payload, key, tenant, headers, send_at }: StoredRow): EmittedEvent {
  const sendAt = send_at ? new Date(send_at) : null;
  return { id, topic, payload: JSON.parse(payload), key, tenant, headers: JSON.parse(headers ?? '{}'), sendAt };
}

/** The events in a real outbox, oldest first and each once, however many queues it goes to. Needs no Redis. */
export async function emittedEvents(
  db: Client,
  { topic, key }: { topic?: Topic | string; key?: string | number | bigint } = {},
): Promise<EmittedEvent[]> {
  const name = typeof topic === 'object' ? topic.name : topic;
  const rows = await run<StoredRow>(
    db,
    sql`
      SELECT event_id::text AS id, topic, payload, key, tenant, headers::text, to_json(until) #>> '{}' AS send_at
      FROM (
        SELECT DISTINCT ON (m.event_id) m.*, h.until
        FROM outdeck.messages m LEFT JOIN outdeck.held h ON h.id = m.id AND h.hold = 'scheduled'
        WHERE ${name ?? ''}::text IN ('', m.topic)
          AND ${String(key ?? '')}::text IN ('', m.key)
        ORDER BY m.event_id, m.id
      ) event
      ORDER BY event.id`,
  );
  return rows.map(toEvent);
}

/** Undoes the two forms of `emit`'s values: a JSON array or one event's seven arguments, and then a transaction. */
function rowsIn(values: SqlValue[]): EventRow[] {
  if (values.length === 2) return JSON.parse(values[0] as string);
  const [topic, payload, key, tenant, headers, send_at, idempotency_key] = values;
  return [{ topic, payload, key, tenant, headers, send_at, idempotency_key } as EventRow];
}

/** Stands in for a transaction in a test without a database. `events` lists what was emitted into it. */
export function recordingTransaction(): Adapter & { readonly events: EmittedEvent[] } {
  const events: EmittedEvent[] = [];
  const firstIds = new Map<string, string>();

  function record(row: EventRow): { id: string } {
    const identity = JSON.stringify([row.topic, row.tenant || null, row.idempotency_key]);
    const first = firstIds.get(identity);
    if (first) return { id: first };
    const id = randomUUID();
    if (row.idempotency_key) firstIds.set(identity, id);
    events.push(toEvent({ ...row, id }));
    return { id };
  }

  // The statement without values asks for the transaction's id.
  const answer: Adapter['run'] = async ({ values }) => (values.length > 0 ? rowsIn(values).map(record) : [{ id: '1' }]);
  return { events, inTransaction: true, run: answer };
}

/** The job that would deliver an event, for calling a processor directly. */
export function jobFor<Job = JobLike>(
  { id, topic, payload, key, tenant, headers }: EmittedEvent,
  { queue = topic, reprocess }: { queue?: string; reprocess?: string } = {},
): Job {
  const opts = { outdeck: { key, tenant, headers, reprocess } };
  return { id: `${id}-1`, name: topic, queueName: queue, data: payload, opts } as Job;
}
