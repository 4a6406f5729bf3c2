import sql, { empty, join, type Sql } from 'sql-template-tag';
import { isKeptForRun } from '../actions/runs';
import { messagesOfEvent, noteDeletedSiblings } from '../actions/steps';
import { type Database, isLockTimeout, type Queryable } from '../database';
import { MAX_ID } from '../fragments';
import { byId } from '../search/lookups';

const WINDOW_ROWS = 10_000;
/** An event's messages draw their ids in one call, so only concurrent producers come between them. */
const SIBLING_SPREAD = 5_000;

/** Messages that share one retention period: all of them, or one topic's. */
export interface Scope {
  topic: string | null;
  /** Set by a pass that overrides the policy. */
  keepSeconds?: number;
}

export interface Pruned {
  deleted: number;
  /** Old enough, but their jobs have not been seen to finish. */
  unsettled: number;
  /** Where the next window starts, if there is one. */
  next: string | null;
}

export async function retentionScopes(db: Queryable): Promise<Scope[]> {
  const topics = await db.query<Scope>(sql`
    WITH RECURSIVE topics(topic) AS (
      SELECT min(topic) FROM outdeck.messages HAVING EXISTS (SELECT FROM outdeck.retention_rules)
      UNION ALL
      SELECT (SELECT min(topic) FROM outdeck.messages WHERE topic > topics.topic) FROM topics WHERE topic IS NOT NULL
    ) SELECT topic FROM topics WHERE topic IS NOT NULL`);
  return topics.length > 0 ? topics : [{ topic: null }];
}

/**
 * Read anew for each window, so a longer period takes effect at once. The longest matching pattern wins.
 * A pass over all topics that began before a rule was added keeps to the longest period there is.
 */
function cutoffOf({ topic, keepSeconds }: Scope): Sql {
  return sql`(SELECT now() - coalesce(
    ${keepSeconds ?? null}::float8,
    (SELECT keep_seconds FROM outdeck.retention_rules WHERE ${topic} LIKE like_pattern ORDER BY pattern = ${topic} DESC, length(pattern) DESC, pattern LIMIT 1),
    greatest(keep_seconds, (SELECT max(keep_seconds) FROM outdeck.retention_rules WHERE ${topic === null}))
  ) * interval '1 s' FROM outdeck.retention WHERE NOT coalesce(held_until > now(), false))`;
}

/** Starts from the undelivered messages in and beside the window, which are few, where the expired ones are many. */
function survivingSiblings(inWindow: Sql, after: string): Sql {
  const last = sql`(SELECT ids[cardinality(ids)] FROM ids)`;
  const ranges = [
    inWindow,
    sql`id <= ${after} AND id > ${after}::bigint - ${SIBLING_SPREAD}`,
    sql`id > ${last} AND id <= ${last} + ${SIBLING_SPREAD}`,
  ];
  const undelivered = ranges.map(
    (range) => sql`SELECT id FROM outdeck.ready WHERE ${range} UNION ALL SELECT id FROM outdeck.held WHERE ${range}`,
  );
  return sql`
    SELECT undelivered.id AS survivor, sibling.queue
    FROM (${join(undelivered, ' UNION ALL ')}) undelivered,
      LATERAL ${byId('messages', 'event_id', 'undelivered.id')} m, LATERAL ${messagesOfEvent(sql`m.event_id`)} sibling
    WHERE EXISTS (TABLE settled) AND (sibling.id IN (TABLE settled)) IS TRUE AND undelivered.id NOT IN (TABLE discarded)`;
}

