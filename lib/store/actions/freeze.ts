import sql, { empty, type Sql } from 'sql-template-tag';
import type { Counts, EffectCode, SkipCode } from '@/lib/domain/run-wording';
import type { Queryable, Transaction } from '../database';
import { idArray, keyHolds, plannerFence } from '../fragments';
import { located, type SkipRule, skipReason } from './locate';

// A preview freezes its selection in one statement. `selected` holds the matches with their skip reasons. `compared`
// adds what depends on other messages, such as those with the same key. `item` is what the run will work through.

/** A lane is held for one chunk at a time. */
export const CHUNK_SIZE = 5_000;
/** Bounds a chunk whose payloads are copied. */
const CHUNK_BYTES = 32 * 1024 * 1024;
const SAMPLE_SIZE = 10;

/** How an action turns matches into the items of a run. */
export interface Selection {
  skips: readonly SkipRule[];
  /** The query for `compared`: `independent`, `oncePerEvent`, `takingFollowers` or `releasingFollowers`. */
  compare: Sql;
  /** What else the run will do: members of `forecasts`. */
  effects?: Partial<Record<EffectCode, Sql>>;
  copiesPayloads?: boolean;
  followsRoutes?: boolean;
}

const columns = sql`id, place, position, version, outcome, topic, queue, key, route_id, size`;
const holdsKey = sql`(key IS NOT NULL AND place IN ${keyHolds})`;
/** `follower`: held with a selected message's key, but not selected. `frees`: the run frees the message's key. */
const unchained = sql`${columns}, false AS follower, false AS frees`;

export const independent = sql`SELECT ${unchained}, skip FROM selected`;

/** Of the matches for one event and queue, takes the original, or the one from the queue that was named. */
export function oncePerEvent(queue: string | undefined): Sql {
  const target = queue ? empty : sql`, queue`;
  const preferred = queue ? sql`queue <> ${queue},` : empty;
  return sql`
    SELECT ${unchained}, coalesce(skip, CASE WHEN row_number() OVER same > 1 THEN 'same-event' END) AS skip
    FROM selected WINDOW same AS (PARTITION BY event_id ${target} ORDER BY skip NULLS FIRST, ${preferred} id)`;
}

const heldInChain = sql`outdeck.held WHERE queue = chain.queue AND key = chain.key AND hold IN ${keyHolds}`;

/**
 * The matches together with their followers. Windows over one sort compare them, because Postgres has no statistics
 * with which to plan a join between the two large sets. A run that takes all that holds its keys needs no comparing.
 */
const chained = sql`
  WITH partly_taken AS (
    SELECT queue, key FROM (
      SELECT queue, key, count(*) FILTER (WHERE skip IS NULL) AS taken FROM selected WHERE ${holdsKey} GROUP BY queue, key
    ) chain WHERE taken < (SELECT count(*) FROM ${heldInChain}) ${plannerFence}
  )
  SELECT ${columns}, false AS follower, skip, false AS behind_failed, true AS head_taken
  FROM selected WHERE NOT EXISTS (TABLE partly_taken)
  UNION ALL
  SELECT ${columns}, follower, skip,
         ${holdsKey} AND bool_or(${holdsKey} AND stays AND place <> 'blocked') OVER chain,
         min(position) FILTER (WHERE ${holdsKey} AND NOT stays) OVER chain
           = min(position) FILTER (WHERE ${holdsKey}) OVER chain
  FROM (
    SELECT *, follower OR skip IS NOT NULL AS stays,
           lag(id) OVER (PARTITION BY key, queue ORDER BY position, follower) AS previous
    FROM (
      SELECT ${columns}, false AS follower, skip FROM selected
      UNION ALL
      SELECT h.id, h.hold::text, h.position, NULL, NULL, NULL, chain.queue, chain.key, NULL, NULL, true, NULL
      FROM partly_taken chain
      CROSS JOIN LATERAL (SELECT id, hold, position FROM ${heldInChain} ${plannerFence}) h
    ) together
  ) paired
  WHERE EXISTS (TABLE partly_taken) AND previous IS DISTINCT FROM id
  WINDOW chain AS (PARTITION BY key, queue ORDER BY position)`;

/** Makes the blocked followers items too, up to the first failed message that the run leaves. */
export const takingFollowers = sql`
  SELECT ${columns}, follower, true AS frees, coalesce(skip, CASE WHEN behind_failed THEN 'behind-failed' END) AS skip
  FROM (${chained}) chained`;

/** Leaves the followers out. They are released if the run takes the first message that holds their key. */
export const releasingFollowers = sql`
  SELECT ${columns}, follower, head_taken AND NOT (behind_failed AND (follower OR skip IS NOT NULL)) AS frees,
         CASE WHEN follower THEN 'follower' ELSE skip END AS skip
  FROM (${chained}) chained`;

const countItems = (condition: Sql): Sql => sql`(SELECT count(*) FROM item WHERE ${condition})`;

/** The items that today's routes send elsewhere, with the number of queues that they name. Some may stay after all. */
const leaving = sql`
  SELECT messages, queues FROM
  (SELECT topic, queue, count(*) AS messages FROM item
   WHERE place <> 'consumer' AND (route_id IS NOT NULL OR queue = topic) GROUP BY topic, queue) item,
  LATERAL (SELECT count(*) AS queues FROM outdeck.resolve(topic) r HAVING bool_and(r.queue <> item.queue)) routed`;

