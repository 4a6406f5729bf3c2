import sql, { type Sql } from 'sql-template-tag';
import type { Queryable, Transaction } from '../database';
import { idArray, keyHolds, MAX_ID, plannerFence } from '../fragments';
import { makeReady, nextPosition, releaseKeys } from './moves';

const PROMOTION_ROWS = 5_000;
/** Where a promotion looks for sent messages, whose positions count again if they are lost or withdrawn. */
const LATEST_SENT = { batches: 10, rows: 1_000 };

/**
 * Due messages that cannot be made ready yet: those that an open transaction is cancelling, and the scheduled ones
 * behind them with the same key. The cancel may still roll back, so their keys wait for it, and only those.
 */
export interface Undecided {
  ids: string[];
  keys: ReadonlySet<string | null>;
}

export const NOTHING_UNDECIDED: Undecided = { ids: [], keys: new Set() };

interface Due {
  id: string;
  key: string | null;
  hold: string;
  isLocked: boolean;
}

interface Promotion {
  hasMore: boolean;
  undecided: Undecided;
}

/** Locks the next due messages of a lane, reading on past the undecided ones however many they are. */
async function lockDue(tx: Transaction, queue: string): Promise<Promotion & { due: Due[] }> {
  const due: Due[] = [];
  const undecided = { ids: [] as string[], keys: new Set<string | null>() };
  for (let limit = PROMOTION_ROWS; ; limit *= 2) {
    // A cancel may commit while this runs. Older releases of Postgres, such as 17.6, then match the new row by its old ctid.
    const page = await tx.query<Due>(sql`
      WITH page AS MATERIALIZED (
        SELECT ctid, id, key, hold, until FROM outdeck.held
        WHERE queue = ${queue} AND until <= statement_timestamp() AND id NOT IN (SELECT unnest(${idArray(undecided.ids)}))
        ORDER BY until, id LIMIT ${limit}
      )
      SELECT id, key, hold, id NOT IN (
        SELECT id FROM outdeck.held WHERE ctid = ANY (ARRAY(SELECT ctid FROM page)) AND is_cancelled IS NULL
        FOR UPDATE SKIP LOCKED) AS "isLocked"
      FROM page ORDER BY until, id`);
    for (const message of page) {
      if (message.isLocked || (message.hold === 'scheduled' && undecided.keys.has(message.key))) {
        undecided.ids.push(message.id);
        if (message.key !== null) undecided.keys.add(message.key);
      } else due.push(message);
    }
    const hasMore = page.length === limit;
    if (due.length > 0 || !hasMore) return { due, hasMore, undecided };
  }
}

/** Moves a batch of a lane's scheduled and retrying messages that are due into `ready`. */
export async function promoteDue(tx: Transaction, queue: string): Promise<Promotion> {
  const { due, ...promotion } = await lockDue(tx, queue);
  if (due.length === 0) return promotion;

  // A scheduled message is placed just behind the newest message from before its due time, however late a worker gets
  // to it. Its position is that message's plus a fraction, so an open transaction with the next id still comes after
  // it. The fractions rise, which keeps the order of scheduled messages that share a place. Restored messages have
  // positions that are no message's id, so they are looked for wherever the ids leave a gap.
  const inGap = sql`queue = ${queue} AND position > last_id AND position < next_id`;
  const lastOfKey = (holds: Sql): Sql => sql`
    CASE WHEN EXISTS (SELECT FROM outdeck.held WHERE queue = ${queue} AND key IS NOT NULL AND hold IN ${holds} ORDER BY key ${plannerFence})
      THEN (SELECT max(position) FROM outdeck.held h WHERE h.key = taken.key AND h.hold IN ${holds} AND ${inGap}) END`;
  await makeReady(
    tx,
    sql`
      SELECT id, queue, attempts, until AS due_at,
             CASE WHEN hold = 'scheduled' THEN floor(greatest(position, behind)) + ${nextPosition} * 1e-19 ELSE position END AS position
      FROM (
        SELECT id, queue, attempts, until, hold, position,
               CASE WHEN next_id = last_id + 1 THEN last_id
                 ELSE greatest(last_id, last_ready, last_sent, ${lastOfKey(keyHolds)}, ${lastOfKey(sql`('queued')`)}) END AS behind
        FROM taken JOIN times USING (until) LEFT JOIN gaps USING (last_id, next_id) ORDER BY until, id
      ) ordered`,
    {
      prelude: sql`
        taken AS (
          DELETE FROM outdeck.held WHERE id = ANY (${idArray(due.map((row) => row.id))})
          RETURNING id, queue, key, hold, until, attempts, position
        ), times AS MATERIALIZED (
          SELECT moment AS until, last_id, coalesce(next_id, ${MAX_ID}::bigint) AS next_id
          FROM outdeck.first_ids_after(ARRAY(SELECT DISTINCT until FROM taken ORDER BY until))
        ), latest_sent AS MATERIALIZED (
          SELECT queue, position FROM outdeck.sent WHERE queue = ${queue} AND outcome IS NULL
            AND batch > (SELECT last_batch - ${LATEST_SENT.batches} FROM outdeck.lanes WHERE queue = ${queue})
          ORDER BY batch DESC LIMIT ${LATEST_SENT.rows}
        ), gaps AS MATERIALIZED (
          SELECT *, (SELECT max(position) FROM outdeck.ready WHERE ${inGap}) AS last_ready,
                    (SELECT max(position) FROM latest_sent WHERE ${inGap}) AS last_sent
          FROM (SELECT DISTINCT last_id, next_id FROM times WHERE next_id > last_id + 1) gap)`,
    },
  );
  await releaseKeys(
    tx,
    queue,
    due.flatMap(({ key, hold }) => (hold === 'retrying' && key !== null ? [key] : [])),
  );
  return promotion;
}

async function queuesWithDueHolds(db: Queryable): Promise<string[]> {
  const lanes = await db.query<{ queue: string }>(sql`
    SELECT queue FROM outdeck.lanes l WHERE EXISTS (SELECT FROM outdeck.held h WHERE h.queue = l.queue AND h.until <= now())`);
  return lanes.map((lane) => lane.queue);
}

/** For an action that holds these lanes: what is due has its place already, though no worker has given it one yet. */
export async function promoteEverythingDue(tx: Transaction, queues: string[]): Promise<void> {
  for (const queue of await queuesWithDueHolds(tx)) {
    if (queues.includes(queue)) while ((await promoteDue(tx, queue)).hasMore);
  }
}
