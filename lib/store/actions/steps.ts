import sql, { type Sql } from 'sql-template-tag';
import type { StepKind } from '@/lib/domain/states';
import type { Transaction } from '../database';
import { idArray, plannerFence } from '../fragments';
import { listed } from './locate';
import type { RunRecord } from './runs';

/** Adds who did this, and why, to each message's history. A redirect does so before the move, to name the old queue. */
export function insertSteps(kind: StepKind, run: RunRecord, ids: Sql): Sql {
  const mode = kind === 'replayed' ? (run.options.mode ?? 'redeliver') : undefined;
  const shared = sql`${JSON.stringify({ run: run.id, mode, to: run.options.queue })}::jsonb`;
  const origin = sql`(SELECT jsonb_build_object('from', queue) FROM outdeck.messages WHERE id = message_id)`;
  return sql`
    INSERT INTO outdeck.steps (message_id, kind, actor, note, detail)
    SELECT message_id, ${kind}, ${run.actor}, ${run.reason}, ${kind === 'redirected' ? sql`${shared} || ${origin}` : shared}
    FROM (${ids}) given (message_id)`;
}

export async function recordSteps(tx: Transaction, kind: StepKind, run: RunRecord, ids: string[]): Promise<void> {
  if (ids.length > 0) await tx.query(insertSteps(kind, run, listed(ids)));
}

// Siblings are the messages of one event on different queues. When one is deleted or purged, the others get a note.
// Without it, a retry under new routes or a replay would take that queue for one that still lacks the event.

export function messagesOfEvent(eventId: Sql): Sql {
  return sql`(SELECT id, queue, delivery FROM outdeck.messages WHERE event_id = ${eventId} ${plannerFence})`;
}

/** For retention, which deletes sent messages. `pairs` has the `survivor` to note it on and the deleted one's `queue`. */
export function noteDeletedSiblings(pairs: Sql): Sql {
  return sql`
    INSERT INTO outdeck.steps (message_id, kind, detail)
    SELECT DISTINCT survivor, 'sibling-deleted', jsonb_build_object('queue', queue) FROM (${pairs}) pairs`;
}

const siblingsOf = (ids: string[]): Sql => sql`
  SELECT DISTINCT sibling.id, m.queue FROM outdeck.messages m, LATERAL ${messagesOfEvent(sql`m.event_id`)} sibling
  WHERE m.id = ANY(${idArray(ids)}) AND sibling.queue <> m.queue`;

export async function notePurge(
  tx: Transaction,
  kind: 'sibling-purged' | 'sibling-deleted',
  ids: string[],
): Promise<void> {
  await tx.query(sql`
    INSERT INTO outdeck.steps (message_id, kind, detail)
    SELECT id, ${kind}, jsonb_build_object('queue', queue, 'purged', true) FROM (${siblingsOf(ids)}) sibling`);
}

/** Takes back the notes of `notePurge` for messages that are restored. */
export async function withdrawPurgeNotes(tx: Transaction, ids: string[]): Promise<void> {
  await tx.query(sql`
    DELETE FROM outdeck.steps WHERE id = ANY(ARRAY(
      SELECT note.id FROM (${siblingsOf(ids)}) sibling, LATERAL (
        SELECT id FROM outdeck.steps
        WHERE message_id = sibling.id AND kind = 'sibling-purged' AND detail ->> 'queue' = sibling.queue ${plannerFence}) note))`);
}

/** Whether the event has a message on the queue, or had one that was sent or purged. */
export function hasReached(eventId: Sql, queue: Sql): Sql {
  return sql`EXISTS (
    SELECT FROM ${messagesOfEvent(eventId)} sibling
    WHERE sibling.queue = ${queue} OR EXISTS (
      SELECT FROM outdeck.steps
      WHERE message_id = sibling.id AND kind IN ('sibling-deleted', 'sibling-purged') AND detail ->> 'queue' = ${queue}
      ${plannerFence})
    ${plannerFence})`;
}
