import sql, { join, type Sql } from 'sql-template-tag';
import type { SkipCode } from '@/lib/domain/run-wording';
import type { Place } from '@/lib/domain/states';
import type { Queryable, Transaction } from '../database';
import { idArray, keyHolds, numberArray } from '../fragments';
import { byId } from '../search/lookups';

/**
 * A row for each id that `ids` yields: the message and its place. The look-ups are lateral with a LIMIT, so they stay
 * index probes however stale the statistics are, and stop at the first table that has the message.
 *
 * `version` is the last step that a person took on the message. It changes with each retry, edit, redirect or restore.
 * `key` is null for a consumer's failure that does not hold its key.
 */
export function located(ids: Sql): Sql {
  return sql`
    SELECT wanted.id, coalesce(spot.place, 'gone') AS place, spot.position, spot.due_at, spot.outcome,
           m.event_id, m.delivery, m.topic, m.queue, m.route_id, m.size,
           CASE WHEN spot.place = 'consumer' THEN spot.key ELSE m.key END AS key,
           (SELECT coalesce(max(id + 0), 0) FROM outdeck.steps WHERE message_id = wanted.id AND actor IS NOT NULL) AS version
    FROM (${ids}) wanted (id)
    LEFT JOIN LATERAL (
      ${byId('held', 'hold::text, position, until, NULL::outdeck.outcome, key', 'wanted.id')}
      UNION ALL ${byId('sent', `'sent', position, NULL::timestamptz, outcome, NULL`, 'wanted.id')}
      UNION ALL ${byId('ready', `'ready', position, due_at, NULL::outdeck.outcome, NULL`, 'wanted.id')}
      LIMIT 1
    ) spot (place, position, due_at, outcome, key) ON true
    LEFT JOIN LATERAL ${byId('messages', '*', 'wanted.id')} m ON true`;
}

export function listed(ids: readonly string[]): Sql {
  return sql`SELECT unnest(${idArray(ids)})`;
}

/** Leaves a message alone if `when` holds for its row `l` of `located`. The first rule that holds gives the reason. */
export type SkipRule = readonly [when: Sql, reason: SkipCode];

export function skipReason(rules: readonly SkipRule[]): Sql {
  const cases = rules.map(([when, reason]) => sql`WHEN ${when} THEN ${reason}`);
  return sql`CASE ${join([sql`WHEN l.place = 'gone' THEN 'gone'`, ...cases], ' ')} END`;
}

export interface Located {
  id: string;
  place: Place;
  position: string | null;
  version: string;
  topic: string;
  queue: string;
  key: string | null;
  routeId: number | null;
  jobId: string;
  /** Whether it is sent and its job has not been seen to finish. */
  unsettled: boolean;
  skip: SkipCode | null;
}

export async function locate(tx: Transaction, ids: readonly string[], rules: readonly SkipRule[]): Promise<Located[]> {
  // The rules make the statement look costly to Postgres, and compiling it would take longer than running it.
  await tx.script('SET LOCAL jit = off');
  return tx.query(sql`
    SELECT id, place, position, version, topic, queue, key, route_id AS "routeId", event_id::text || '-' || delivery::text AS "jobId",
           place = 'sent' AND outcome IS NULL AS unsettled, ${skipReason(rules)} AS skip
    FROM (${located(listed(ids))}) l`);
}

/**
 * A cancel takes no lane. So an action locks the messages that one could change, before it looks at them. This gives
 * those that another transaction has locked, which the action must leave: it would keep the lane while it waited.
 */
export async function lockCancellable(tx: Transaction, ids: readonly string[]): Promise<Set<string>> {
  if (ids.length === 0) return new Set();
  const cancellable = sql`SELECT id FROM outdeck.held WHERE id = ANY (${idArray(ids)}) AND hold::text IN ('scheduled', 'discarded')`;
  const rows = await tx.query<{ id: string }>(
    sql`${cancellable} AND id NOT IN (${cancellable} FOR UPDATE SKIP LOCKED)`,
  );
  return new Set(rows.map((row) => row.id));
}

/** Those of the messages that are behind a held one with their key, not counting those in `moving`. */
export async function stillBlocked(db: Queryable, messages: Located[], moving: string[]): Promise<Set<string>> {
  if (messages.length === 0) return new Set();
  const rows = await db.query<{ id: string }>(sql`
    WITH given (id, position, queue, key) AS (
      SELECT * FROM unnest(${idArray(messages.map(({ id }) => id))}, ${numberArray(messages.map(({ position }) => position ?? 'NULL'))}::numeric[],
                           ${messages.map(({ queue }) => queue)}::text[], ${messages.map(({ key }) => key)}::text[])
    ), head AS (
      SELECT NULL::bigint AS id, ahead.position, queue, key
      FROM (SELECT queue, key, max(position) AS last FROM given GROUP BY queue, key) chain, LATERAL (
        SELECT position FROM outdeck.held h
        WHERE h.queue = chain.queue AND h.key = chain.key AND h.hold IN ${keyHolds} AND h.position < chain.last
          AND h.id NOT IN (${listed(moving)})
        ORDER BY position LIMIT 1
      ) ahead
    )
    SELECT id FROM (
      SELECT id, position > min(position) FILTER (WHERE id IS NULL) OVER (PARTITION BY queue, key) AS is_behind
      FROM (TABLE head UNION ALL SELECT * FROM given WHERE EXISTS (TABLE head)) together
    ) compared WHERE is_behind`);
  return new Set(rows.map((row) => row.id));
}

interface JobIdentity {
  id: string;
  queue: string;
  eventId: string;
  delivery: string;
}

export function jobIdentities(db: Queryable, ids: string[]): Promise<JobIdentity[]> {
  return db.query(sql`
    SELECT id, queue, event_id AS "eventId", delivery FROM outdeck.messages WHERE id = ANY(${idArray(ids)}) ORDER BY id`);
}
