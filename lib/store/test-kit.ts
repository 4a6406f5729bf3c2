import sql, { join, raw, type Sql } from 'sql-template-tag';
import type { StoredPlace } from '@/lib/domain/states';
import type { Queryable, Transaction } from './database';
import { idArray } from './fragments';

// These queries serve the small outboxes of an application's tests, and may read whole tables.

export type MessageFilter = { [Column in 'id' | 'topic' | 'queue' | 'key' | 'tenant']?: string | undefined };

export interface TestMessage {
  messageId: string;
  delivery: string;
  id: string;
  topic: string;
  queue: string;
  key: string | null;
  tenant: string | null;
  payload: string;
  headers: Record<string, string> | null;
  place: StoredPlace;
  sendAt: Date | null;
  outcome: 'completed' | 'gone' | null;
  isCancelled: boolean | null;
  error: string | null;
}

function matching({ id, ...columns }: MessageFilter): Sql {
  const conditions = Object.entries({ event_id: id?.toLowerCase(), ...columns })
    .filter(([, value]) => value !== undefined)
    .map(([column, value]) => sql`m.${raw(column)}::text = ${value}`);
  return join([sql`true`, ...conditions], ' AND ');
}

/** Oldest first. With `newest`, only that many of the last ones. */
export async function readTestMessages(db: Queryable, filter: MessageFilter, newest?: number): Promise<TestMessage[]> {
  const messages = await db.query<TestMessage>(sql`
    SELECT m.id::text AS "messageId", m.delivery::text, m.event_id AS id, m.topic, m.queue, m.key, m.tenant, m.payload,
           m.headers, coalesce(h.hold::text, CASE WHEN s.id IS NULL THEN 'ready' ELSE 'sent' END) AS place,
           CASE WHEN h.hold = 'scheduled' THEN h.until END AS "sendAt", s.outcome, h.is_cancelled AS "isCancelled", h.error
    FROM outdeck.messages m LEFT JOIN outdeck.held h USING (id) LEFT JOIN outdeck.sent s USING (id)
    WHERE ${matching(filter)} ORDER BY m.id DESC LIMIT ${newest ?? null}`);
  return messages.reverse();
}

/** The queues with a job that has not finished, or with a message that may be sent within `withinMs`. */
export async function queuesAtWork(db: Queryable, withinMs: number): Promise<string[]> {
  const rows = await db.query<{ queue: string }>(sql`
    SELECT queue FROM outdeck.ready
    UNION SELECT queue FROM outdeck.sent WHERE outcome IS NULL
    UNION SELECT queue FROM outdeck.held WHERE hold = 'queued' OR until <= now() + ${withinMs} * interval '1 ms'`);
  return rows.map(({ queue }) => queue);
}

/** Moves the times of scheduled messages to just before now, a microsecond apart, so they keep their order. */
export async function bringForward(tx: Transaction, ids: readonly string[]): Promise<void> {
  // A test that awaits this inside its own open cancel would otherwise wait for ever.
  await tx.script(`SET LOCAL lock_timeout = '1s'`);
  await tx.query(sql`
    UPDATE outdeck.held h SET until = now() - later.count * interval '1 microsecond'
    FROM (
      SELECT id, dense_rank() OVER (ORDER BY until DESC) - 1 AS count FROM outdeck.held WHERE id = ANY (${idArray(ids)})
    ) later
    WHERE h.id = later.id AND h.hold = 'scheduled' AND h.until > now()`);
}
