import sql, { type Sql } from 'sql-template-tag';
import { errorGroup } from '@/lib/domain/failures';
import type { Transaction } from '../database';
import { idArray, keyHolds } from '../fragments';
import { makeReady, nextPosition, releaseKeys } from '../relay/moves';
import type { Located } from './locate';
import { type Move, moveRows } from './reroute';

async function moveToReady(tx: Transaction, messages: Located[], newQueues: string, atEnd: boolean): Promise<string[]> {
  const ids = messages.map(({ id }) => id);
  if (ids.length === 0) return [];
  const readyIds = messages.filter(({ place }) => place === 'ready').map(({ id }) => id);
  const count = await makeReady(
    tx,
    sql`SELECT id, coalesce(${newQueues}::jsonb ->> id::text, queue) AS queue, position, 0 AS attempts, now() AS due_at
        FROM (TABLE was_held UNION ALL TABLE was_ready) taken`,
    {
      atEnd,
      prelude: sql`
        was_held AS (DELETE FROM outdeck.held WHERE id = ANY(${idArray(ids)}) RETURNING id, queue, position),
        was_ready AS (DELETE FROM outdeck.ready WHERE id = ANY(${idArray(readyIds)}) RETURNING id, queue, position)`,
    },
  );
  if (count === ids.length) return ids;
  // Retention takes no lane, so it may just have removed some.
  const ready = await tx.query<{ id: string }>(sql`SELECT id FROM outdeck.ready WHERE id = ANY(${idArray(ids)})`);
  return ready.map(({ id }) => id);
}

/**
 * Makes messages due with fresh attempts, on the queues that `moves` names or else their own, and gives their ids.
 * Scheduled and discarded ones join the end of their key's order, and the others keep their position.
 */
export async function requeue(tx: Transaction, messages: Located[], moves: Move[]): Promise<string[]> {
  const newQueues = JSON.stringify(Object.fromEntries(moves.map(({ id, queue }) => [id, queue])));
  const joinsAtEnd = ({ place }: Located): boolean => place === 'scheduled' || place === 'discarded';
  const inOldOrder = messages.filter((message) => !joinsAtEnd(message));
  return [
    ...(await moveToReady(tx, inOldOrder, newQueues, false)),
    ...(await moveToReady(tx, messages.filter(joinsAtEnd), newQueues, true)),
  ];
}

/** Copies due messages to further queues, each at its original's position, and gives the new ids. */
export async function fanOut(tx: Transaction, copies: Move[]): Promise<string[]> {
  if (copies.length === 0) return [];
  const added = await tx.query<{ id: string; queue: string; position: string }>(sql`
    WITH copy AS MATERIALIZED (
      SELECT ${nextPosition} AS id, clock_timestamp() AS created_at, original, queue, route_id, position
      FROM (SELECT move.id AS original, move.queue, move.route_id, r.position
            FROM ${moveRows(copies)} JOIN outdeck.ready r ON r.id = move.id ORDER BY r.position) ordered
    ), stored AS (
      INSERT INTO outdeck.messages
        (id, created_at, event_id, delivery, size, route_id, topic, queue, key, tenant, replay_of, job, headers, payload,
         caused_by, root_event_id, caused_in)
      SELECT copy.id, copy.created_at, event_id, delivery, size, copy.route_id, topic, copy.queue, key, tenant,
             replay_of, job, headers, payload, caused_by, root_event_id, caused_in
      FROM copy JOIN outdeck.messages m ON m.id = copy.original
    )
    SELECT id, queue, position FROM copy`);
  await makeReady(
    tx,
    sql`SELECT *, 0 AS attempts, now() AS due_at
        FROM json_to_recordset(${JSON.stringify(added)}) copy (id bigint, queue text, position numeric)`,
  );
  return added.map(({ id }) => id);
}

/** A key is held on each of its queues separately. */
export interface HeldKey {
  queue: string;
  key: string | null;
}

/** The first held message of each key, where it is blocked though nothing is ahead of it any more. */
function blockedByNothing(keys: HeldKey[]): Sql {
  return sql`
    SELECT head.id, given.queue, given.key
    FROM (
      SELECT DISTINCT * FROM unnest(${keys.map(({ queue }) => queue)}::text[], ${keys.map(({ key }) => key)}::text[])
    ) given (queue, key), LATERAL (
      SELECT id, hold FROM outdeck.held h WHERE h.queue = given.queue AND h.key = given.key AND hold IN ${keyHolds}
      ORDER BY position LIMIT 1) head
    WHERE head.hold = 'blocked'`;
}

/** Releases what is blocked with these keys and has nothing failed ahead. Gives its count. */
export async function releaseKeysOn(tx: Transaction, keys: HeldKey[]): Promise<number> {
  if (keys.length === 0) return 0;
  const lanes = await tx.query<{ queue: string; keys: string[] }>(
    sql`SELECT queue, array_agg(key) AS keys FROM (${blockedByNothing(keys)}) head GROUP BY queue`,
  );
  let released = 0;
  for (const lane of lanes) released += await releaseKeys(tx, lane.queue, lane.keys);
  return released;
}

const LEFT_HELD = 'A run took the message ahead of this one and left this one held. Retry it or purge it.';

/**
 * Keeps these keys held where a run has taken away what blocked them: the first message left becomes `failed`. It then
 * shows as needing a person, and nothing releases the rest by accident. Gives the number of such keys.
 */
export async function keepKeysHeld(tx: Transaction, keys: HeldKey[]): Promise<number> {
  if (keys.length === 0) return 0;
  const held = await tx.query(sql`
    UPDATE outdeck.held SET hold = 'failed', error = ${LEFT_HELD}, error_group = ${errorGroup(LEFT_HELD)}
    WHERE id = ANY(ARRAY(SELECT id FROM (${blockedByNothing(keys)}) head)) RETURNING id`);
  return held.length;
}

/** Gives messages whose jobs have failed a new job id. With `once`, the new job gets a single attempt. */
export async function renewDeliveries(tx: Transaction, ids: string[], { once }: { once: boolean }): Promise<void> {
  if (ids.length === 0) return;
  const options = sql`jsonb_build_object('options', coalesce(job -> 'options', '{}') || '{"attempts": 1}')`;
  await tx.query(sql`
    UPDATE outdeck.messages
    SET delivery = nextval('outdeck.deliveries'), job = ${once ? sql`coalesce(job, '{}') || ${options}` : usualJob}
    WHERE id = ANY(${idArray(ids)})`);
}

/** A message's `job` without the single attempt that a retry gave it. */
export const usualJob = sql`
  CASE WHEN delivery > 1 AND job @> '{"options": {"attempts": 1}}' THEN job #- '{options,attempts}' ELSE job END`;
