import sql, { empty, join, type Sql } from 'sql-template-tag';
import { type Counts, type SkipCode, skipByPlace } from '@/lib/domain/eligibility';
import type { Action } from '@/lib/domain/runs';
import { overdueBefore, waitingSince } from '../clock';
import type { Queryable, Transaction } from '../database';
import { idArray, keyHolds } from '../fragments';
import { located } from './locate';

/** A lane is held for one chunk at a time. */
export const CHUNK_SIZE = 5_000;
/** Bounds a replay's chunk, which copies payloads. */
const CHUNK_BYTES = 32 * 1024 * 1024;
const SAMPLE_SIZE = 10;

export interface Selection {
  runId: string;
  action: Action;
  /** The queue that a replay or a redirect names. */
  queue: string | undefined;
  /** The healthy causes that a purge leaves alone. */
  spared: readonly ('overdue' | 'blocked')[];
}

export interface Frozen {
  matched: number;
  items: number;
  history: number;
  skipped: Counts<SkipCode>;
  /** How many blocked messages a retry takes along. */
  followers: number;
  lowId: string | null;
  highId: string | null;
  sampleIds: string[];
}

/** Sets a page of matching ids aside for `freeze`. */
export async function gather(db: Queryable, runId: string, page: number, ids: readonly string[]): Promise<void> {
  await db.query(
    sql`INSERT INTO outdeck.run_chunks (run_id, start, ids) VALUES (${runId}, ${-1 - page}, ${idArray(ids)})`,
  );
}

const isDue = sql`(l.place = 'ready' OR l.place = 'scheduled' AND l.due_at <= now())`;
const isRouted = (queue: Sql): Sql => sql`EXISTS (SELECT FROM outdeck.resolve(l.topic) r WHERE r.queue = ${queue})`;

function skipReason({ action, queue, spared }: Selection): Sql {
  const eventIsThere = sql`EXISTS (SELECT FROM outdeck.messages o WHERE o.event_id = l.event_id AND o.queue = ${queue})`;
  const rules = Object.entries(skipByPlace[action]).map(([place, code]) => sql`WHEN l.place = ${place} THEN ${code}`);
  if (action === 'retry') rules.push(sql`WHEN ${isDue} AND ${isRouted(sql`l.queue`)} THEN 'already-due'`);
  if (action === 'redirect') rules.push(sql`WHEN ${eventIsThere} THEN 'already-there'`);
  if (action === 'replay' && queue) {
    rules.push(sql`WHEN NOT (l.queue = ${queue} OR ${eventIsThere} OR ${isRouted(sql`${queue}`)}) THEN 'other-queue'`);
  }
  if (spared.includes('blocked')) rules.push(sql`WHEN l.place = 'blocked' THEN 'blocked'`);
  if (spared.includes('overdue'))
    rules.push(sql`WHEN ${waitingSince(sql`l.due_at`)} < ${overdueBefore} AND l.due_at IS NOT NULL THEN 'overdue'`);
  return sql`CASE ${join(rules, ' ')} END`;
}

const holdsKey = sql`(key IS NOT NULL AND place IN ${keyHolds})`;

/** Of the matches for one event and queue, the original is replayed, or the one from the queue that was named. */
function oncePerEvent(queue: string | undefined): Sql {
  const target = queue ? empty : sql`, queue`;
  const preferred = queue ? sql`queue <> ${queue},` : empty;
  return sql`
    SELECT id, place, position, topic, queue, key, size, false AS follower,
           coalesce(skip, CASE WHEN row_number() OVER same > 1 THEN 'same-event' END) AS skip
    FROM selected WINDOW same AS (PARTITION BY event_id ${target} ORDER BY skip NULLS FIRST, ${preferred} id)`;
}

const heldInChain = sql`
  outdeck.held WHERE queue = chain.queue AND key = chain.key AND hold IN ${keyHolds}`;

/**
 * Adds the blocked messages behind the selected ones, as far as the first failed one that is not selected. Windows
 * over one sort do this, because a join between two large unanalysed sets is planned blindly.
 */