/** Deletes, or only counts, the expired messages in the window of ids after `after`. */
export async function pruneWindow(db: Database, scope: Scope, after: string, dryRun: boolean): Promise<Pruned> {
  const ofTopic = scope.topic === null ? empty : sql`topic = ${scope.topic} AND`;
  // A message is sent after it is created, so none that was created after the cutoff has expired.
  const window = sql`
    limits AS MATERIALIZED (
      SELECT cutoff, coalesce(outdeck.first_id_after(cutoff), ${MAX_ID}::bigint) AS end_id
      FROM ${cutoffOf(scope)} c(cutoff)
    ), ids AS MATERIALIZED (
      SELECT ARRAY(
        SELECT id FROM outdeck.messages WHERE ${ofTopic} id > ${after} AND id < (SELECT end_id FROM limits) ORDER BY id LIMIT ${WINDOW_ROWS}
      ) AS ids
    )`;
  const inWindow =
    scope.topic === null
      ? sql`id > ${after} AND id <= (SELECT ids[cardinality(ids)] FROM ids)`
      : sql`id = ANY ((SELECT ids FROM ids)::bigint[])`;
  const cutoff = sql`(SELECT cutoff FROM limits)`;
  const take = (from: Sql, expired: Sql): Sql => {
    const where = sql`${from} WHERE ${inWindow} AND ${expired} AND NOT ${isKeptForRun(sql`id`)}`;
    return dryRun ? sql`SELECT id FROM ${where}` : sql`DELETE FROM ${where} RETURNING id`;
  };
  const erase = sql`,
    erased AS (DELETE FROM outdeck.messages WHERE id = ANY ((SELECT ids FROM expired)::bigint[])),
    noted AS (${noteDeletedSiblings(survivingSiblings(inWindow, after))}),
    untold AS (
      DELETE FROM outdeck.steps WHERE message_id > ${after} AND message_id <= (SELECT ids[cardinality(ids)] FROM ids)
        AND message_id IN (SELECT unnest(ids) FROM expired))`;

  try {
    return await db.transaction(async (tx) => {
      // Shorter than deadlock_timeout: when retention meets anyone else's lock, it is retention that steps back.
      await tx.script(`SET LOCAL lock_timeout = '500ms'; SET LOCAL jit = off; SET LOCAL enable_seqscan = off`);
      const [pruned] = await tx.query<Pruned>(sql`
        WITH ${window},
        settled AS (${take(sql`outdeck.sent`, sql`outcome IS NOT NULL AND sent_at < ${cutoff}`)}),
        discarded AS (${take(sql`outdeck.held`, sql`hold = 'discarded' AND since < ${cutoff}`)}),
        expired AS MATERIALIZED (SELECT ARRAY(TABLE settled UNION ALL TABLE discarded) AS ids)
        ${dryRun ? empty : erase}
        SELECT cardinality(expired.ids) AS deleted, ids.ids[${WINDOW_ROWS}] AS next,
          CASE WHEN cardinality(expired.ids) = cardinality(ids.ids) THEN 0 ELSE
            (SELECT count(*)::int FROM outdeck.sent WHERE ${inWindow} AND outcome IS NULL AND sent_at < ${cutoff}) END AS unsettled
        FROM expired, ids`);
      return pruned as Pruned;
    });
  } catch (error) {
    if (!isLockTimeout(error)) throw error;
    return { deleted: 0, unsettled: 0, next: after };
  }
}

/** Removes some of the bookkeeping that has run out, and says whether there is more. */
export async function pruneBookkeeping(db: Queryable): Promise<boolean> {
  const [row] = await db.query<{ count: number }>(sql`
    WITH keys AS (
      DELETE FROM outdeck.idempotency_keys WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM outdeck.idempotency_keys WHERE expires_at < now() LIMIT ${WINDOW_ROWS} FOR UPDATE SKIP LOCKED))
      RETURNING 1
    ), incidents AS (
      DELETE FROM outdeck.incidents WHERE noticed_at < now() - interval '90 days'
    ), lanes AS (
      DELETE FROM outdeck.lanes WHERE queue IN (
        SELECT queue FROM outdeck.lanes l
        WHERE coalesce(last_sent_at < now() - interval '8 days', true)
          AND (SELECT min(id) FROM outdeck.messages m WHERE m.queue = l.queue) IS NULL
        FOR UPDATE SKIP LOCKED)
    ) SELECT count(*)::int FROM keys`);
  return row?.count === WINDOW_ROWS;
}
