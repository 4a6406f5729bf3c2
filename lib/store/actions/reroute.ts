import sql, { type Sql } from 'sql-template-tag';
import type { Queryable, Transaction } from '../database';
import { idArray } from '../fragments';
import { isPinned } from './conditions';
import { hasReached } from './steps';

export interface Destination {
  topic: string;
  queue: string;
  routeId: number | null;
}

export interface Move {
  id: string;
  queue: string;
  routeId: number | null;
}

/** Where the routes send each topic. With `only`, that queue instead, with its route if it has one. */
export function resolveTopics(db: Queryable, topics: string[], only: string | undefined): Promise<Destination[]> {
  const each = sql`unnest(${topics}::text[]) topic`;
  if (only === undefined)
    return db.query(sql`SELECT topic, r.queue, r.route_id AS "routeId" FROM ${each}, outdeck.resolve(topic) r`);
  return db.query(sql`
    SELECT topic, ${only}::text AS queue, r.route_id AS "routeId"
    FROM ${each} LEFT JOIN LATERAL outdeck.resolve(topic) r ON r.queue = ${only}`);
}

/** Those of the messages that routes may move. */
export async function unpinned(db: Queryable, ids: string[]): Promise<Set<string>> {
  if (ids.length === 0) return new Set();
  const rows = await db.query<{ id: string }>(
    sql`SELECT id FROM outdeck.messages l WHERE id = ANY(${idArray(ids)}) AND NOT ${isPinned}`,
  );
  return new Set(rows.map((row) => row.id));
}

/** The destinations of these messages that their event has not reached yet, each given to one message only. */
export async function freeDestinations(db: Queryable, ids: string[], destinations: Destination[]): Promise<Move[]> {
  if (ids.length === 0) return [];
  return db.query(sql`
    SELECT DISTINCT ON (m.event_id, d.queue) m.id, d.queue, d."routeId"
    FROM outdeck.messages m
    JOIN json_to_recordset(${JSON.stringify(destinations)}) d (topic text, queue text, "routeId" int) ON d.topic = m.topic
    WHERE m.id = ANY(${idArray(ids)})
      AND NOT ${hasReached(sql`m.event_id`, sql`d.queue`)}
    ORDER BY m.event_id, d.queue, m.id`);
}

/** The moves as a relation named `move`. */
export function moveRows(moves: Move[]): Sql {
  return sql`
    unnest(${idArray(moves.map(({ id }) => id))}, ${moves.map(({ queue }) => queue)}::text[],
           ${moves.map(({ routeId }) => routeId)}::int[]) move (id, queue, route_id)`;
}

/** Changes the messages' own rows. The caller moves their rows in `ready` and `held`. */
export async function moveMessages(tx: Transaction, moves: Move[]): Promise<void> {
  if (moves.length === 0) return;
  await tx.query(sql`
    UPDATE outdeck.messages m SET queue = move.queue, route_id = move.route_id
    FROM ${moveRows(moves)} WHERE m.id = move.id AND m.id = ANY(${idArray(moves.map(({ id }) => id))})`);
}

/** Moves those that are scheduled, which keep their time. */
export async function moveScheduled(tx: Transaction, moves: Move[]): Promise<string[]> {
  const rows = await tx.query<{ id: string }>(sql`
    UPDATE outdeck.held h SET queue = move.queue
    FROM ${moveRows(moves)} WHERE h.id = move.id AND h.hold = 'scheduled' RETURNING h.id`);
  return rows.map((row) => row.id);
}