const withFollowers = sql`
  SELECT * FROM (
    SELECT id, place, position, topic, queue, key, follower,
           coalesce(skip, CASE WHEN ${holdsKey} AND bool_or(follower AND place <> 'blocked') OVER chain
                               THEN 'behind-failed' END) AS skip
    FROM (
      SELECT *, lag(id) OVER (PARTITION BY key, queue ORDER BY position, follower) AS previous
      FROM (
        SELECT id, place, position, topic, queue, key, false AS follower, skip FROM selected
        UNION ALL
        SELECT h.id, h.hold::text, h.position, NULL, chain.queue, chain.key, true, NULL
        FROM (
          SELECT queue, key FROM (SELECT queue, key, count(*) FROM selected WHERE ${holdsKey} GROUP BY queue, key) chain
          WHERE chain.count < (SELECT count(*) FROM ${heldInChain}) OFFSET 0
        ) chain
        CROSS JOIN LATERAL (SELECT id, hold, position FROM ${heldInChain} OFFSET 0) h
      ) together
    ) paired
    WHERE previous IS DISTINCT FROM id
    WINDOW chain AS (PARTITION BY key, queue ORDER BY position)
  ) judged
  WHERE NOT (follower AND skip IS NOT NULL)`;

function judged(selection: Selection): Sql {
  if (selection.action === 'retry') return withFollowers;
  if (selection.action === 'replay') return oncePerEvent(selection.queue);
  return sql`SELECT id, place, position, topic, queue, key, false AS follower, skip FROM selected`;
}

/** Turns the gathered ids into chunks in the order of their positions, and counts what is left out. */
export async function freeze(tx: Transaction, selection: Selection): Promise<Frozen> {
  const closes =
    selection.action === 'replay' || selection.action === 'restore'
      ? sql`false`
      : sql`lead(id) OVER chain IS NULL AND bool_or(${holdsKey}) OVER chain`;
  const bytesSoFar = selection.action === 'replay' ? sql`sum(size) OVER run` : sql`0`;
  await tx.script(`SET LOCAL work_mem = '64MB'; SET LOCAL jit = off`);
  const [frozen] = await tx.query<Frozen>(sql`
    WITH gathered AS (
      DELETE FROM outdeck.run_chunks WHERE run_id = ${selection.runId} RETURNING ids
    ), selected AS (
      SELECT l.id, l.place, l.position, l.event_id, l.topic, l.queue, l.key, l.size, ${skipReason(selection)} AS skip
      FROM (${located(sql`SELECT unnest(ids) FROM gathered`)}) l LEFT JOIN outdeck.queues q ON q.name = l.queue
    ), judged AS (${judged(selection)}
    ), item AS (
      SELECT id, place, queue, follower, CASE WHEN closes THEN key END AS closed_key,
             row_number() OVER run - 1 AS n, ${bytesSoFar} AS bytes,
             coalesce(topic, (SELECT m.topic FROM outdeck.messages m WHERE m.id = kept.id)) AS topic
      FROM (
        SELECT *, ${closes} AS closes FROM judged WHERE skip IS NULL
        WINDOW chain AS (PARTITION BY key, queue ORDER BY position)
      ) kept
      WINDOW run AS (ORDER BY position, id)
    ), chunk AS (
      INSERT INTO outdeck.run_chunks (run_id, start, ids, places, followers, closed_keys, queues, topics)
      SELECT ${selection.runId}, min(n), array_agg(id ORDER BY n), array_agg(place ORDER BY n),
             coalesce(array_agg(id) FILTER (WHERE follower), '{}'), array_agg(closed_key ORDER BY n),
             array_agg(DISTINCT queue), array_agg(DISTINCT topic)
      FROM item GROUP BY n / ${CHUNK_SIZE}, bytes / ${CHUNK_BYTES}
    )
    SELECT (SELECT count(*) FROM judged WHERE NOT follower)::int AS matched,
           (SELECT coalesce(jsonb_object_agg(skip, count), '{}')
            FROM (SELECT skip, count(*) FROM judged WHERE skip IS NOT NULL GROUP BY skip) reasons) AS skipped,
           ARRAY(SELECT id FROM item WHERE NOT follower LIMIT ${SAMPLE_SIZE}) AS "sampleIds",
           count(*)::int AS items, count(*) FILTER (WHERE follower)::int AS followers,
           count(*) FILTER (WHERE place = 'sent' AND ${selection.action === 'purge'})::int AS history,
           min(id) AS "lowId", max(id) AS "highId"
    FROM item`);
  return frozen as Frozen;
}
