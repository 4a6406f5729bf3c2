import sql, { type Sql } from 'sql-template-tag';
import { parseJobId } from '@/lib/domain/jobs';
import type { HeldKey } from '../actions/requeue';
import { messagesOfEvent } from '../actions/steps';
import type { Queryable, Transaction } from '../database';
import { idArray, keyHolds, plannerFence } from '../fragments';
import { type Lane, laneColumns } from '../relay/lanes';

const eventsOf = (ids: readonly string[]): Sql => sql`
  SELECT DISTINCT m.event_id FROM unnest(${idArray(ids)}) given (id),
    LATERAL (SELECT event_id FROM outdeck.messages WHERE id = given.id ${plannerFence}) m`;

const isInErasure = (eventId: Sql, whose: Sql): Sql => sql`EXISTS (
  SELECT FROM outdeck.erased_events e
  WHERE e.event_id = ${eventId} AND (SELECT ${whose} FROM outdeck.runs WHERE id = e.run_id) ${plannerFence})`;

export const isBeingErased = (eventId: Sql): Sql => isInErasure(eventId, sql`status IN ('running', 'paused')`);

/**
 * True for as long as the erasure's run is kept. So the next erasure removes what a cancelled one left, and the jobs
 * that an old snapshot of Redis has brought back.
 */
export const isErased = (eventId: Sql): Sql => isInErasure(eventId, sql`status <> 'preview'`);

/** Adds these messages' events to an erasure, and gives all the messages of those that it did not have yet. */
export async function selectEvents(tx: Transaction, runId: string, ids: readonly string[]): Promise<string[]> {
  const rows = await tx.query<{ id: string }>(sql`
    WITH added AS (
      INSERT INTO outdeck.erased_events SELECT event_id, ${runId} FROM (${eventsOf(ids)}) events
      ON CONFLICT DO NOTHING RETURNING event_id)
    SELECT sibling.id FROM added, LATERAL ${messagesOfEvent(sql`added.event_id`)} sibling`);
  return rows.map(({ id }) => id);
}

/** A replay takes no lane, so it could copy a message that is being erased. This waits for its step, and holds up the next. */
export async function pauseReplays(tx: Transaction): Promise<void> {
  await tx.query(sql`
    SELECT FROM outdeck.runs WHERE status IN ('preview', 'running') AND action = 'replay' ORDER BY id FOR SHARE`);
}

interface ErasableMessage {
  id: string;
  jobId: string;
  queue: string;
  key: string | null;
}

/** All the messages that these messages' events have now, newest first. */
export function messagesOfSameEvents(db: Queryable, ids: readonly string[]): Promise<ErasableMessage[]> {
  return db.query(sql`
    SELECT m.* FROM (${eventsOf(ids)}) events, LATERAL (
      SELECT id, event_id || '-' || delivery AS "jobId", queue, key FROM outdeck.messages
      WHERE event_id = events.event_id ${plannerFence}) m
    ORDER BY id DESC`);
}

const EVENTS_AT_ONCE = 5_000;

/** The messages that some of an erasure's events still have, and the last of those events if more may follow. */
export async function remainingMessages(
  db: Queryable,
  runId: string,
  after = '00000000-0000-0000-0000-000000000000',
): Promise<{ ids: string[]; next: string | null }> {
  const events = await db.query<{ eventId: string; ids: string[] }>(sql`
    SELECT event_id AS "eventId", ARRAY(SELECT m.id::text FROM ${messagesOfEvent(sql`e.event_id`)} m) AS ids
    FROM (SELECT event_id FROM outdeck.erased_events WHERE run_id = ${runId} AND event_id > ${after}::uuid
          ORDER BY event_id LIMIT ${EVENTS_AT_ONCE}) e
    ORDER BY event_id`);
  return { ids: events.flatMap(({ ids }) => ids), next: events[EVENTS_AT_ONCE - 1]?.eventId ?? null };
}

export async function deleteSteps(tx: Transaction, ids: readonly string[]): Promise<void> {
  await tx.query(sql`DELETE FROM outdeck.steps WHERE message_id = ANY (${idArray(ids)})`);
}

