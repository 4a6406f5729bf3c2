import sql, { type Sql } from 'sql-template-tag';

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