export const forecasts = {
  followersTaken: countItems(sql`follower`),
  followersReleased: sql`(SELECT count(*) FROM compared WHERE skip IS NOT NULL AND frees AND place = 'blocked')`,
  scheduled: countItems(sql`place = 'scheduled'`),
  sent: countItems(sql`place = 'sent'`),
  unsettled: countItems(sql`place = 'sent' AND outcome IS NULL`),
  unfinished: countItems(sql`place <> 'discarded' AND outcome IS NULL`),
  rerouted: sql`(SELECT coalesce(sum(messages), 0) FROM leaving)`,
  copies: sql`(SELECT coalesce(sum(messages * (queues - 1)), 0) FROM leaving)`,
};

export interface Frozen {
  matched: number;
  items: number;
  skipped: Counts<SkipCode>;
  effects: Counts<EffectCode>;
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

/** Turns the gathered ids into chunks in the order of their positions, and counts what is left out. */
export async function freeze(tx: Transaction, runId: string, selection: Selection): Promise<Frozen> {
  const { skips, compare, copiesPayloads, followsRoutes } = selection;
  const effects = Object.entries(selection.effects ?? {}).reduce(
    (all, [code, count]) => sql`${all} || jsonb_build_object(${code}::text, ${count})`,
    sql`'{}'::jsonb`,
  );
  const routes = sql`(
    SELECT jsonb_object_agg(topic, ARRAY(SELECT queue FROM outdeck.resolve(topic))) FROM unnest(topics) topic)`;
  // A copy changes no existing message, so it has no key to release and no version to compare.
  const closes = copiesPayloads ? sql`false` : sql`lead(id) OVER chain IS NULL AND bool_or(${holdsKey}) OVER chain`;
  await tx.script(`SET LOCAL work_mem = '64MB'; SET LOCAL jit = off`);
  const [frozen] = await tx.query<Frozen>(sql`
    WITH gathered AS (
      DELETE FROM outdeck.run_chunks WHERE run_id = ${runId} RETURNING ids
    ), selected AS (
      SELECT id, place, position, ${copiesPayloads ? sql`0::bigint` : sql`version`} AS version, outcome, event_id,
             topic, queue, key, route_id, size, ${skipReason(skips)} AS skip
      FROM (${located(sql`SELECT unnest(ids) FROM gathered`)}) l
    ), compared AS (${compare}
    ), item AS (
      SELECT id, place, outcome, queue, follower, frees, CASE WHEN closes THEN key END AS closed_key,
             row_number() OVER run - 1 AS n, ${copiesPayloads ? sql`sum(size) OVER run` : sql`0`} AS bytes,
             coalesce(topic, its_topic) AS topic, coalesce(route_id, its_route) AS route_id,
             coalesce(version, its_version) AS version
      FROM (
        SELECT *, ${closes} AS closes FROM compared WHERE skip IS NULL
        WINDOW chain AS (PARTITION BY key, queue ORDER BY position)
      ) kept
      LEFT JOIN LATERAL (
        SELECT topic, route_id, version FROM (${located(sql`SELECT kept.id WHERE kept.follower`)}) l ${plannerFence}
      ) unselected (its_topic, its_route, its_version) ON true
      WINDOW run AS (ORDER BY position, id)
    ), leaving AS (${leaving}
    ), chunk AS (
      INSERT INTO outdeck.run_chunks
        (run_id, start, ids, places, versions, followers, closed_keys, closed_queues, frees, queues, topics, routes)
      SELECT ${runId}, *, ${followsRoutes ? routes : sql`NULL`} FROM (
        SELECT min(n), array_agg(id), array_agg(place), array_agg(version),
               coalesce(array_agg(id) FILTER (WHERE follower), '{}'), array_agg(closed_key),
               array_agg(CASE WHEN closed_key IS NOT NULL THEN queue END), array_agg(frees IS TRUE),
               ARRAY(SELECT DISTINCT unnest(array_agg(queue)) ORDER BY 1),
               ARRAY(SELECT DISTINCT unnest(array_agg(topic)) ORDER BY 1) AS topics
        -- The arrays take their order from here, which spares a sort for each of them. So no aggregate above may have
        -- a DISTINCT or an ORDER BY: from version 16 on, Postgres would sort the rows again for it.
        FROM (SELECT *, n / ${CHUNK_SIZE} AS by_count, bytes / ${CHUNK_BYTES} AS by_size FROM item ORDER BY by_count, by_size, n) ordered
        GROUP BY by_count, by_size
      ) grouped
    )
    SELECT (SELECT count(*) FROM compared WHERE NOT follower)::int AS matched,
           (SELECT coalesce(jsonb_object_agg(skip, count), '{}')
            FROM (SELECT skip, count(*) FROM compared WHERE skip IS NOT NULL AND NOT follower GROUP BY skip) reasons) AS skipped,
           ARRAY(SELECT id FROM item WHERE NOT follower LIMIT ${SAMPLE_SIZE}) AS "sampleIds",
           ${effects} AS effects, count(*)::int AS items, min(id) AS "lowId", max(id) AS "highId"
    FROM item`);
  return frozen as Frozen;
}
