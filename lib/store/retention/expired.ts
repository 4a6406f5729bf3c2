import sql, { empty, type Sql } from 'sql-template-tag';
import { OutdeckError } from '@/lib/domain/errors';
import { type Moment, type PassTotals, type Policy, ruleFor } from '@/lib/domain/retention';
import { isKeptForRun } from '../actions/runs';
import { messagesOfEvent, noteDeletedSiblings } from '../actions/steps';
import { type Database, isLockTimeout, type Queryable } from '../database';
import { MAX_ID, plannerFence } from '../fragments';
import { lockSettings } from '../settings';
import { readPolicy } from './policy';

const WINDOW_ROWS = 10_000;
const isOnHold = sql`EXISTS (SELECT FROM outdeck.retention WHERE held_until > statement_timestamp())`;
/** A queue that is catching up has yet to read the messages after this one. */
const lastCopied = sql`(SELECT coalesce(min(floor), ${MAX_ID}::bigint) FROM outdeck.catch_ups WHERE pass <> 'done')`;

/** Messages that share one retention period: one topic's, or all of them where `topic` is null. */
export interface Scope {
  topic: string | null;
  /** Takes the place of the policy's period. */
  keepSeconds?: number | undefined;
}

export interface PruneOptions {
  /** Only counts. A count ignores a hold. */
  dryRun?: boolean | undefined;
  /** Takes only what had expired by then. */
  asOf?: Moment | undefined;
}

/** One transaction's share of a scope: up to WINDOW_ROWS messages with ids above `after`. */
interface Window extends Scope, PruneOptions {
  after: string;
}

interface Pruned extends Required<PassTotals> {
  /** Where the next window starts, if there is one. */
  next: string | null;
}

export async function currentMoment(db: Queryable): Promise<Moment> {
  const [row] = await db.query<{ at: Date; snapshot: string }>(
    sql`SELECT now() AS at, pg_current_snapshot()::text AS snapshot`,
  );
  return { at: row?.at.toISOString() as string, snapshot: row?.snapshot as string };
}

/** A pass over all topics that began before a rule was added keeps to the longest period there is. */
function periodOf(policy: Policy, topic: string | null): number {
  if (topic !== null) return ruleFor(policy, topic).keepSeconds;
  return Math.max(policy.keepSeconds, ...policy.rules.map((rule) => rule.keepSeconds));
}

/**
 * True for a row that was last written after the snapshot, such as a message that has been settled since. A row's
 * `xmin` is the transaction that wrote it, and `age` compares such ids across wraparound.
 */
export function isWrittenAfter({ snapshot }: Pick<Moment, 'snapshot'>): Sql {
  const taken = sql`${snapshot}::pg_snapshot`;
  return sql`(age(xmin) BETWEEN 0 AND (SELECT age(pg_snapshot_xmax(${taken})::xid))
    OR xmin = ANY (ARRAY(SELECT pg_snapshot_xip(${taken})::xid)))`;
}

/**
 * Pairs each unfinished message with the queues on which its event is losing a sent message, however far apart their
 * ids are. It checks every unfinished message while those are few, and otherwise those of the deleted messages' events.
 */
const survivingSiblings = sql`
  WITH unfinished AS MATERIALIZED (
    SELECT most, ARRAY(
      SELECT id FROM outdeck.ready UNION ALL SELECT id FROM outdeck.held
      UNION ALL SELECT id FROM outdeck.sent WHERE outcome IS NULL LIMIT most
    ) AS ids FROM (SELECT cardinality(ids) / 10 AS most FROM expired) bound
  ), candidates AS MATERIALIZED (
    SELECT id, event_id FROM outdeck.messages WHERE id = ANY ((SELECT ids FROM unfinished WHERE cardinality(ids) < most)::bigint[])
    UNION ALL
    SELECT id, event_id FROM outdeck.messages WHERE event_id = ANY (
      (SELECT ARRAY(TABLE deleted_messages) FROM unfinished WHERE cardinality(ids) = most)::uuid[])
  )
  SELECT survivor.id AS survivor, sibling.queue
  FROM (SELECT * FROM candidates WHERE id NOT IN (SELECT unnest(ids) FROM expired) ${plannerFence}) survivor,
    LATERAL ${messagesOfEvent(sql`survivor.event_id`)} sibling
  WHERE (sibling.id IN (TABLE settled)) IS TRUE
    AND NOT EXISTS (SELECT FROM outdeck.sent WHERE id = survivor.id AND outcome IS NOT NULL ${plannerFence})`;

