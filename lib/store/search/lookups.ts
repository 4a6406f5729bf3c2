import sql, { raw, type Sql } from 'sql-template-tag';
import { waitingSince } from '../clock';
import { idArray } from '../fragments';

/** One row by id. The range and the order rule out the indexes that have id as a later column. */
export function byId(table: 'messages' | 'ready' | 'held' | 'sent' | 'running', columns: string, id: string): Sql {
  return raw(`(SELECT ${columns} FROM outdeck.${table} WHERE id >= ${id} AND id <= ${id} ORDER BY id LIMIT 1)`);
}

/** The messages with these ids as `m`, in the order given. `c.nth` is each one's place in it. */
export function messagesWithIds(ids: readonly (bigint | string)[]): Sql {
  return sql`unnest(${idArray(ids)}) WITH ORDINALITY c (id, nth)
    CROSS JOIN LATERAL ${byId('messages', '*', 'c.id')} m`;
}

const sentColumns = `'sent' AS place, sent_at AS since, NULL::timestamptz AS due_at, 0 AS attempts, outcome,
  NULL::text AS error, NULL::text COLLATE "C" AS error_group`;
const readyColumns = `'ready', due_at, due_at, attempts::int, NULL::outdeck.outcome, NULL::text, NULL::text`;
const heldColumns = `hold::text, since,
  CASE WHEN hold IN ('scheduled', 'retrying') THEN until WHEN hold = 'queued' THEN since END, attempts::int,
  NULL::outdeck.outcome, error, error_group`;

/** Joins the row that says where `m` is as `p`, and its queue's controls as `q`. */
export const placeJoin = sql`
  CROSS JOIN LATERAL (
    ${byId('sent', sentColumns, 'm.id')} UNION ALL ${byId('ready', readyColumns, 'm.id')}
    UNION ALL ${byId('held', heldColumns, 'm.id')} LIMIT 1
  ) p
  LEFT JOIN LATERAL (SELECT * FROM outdeck.queues WHERE p.due_at IS NOT NULL AND name = m.queue LIMIT 1) q ON true`;

/** Whether the message is overdue. Needs `placeJoin`. */
export function isOverdue(overdueBefore: Date | Sql): Sql {
  return sql`coalesce(p.place <> 'queued' AND ${waitingSince(sql`p.due_at`)} < ${overdueBefore}, false)`;
}

/** Null unless the message is sent. Needs `placeJoin`. */
export const progressOf = sql`CASE WHEN p.place <> 'sent' THEN NULL WHEN p.outcome IS NOT NULL THEN 'done'
  ELSE coalesce(${byId('running', `'running'::text`, 'm.id')}, 'waiting') END`;
