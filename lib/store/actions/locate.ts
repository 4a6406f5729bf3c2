import sql, { type Sql } from 'sql-template-tag';
import type { Place } from '@/lib/domain/states';
import type { Queryable } from '../database';
import { idArray, keyHolds } from '../fragments';
import { byId } from '../search/lookups';

/**
 * A row for each id that `ids` yields: the message and where it stands. The look-ups are lateral with a LIMIT, so
 * they stay index probes however stale the statistics are, and stop at the first table that has the message.
 */
export function located(ids: Sql): Sql {
  return sql`
    SELECT wanted.id, coalesce(spot.place, 'gone') AS place, spot.position, spot.due_at, spot.outcome,
           m.event_id, m.delivery, m.topic, m.queue, m.key, m.route_id, m.size
    FROM (${ids}) wanted (id)
    LEFT JOIN LATERAL (
      ${byId('held', 'hold::text, position, until, NULL::outdeck.outcome', 'wanted.id')}
      UNION ALL ${byId('sent', `'sent', position, NULL::timestamptz, outcome`, 'wanted.id')}
      UNION ALL ${byId('ready', `'ready', position, due_at, NULL::outdeck.outcome`, 'wanted.id')}
      LIMIT 1
    ) spot (place, position, due_at, outcome) ON true
    LEFT JOIN LATERAL ${byId('messages', '*', 'wanted.id')} m ON true`;
}

export function listed(ids: readonly string[]): Sql {
  return sql`SELECT unnest(${idArray(ids)})`;
}

export interface Located {
  id: string;
  place: Place;
  topic: string;
  queue: string;
  key: string | null;
  routeId: number | null;
}

export function locate(db: Queryable, ids: readonly string[]): Promise<Located[]> {
  return db.query(sql`SELECT id, place, topic, queue, key, route_id AS "routeId" FROM (${located(listed(ids))}) l`);
}

/** Those of the messages that have a held one with their key ahead of them, which is not among `moving`. */
export async function stillBlocked(db: Queryable, ids: string[], moving: string[]): Promise<string[]> {
  if (ids.length === 0) return [];
  const rows = await db.query<{ id: string }>(sql`
    SELECT waiting.id
    FROM (
      SELECT queue, key, array_agg(id) AS ids, array_agg(position) AS positions
      FROM (${located(listed(ids))}) l GROUP BY queue, key
    ) chain
    CROSS JOIN LATERAL (
      SELECT position FROM outdeck.held h
      WHERE h.queue = chain.queue AND h.key = chain.key AND h.hold IN ${keyHolds}
        AND h.id NOT IN (${listed(moving)})
      ORDER BY position LIMIT 1
    ) head
    CROSS JOIN unnest(chain.ids, chain.positions) waiting (id, position)
    WHERE waiting.position > head.position`);
  return rows.map((row) => row.id);
}

export function jobIdentities(db: Queryable, ids: string[]): Promise<JobIdentity[]> {
  return db.query(sql`
    SELECT id, queue, event_id AS "eventId", delivery FROM outdeck.messages WHERE id = ANY(${idArray(ids)})`);
}

interface JobIdentity {
  id: string;
  queue: string;
  eventId: string;
  delivery: string;
}