function windowStatement({ topic, after, dryRun, asOf }: Window, keepSeconds: number, skipLocked: boolean): Sql {
  const lastId = sql`(SELECT ids[cardinality(ids)] FROM ids)`;
  const inWindow =
    topic === null ? sql`id > ${after} AND id <= ${lastId}` : sql`id = ANY ((SELECT ids FROM ids)::bigint[])`;
  const cutoff = sql`(SELECT cutoff FROM limits)`;
  const mayGo = sql`${inWindow} AND NOT ${isKeptForRun(sql`id`)} AND id <= ${lastCopied} ${asOf ? sql`AND NOT ${isWrittenAfter(asOf)}` : empty}`;
  const settled = sql`outdeck.sent WHERE ${mayGo} AND outcome IS NOT NULL AND sent_at < ${cutoff}`;
  const discarded = sql`outdeck.held WHERE ${mayGo} AND hold = 'discarded' AND since < ${cutoff}`;
  // Locking rows before deleting them writes each twice, so it is done only once a plain delete has met a lock.
  const unlocked = (rows: Sql): Sql => sql`AND id = ANY (ARRAY(
    SELECT id FROM outdeck.messages WHERE id = ANY (ARRAY(SELECT id FROM ${rows} FOR UPDATE SKIP LOCKED)) FOR UPDATE SKIP LOCKED))`;
  const take = (rows: Sql): Sql =>
    dryRun ? sql`SELECT id FROM ${rows}` : sql`DELETE FROM ${rows} ${skipLocked ? unlocked(rows) : empty} RETURNING id`;
  const deleteTheRest = sql`,
    deleted_messages AS (DELETE FROM outdeck.messages WHERE id = ANY ((SELECT ids FROM expired)::bigint[]) RETURNING event_id),
    noted AS (${noteDeletedSiblings(survivingSiblings)}),
    deleted_steps AS (
      DELETE FROM outdeck.steps
      WHERE message_id > ${after} AND message_id <= ${lastId} AND message_id IN (SELECT unnest(ids) FROM expired))`;
  const locked = sql`(SELECT count(*) FROM ${settled}) + (SELECT count(*) FROM ${discarded}) - cardinality(expired.ids)`;

  return sql`
    WITH limits AS MATERIALIZED (
      -- A message is sent after it is created, so none that was created after the cutoff has expired.
      SELECT cutoff, coalesce(outdeck.first_id_after(cutoff), ${MAX_ID}::bigint) AS end_id
      FROM (SELECT least(${asOf?.at ?? null}::timestamptz, now()) - ${keepSeconds}::float8 * interval '1 s') c (cutoff)
      ${dryRun ? empty : sql`WHERE NOT ${isOnHold}`}
    ), ids AS MATERIALIZED (
      SELECT ARRAY(
        SELECT id FROM outdeck.messages
        WHERE ${topic === null ? empty : sql`topic = ${topic} AND`} id > ${after} AND id < (SELECT end_id FROM limits)
        ORDER BY id LIMIT ${WINDOW_ROWS}
      ) AS ids
    ), settled AS (${take(settled)}), discarded AS (${take(discarded)}),
    expired AS MATERIALIZED (SELECT ARRAY(TABLE settled UNION ALL TABLE discarded) AS ids)
    ${dryRun ? empty : deleteTheRest}
    SELECT cardinality(expired.ids) AS deleted, ids.ids[${WINDOW_ROWS}] AS next,
      (${skipLocked ? locked : sql`0`})::int AS "keptLocked",
      CASE WHEN cardinality(expired.ids) = cardinality(ids.ids) THEN 0 ELSE
        (SELECT count(*)::int FROM outdeck.sent WHERE ${inWindow} AND outcome IS NULL AND sent_at < ${cutoff})
      END AS "keptUnsettled"
    FROM expired, ids`;
}

/** Deletes, or only counts, a window's expired messages. Those that another transaction has locked are left. */
export async function pruneWindow(db: Database, window: Window, skipLocked = false): Promise<Pruned> {
  try {
    return await db.transaction(async (tx) => {
      // The policy is read anew under this lock, so once a hold or a longer period is saved, no window ignores it.
      if (!window.dryRun) await lockSettings(tx, 'retention', { shared: true });
      const keepSeconds = window.keepSeconds ?? periodOf(await readPolicy(tx), window.topic);
      // Shorter than deadlock_timeout: when retention meets anyone else's lock, it is retention that steps back.
      await tx.script(`SET LOCAL lock_timeout = '500ms'; SET LOCAL jit = off; SET LOCAL enable_seqscan = off`);
      const [pruned] = await tx.query<Pruned>(windowStatement(window, keepSeconds, skipLocked));
      return pruned as Pruned;
    });
  } catch (error) {
    if (!isLockTimeout(error)) throw error;
    if (!skipLocked) return pruneWindow(db, window, true);
    throw new OutdeckError(
      'CONFLICT',
      "Retention stopped, because another transaction has locked the outbox's history. Find it in pg_stat_activity, and try again once it has ended.",
    );
  }
}

/** Deletes some expired idempotency keys and old incidents, and says whether there is more. */
export async function pruneBookkeeping(db: Queryable): Promise<boolean> {
  const [row] = await db.query<{ count: number }>(sql`
    WITH keys AS (
      DELETE FROM outdeck.idempotency_keys WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM outdeck.idempotency_keys WHERE expires_at < now() LIMIT ${WINDOW_ROWS} FOR UPDATE SKIP LOCKED))
      RETURNING 1
    ), incidents AS (
      DELETE FROM outdeck.incidents WHERE noticed_at < now() - interval '90 days' AND NOT ${isOnHold}
    ) SELECT count(*)::int FROM keys`);
  return row?.count === WINDOW_ROWS;
}
