import { randomUUID } from 'node:crypto';
import type { CancelResult } from './cancel.js';
import { type Adapter, type Client, run } from './clients.js';
import type { EmitResult } from './emit.js';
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

/** The events in a real outbox, oldest first and each once, however many queues it goes to. Cancelled ones are left out. */
export async function emittedEvents(
  db: Client,
  { topic, key }: { topic?: Topic | string; key?: string | number | bigint } = {},
): Promise<EmittedEvent[]> {
  const name = typeof topic === 'object' ? topic.name : topic;
  const rows = await run<StoredRow & { due: string | null }>(
    db,
    sql`
      SELECT event_id::text AS id, topic, payload, key, tenant, headers::text, to_json(until) #>> '{}' AS due
      FROM (
        SELECT DISTINCT ON (m.event_id) m.*, h.until
        FROM outdeck.messages m LEFT JOIN outdeck.held h ON h.id = m.id AND h.hold IN ('scheduled', 'discarded')
        WHERE h.is_cancelled IS NULL AND ${name ?? ''}::text IN ('', m.topic)
          AND ${String(key ?? '')}::text IN ('', m.key)
        ORDER BY m.event_id, m.id
      ) event
      ORDER BY event.id`,
  );
  // Some libraries rename a column whose name has two words.
  return rows.map((row) => toEvent({ ...row, send_at: row.due }));
}

/** Undoes the forms of `emit`'s values: a JSON array or one event's arguments. */
function rowsIn(values: SqlValue[]): EventRow[] {
  if (values.length === 1) return JSON.parse(values[0] as string);
  const [topic, payload, key, tenant, headers, send_at, idempotency_key, job, caused_by, replace] = values;
  return [{ topic, payload, key, tenant, headers, send_at, idempotency_key, job, caused_by, replace } as EventRow];
}

/**
 * Stands in for a transaction in a test without a database. `events` lists what was emitted into it, and has not been
 * cancelled or replaced.
 */
export function recordingTransaction(): Adapter & { readonly events: EmittedEvent[] } {
  const events: EmittedEvent[] = [];
  const idsByKey = new Map<string, string>();
  const cancelled = new Set<string>();
  const identityOf = (topic?: SqlValue, key?: SqlValue, tenant?: SqlValue): string =>
    JSON.stringify([topic, key, tenant || null]);

  function holderOf(identity: string): string | undefined {
    const id = idsByKey.get(identity);
    return id && !cancelled.has(id) ? id : undefined;
  }

  function cancel(id: string | undefined): CancelResult {
    const event = events.find((recorded) => recorded.id === id);
    if (!event) return id && cancelled.has(id) ? 'cancelled' : 'not-found';
    if (Number(event.sendAt) <= Date.now()) return 'too-late';
    events.splice(events.indexOf(event), 1);
    cancelled.add(event.id);
    return 'cancelled';
  }

  function record(row: EventRow): EmitResult {
    const identity = identityOf(row.topic, row.idempotency_key, row.tenant);
    const earlier = holderOf(identity);
    if (earlier && !row.replace) return { id: earlier, status: 'repeat' };
    const id = randomUUID();
    if (row.idempotency_key) idsByKey.set(identity, id);
    events.push(toEvent({ ...row, id }));
    return { id, status: earlier && cancel(earlier) === 'cancelled' ? 'replaced' : 'added' };
  }

  const answer: Adapter['run'] = async ({ text, values }) => {
    if (text.includes('outdeck.cancel_event(')) return [{ result: cancel(values[0]?.toLowerCase()) }];
    if (text.includes('outdeck.cancel(')) return [{ result: cancel(holderOf(identityOf(...values))) }];
    if (text.includes('set_config(')) return [{ id: '1', count: '1' }];
    // A statement that is tied to a mark of the transaction ends with that mark's two values.
    return rowsIn(text.includes('outdeck.marks') ? values.slice(0, -2) : values).map(record);
  };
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