/**
 * Deletes messages in any place. The caller holds their lanes. Gives the keys that they held, without those that
 * another message of the erasure still holds: releasing them now would send that message.
 */
export async function deleteMessages(tx: Transaction, ids: readonly string[]): Promise<HeldKey[]> {
  const given = sql`id = ANY (${idArray(ids)})`;
  // An open cancel may keep these locked for long, and the lanes' other keys must not wait with it.
  await tx.query(
    sql`SELECT FROM outdeck.held WHERE ${given} AND hold::text IN ('scheduled', 'discarded') FOR UPDATE NOWAIT`,
  );
  // The sweep moves rows between `sent` and `held` without the lane. Each statement sees what the one before waited for.
  await tx.query(sql`WITH due AS (DELETE FROM outdeck.ready WHERE ${given}) DELETE FROM outdeck.sent WHERE ${given}`);
  const keys = await tx.query<HeldKey>(sql`
    WITH taken AS (DELETE FROM outdeck.held WHERE ${given} RETURNING queue, key, hold)
    SELECT DISTINCT queue, key FROM taken WHERE key IS NOT NULL AND hold IN ${keyHolds}`);
  await tx.query(sql`
    WITH recovered AS (DELETE FROM outdeck.sent WHERE ${given}), running AS (DELETE FROM outdeck.running WHERE ${given}),
      deleted AS (DELETE FROM outdeck.messages WHERE ${given} RETURNING event_id)
    DELETE FROM outdeck.idempotency_keys WHERE event_id = ANY (ARRAY(TABLE deleted))`);
  await deleteSteps(tx, ids);
  return tx.query(sql`
    SELECT * FROM json_to_recordset(${JSON.stringify(keys)}) freed (queue text, key text) WHERE NOT EXISTS (
      SELECT FROM outdeck.held h WHERE h.queue = freed.queue AND h.key = freed.key AND hold IN ${keyHolds}
        AND ${isBeingErased(sql`(SELECT event_id FROM outdeck.messages WHERE id = h.id)`)} ${plannerFence})`);
}

/** A job is `kept` if it has a message. It is `unknown` if its message was deleted, has a newer job or was never here. */
export type Fate = 'kept' | 'erased' | 'unknown';

interface QueuedJob {
  jobId: string;
  queue: string;
}

/** What became of each job's message, in the order given. */
export async function fatesOf(db: Queryable, jobs: readonly QueuedJob[]): Promise<Fate[]> {
  if (jobs.length === 0) return [];
  const ids = jobs.map(({ jobId }) => parseJobId(jobId));
  const rows = await db.query<{ fate: Fate }>(sql`
    SELECT CASE WHEN EXISTS (SELECT FROM ${messagesOfEvent(sql`given.event_id`)} m
                             WHERE m.queue = given.queue AND m.delivery = given.delivery) THEN 'kept'
                WHEN ${isErased(sql`given.event_id`)} THEN 'erased' ELSE 'unknown' END AS fate
    FROM unnest(${ids.map((id) => id?.eventId ?? null)}::uuid[], ${ids.map((id) => id?.delivery ?? null)}::bigint[],
                ${jobs.map(({ queue }) => queue)}::text[]) WITH ORDINALITY given (event_id, delivery, queue, nth)
    ORDER BY nth`);
  return rows.map(({ fate }) => fate);
}

export async function readLane(db: Queryable, queue: string): Promise<Lane | undefined> {
  return (await db.query<Lane>(sql`SELECT ${laneColumns} FROM outdeck.lanes l WHERE queue = ${queue}`))[0];
}

/** Each prefix that a route or the outbox had before. BullMQ's event streams stay there, and only the audit log tells. */
export async function formerPrefixes(db: Queryable): Promise<string[]> {
  const rows = await db.query<{ prefix: string | null }>(sql`
    SELECT DISTINCT coalesce(detail ->> 'prefix', substring(detail ->> 'from' FROM ' with the prefix "(.+)"$')) AS prefix
    FROM outdeck.audit WHERE action IN ('route.set', 'redis.move')`);
  return rows.flatMap(({ prefix }) => prefix ?? []);
}
