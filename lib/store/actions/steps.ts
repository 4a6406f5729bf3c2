import sql, { type Sql } from 'sql-template-tag';
import type { StepKind } from '@/lib/domain/states';
import type { Queryable, Transaction } from '../database';
import { listed } from './locate';
import type { RunRecord } from './runs';

/** Adds who did this, and why, to each message's story. A redirect does so before the move, to name the old queue. */
export function insertSteps(kind: StepKind, run: RunRecord, ids: Sql): Sql {
  const mode = kind === 'replayed' ? (run.options.mode ?? 'redeliver') : undefined;
  const shared = sql`${JSON.stringify({ run: run.id, mode, to: run.options.queue })}::jsonb`;
  const origin = sql`(SELECT jsonb_build_object('from', queue) FROM outdeck.messages WHERE id = message_id)`;
  return sql`
    INSERT INTO outdeck.steps (message_id, kind, actor, note, detail)
    SELECT message_id, ${kind}, ${run.actor}, ${run.reason}, ${kind === 'redirected' ? sql`${shared} || ${origin}` : shared}
    FROM (${ids}) told (message_id)`;
}

export async function recordSteps(tx: Transaction, kind: StepKind, run: RunRecord, ids: string[]): Promise<void> {
  if (ids.length > 0) await tx.query(insertSteps(kind, run, listed(ids)));
}

/** Those of the messages whose queue a redirect or a replay named. */
export async function placedByHand(db: Queryable, ids: string[]): Promise<string[]> {
  if (ids.length === 0) return [];
  const rows = await db.query<{ id: string }>(sql`
    SELECT id FROM (${listed(ids)}) wanted (id)
    WHERE EXISTS (SELECT FROM outdeck.steps WHERE message_id = wanted.id AND detail ? 'to' OFFSET 0)`);
  return rows.map((row) => row.id);
}

/**
 * Notes on each undelivered sibling that a sent message of its event is being deleted. Without the note, a retry under
 * new routes would take that queue for one that the event has not reached. `pairs` has `survivor` and `queue`.
 */
export function noteDeletedSiblings(pairs: Sql): Sql {
  return sql`
    INSERT INTO outdeck.steps (message_id, kind, detail)
    SELECT DISTINCT survivor, 'sibling-deleted', jsonb_build_object('queue', queue) FROM (${pairs}) pairs`;
}

/** The messages of an event, by its index whatever the statistics say. */
export function messagesOfEvent(eventId: Sql): Sql {
  return sql`(SELECT id, queue FROM outdeck.messages WHERE event_id = ${eventId} OFFSET 0)`;
}

/** Whether the event has a message on the queue, or had one that was sent. */
export function hasReached(eventId: Sql, queue: Sql): Sql {
  return sql`EXISTS (
    SELECT FROM ${messagesOfEvent(eventId)} sibling
    WHERE sibling.queue = ${queue} OR EXISTS (
      SELECT FROM outdeck.steps
      WHERE message_id = sibling.id AND kind = 'sibling-deleted' AND detail ->> 'queue' = ${queue} OFFSET 0)
    OFFSET 0)`;
}
