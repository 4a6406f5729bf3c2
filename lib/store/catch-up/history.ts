import sql, { empty, type Sql } from 'sql-template-tag';
import { lowerBound } from '@/lib/domain/counts';
import type { Count } from '@/lib/domain/messages';
import { usualJob } from '../actions/requeue';
import { hasReached } from '../actions/steps';
import { UNREADABLE_ROW } from '../attach/events';
import type { Queryable, Transaction } from '../database';
import { idArray, MAX_ID, plannerFence } from '../fragments';
import { makeReady, nextPosition } from '../relay/moves';
import { isWrittenAfter } from '../retention/expired';
import type { CatchUpRecord } from './records';

/** The most that one chunk reads, and the most that it copies. */
const CHUNK = { read: 20_000, messages: 2_000, bytes: 16 << 20 };
const COUNTED = 20_000;
/** How many messages from before the period a count checks for scheduled ones that fell due in it. */
const CHECKED = 200_000n;

/** The newest message that was created by then, or 0. */
export async function lastIdBy(db: Queryable, moment: Date): Promise<bigint> {
  const [row] = await db.query<{ id: string }>(sql`
    SELECT coalesce(max(id), 0) AS id FROM outdeck.messages
    WHERE id < (SELECT coalesce(outdeck.first_id_after(${moment}), ${MAX_ID}::bigint))`);
  return BigInt(row?.id ?? 0);
}

/** A scheduled message that falls due gets a position with a fraction. `blockKey` uses a finer one. */
const fellDue = sql`position % 1 > 0 AND position % 1e-19 = 0`;

/**
 * The messages up to `upTo` that fell due after it or are still to come. No index finds those that are sent, so
 * `sentAbove` can bound the search for them.
 */
const scheduledOn = (topics: string[], upTo: bigint, sentAbove = 0n): Sql => sql`
  SELECT id FROM (
    SELECT id FROM outdeck.held WHERE id <= ${upTo} AND (hold = 'scheduled' OR position > ${upTo} AND ${fellDue})
    UNION ALL SELECT id FROM outdeck.ready WHERE id <= ${upTo} AND position > ${upTo} AND ${fellDue}
    UNION ALL SELECT id FROM outdeck.sent WHERE id > ${sentAbove} AND id <= ${upTo} AND position > ${upTo} AND ${fellDue}
    ${plannerFence}
  ) due WHERE (SELECT topic FROM outdeck.messages WHERE id = due.id) = ANY (${topics})`;

/** Where reading must begin: at `from`, or before an older event of these topics that was not due by then. */
export async function beforeScheduled(db: Queryable, topics: string[], from: bigint): Promise<bigint> {
  const [oldest] = await db.query<{ id: string | null }>(
    sql`SELECT min(id) AS id FROM (${scheduledOn(topics, from)}) due`,
  );
  return oldest?.id ? BigInt(oldest.id) - 1n : from;
}

/**
 * Joins a message `m` with its `place`. An event that was scheduled keeps the place in its key's order that it got when
 * it fell due. Any other goes by its id, whatever was retried since.
 *
 * A purged message has no place, nor has an attached row that is no event. Nor has one that a retry fanned out, which
 * would be read after later events had been sent. Its position is below its id, as is one that `blockKey` has lowered.
 */
const withPlace = sql`
  LATERAL (
    SELECT CASE WHEN ${fellDue} THEN position ELSE m.id END AS position, send_at FROM (
      SELECT position, NULL::timestamptz AS send_at FROM outdeck.sent WHERE id = m.id
      UNION ALL SELECT position, NULL FROM outdeck.ready WHERE id = m.id
      UNION ALL SELECT position, CASE hold WHEN 'scheduled' THEN until END FROM outdeck.held
        WHERE id = m.id AND hold <> 'discarded' AND (hold = 'failed' AND starts_with(error, ${UNREADABLE_ROW})) IS NOT TRUE
      LIMIT 1
    ) found WHERE position >= m.id OR position % 1e-19 > 0
  ) place`;

/** The rows of a table that is attached with a queue do not follow routes, so no live ones would come after them. */
const followsRoutes = sql`
  (m.job -> 'source' ->> 0 = ANY (ARRAY(SELECT id::text FROM outdeck.attachments WHERE mapping ->> 'queue' IS NOT NULL))) IS NOT TRUE`;

/** A replay or a copy has a later id than its event had, and would be read out of order. */
const isOriginal = sql`m.replay_of IS NULL AND m.job -> 'copy' IS NULL`;

const isNewTo = (queue: string): Sql =>
  sql`${isOriginal} AND ${followsRoutes} AND NOT ${hasReached(sql`m.event_id`, sql`${queue}`)}`;

/** How many events the queue would get, and when the oldest of them was emitted. It reads a bounded number. */
export async function countHistory(
  db: Queryable,
  queue: string,
  topics: string[],
  sinceId: bigint,
): Promise<{ events: Count; oldestAt: Date | null }> {
  const checkedAbove = sinceId - CHECKED;
  const [row] = await db.query<{ count: number; isWhole: boolean; oldestAt: Date | null }>(sql`
    WITH given AS MATERIALIZED (
      SELECT id FROM unnest(${topics}::text[]) name,
        LATERAL (SELECT id FROM outdeck.messages WHERE topic = name AND id > ${sinceId} ORDER BY id LIMIT ${COUNTED}) m
      UNION ALL ${scheduledOn(topics, sinceId, checkedAbove)} LIMIT ${COUNTED}
    )
    SELECT count(DISTINCT event_id)::int,
      (SELECT count(*) FROM given) < ${COUNTED} AND (SELECT min(id) FROM outdeck.sent) <= ${checkedAbove} IS NOT TRUE AS "isWhole",
      (SELECT min((SELECT created_at FROM outdeck.messages WHERE topic = name AND id > ${sinceId} ORDER BY id LIMIT 1))
       FROM unnest(${topics}::text[]) name) AS "oldestAt"
    FROM given, LATERAL (SELECT id, event_id, replay_of, job FROM outdeck.messages WHERE id = given.id ${plannerFence}) m, ${withPlace}
    WHERE ${isNewTo(queue)}`);
  const { count = 0, isWhole = true, oldestAt = null } = row ?? {};
  return { events: isWhole ? { count, exact: true } : lowerBound(count), oldestAt };
}

interface Source {
  id: string;
  eventId: string;
  size: number;
  isScheduled: boolean;
}

/** The next messages whose events the queue lacks, and the id up to which there are no others. */
async function nextSources(tx: Transaction, record: CatchUpRecord): Promise<{ sources: Source[]; end: bigint }> {
  const { queue, likePattern, cursor, top, sinceId, switchSnapshot } = record;
  const [last] = await tx.query<{ id: string }>(
    sql`SELECT id FROM outdeck.messages WHERE id > ${cursor} AND id <= ${top} ORDER BY id OFFSET ${CHUNK.read} LIMIT 1`,
  );
  const end = last ? BigInt(last.id) : top;
  const onlyIfRecent = sql`AND (place.position > ${sinceId} OR place.send_at IS NOT NULL OR m.is_late)`;
  const sources = await tx.query<Source>(sql`
    SELECT m.id, m.event_id AS "eventId", m.size, place.send_at IS NOT NULL AS "isScheduled"
    FROM (
      SELECT id, size, event_id, replay_of, job, ${isWrittenAfter({ snapshot: switchSnapshot })} AS is_late FROM outdeck.messages
      WHERE id > ${cursor} AND id <= ${end} AND topic LIKE ${likePattern} ORDER BY id ${plannerFence}
    ) m, ${withPlace}
    WHERE ${isNewTo(queue)} ${cursor < sinceId ? onlyIfRecent : empty} ORDER BY m.id LIMIT ${CHUNK.messages}`);
  let bytes = 0;
  const full = sources.findIndex(({ size }, index) => {
    bytes += size;
    return bytes >= CHUNK.bytes || index === CHUNK.messages - 1;
  });
  const final = sources[full];
  return final ? { sources: sources.slice(0, full + 1), end: BigInt(final.id) } : { sources, end };
}

/**
 * A cancel must take the copy of a scheduled event too. Writing the source's row makes a later cancel wait for the
 * copy, or fail if its snapshot is too old to show it. Gives the first source that a cancel may be working on.
 */
async function firstContested(tx: Transaction, sources: Source[]): Promise<Source | undefined> {
  const scheduled = sources.filter(({ isScheduled }) => isScheduled);
  if (scheduled.length === 0) return undefined;
  const written = await tx.query<{ id: string }>(sql`
    UPDATE outdeck.held SET until = until WHERE id = ANY (ARRAY(
      SELECT id FROM outdeck.held WHERE id = ANY (${idArray(scheduled.map(({ id }) => id))}) FOR UPDATE SKIP LOCKED))
    RETURNING id`);
  const ids = new Set(written.map(({ id }) => id));
  return scheduled.find(({ id }) => !ids.has(id));
}

const content = sql`event_id, size, topic, key, tenant, headers, payload, caused_by, caused_in, root_event_id`;

/**
 * A copy gets a new id and its source's position, which puts it ahead of the events that came to the queue live. An event
 * has a message for each of its queues, and any may have been purged just now. The first one that is left serves.
 */
async function insertCopies(tx: Transaction, { queue }: CatchUpRecord, ids: string[]): Promise<void> {
  await makeReady(
    tx,
    sql`SELECT copy_id AS id, ${queue}::text AS queue, position, 0 AS attempts, now() AS due_at FROM copies WHERE send_at IS NULL`,
    {
      prelude: sql`
        copies AS MATERIALIZED (
          SELECT ${nextPosition} AS copy_id, clock_timestamp() AS copied_at, * FROM (
            SELECT m.*, position, send_at FROM (
              SELECT DISTINCT ON (event_id) m.id, position, send_at FROM outdeck.messages m, ${withPlace}
              WHERE m.id = ANY (${idArray(ids)}) ORDER BY event_id, m.id
            ) chosen, LATERAL (SELECT * FROM outdeck.messages WHERE id = chosen.id ${plannerFence}) m ORDER BY chosen.id
          ) ordered
        ), stored AS (
          INSERT INTO outdeck.messages (id, created_at, queue, route_id, job, ${content})
          SELECT copy_id, copied_at, ${queue}, (SELECT route_id FROM outdeck.resolve(topic) r WHERE r.queue = ${queue}),
                 coalesce(${usualJob}, '{}') - 'reprocess' - 'source' || '{"copy": true}', ${content}
          FROM copies
        ), scheduled AS (
          INSERT INTO outdeck.held (id, until, hold, queue, key, position)
          SELECT copy_id, send_at, 'scheduled', ${queue}, key, position FROM copies WHERE send_at IS NOT NULL
        )`,
    },
  );
}

export interface Chunk {
  copied: number;
  /** Every committed event up to this id has been dealt with. */
  end: bigint;
  /** It ends before an event that another transaction has locked. */
  isCut: boolean;
}

/** Copies the next events of the present pass to the queue. The caller holds its lane. */
export async function copyChunk(tx: Transaction, record: CatchUpRecord): Promise<Chunk> {
  const { sources, end } = await nextSources(tx, record);
  const contested = await firstContested(tx, sources);
  const free = contested ? sources.slice(0, sources.indexOf(contested)) : sources;
  const ids = free.map(({ id }) => id);
  if (ids.length > 0) await insertCopies(tx, record, ids);
  const copied = new Set(free.map(({ eventId }) => eventId)).size;
  return { copied, end: contested ? BigInt(contested.id) - 1n : end, isCut: contested !== undefined };
}

export async function hasUnsent(db: Queryable, { queue, top }: CatchUpRecord): Promise<boolean> {
  const [row] = await db.query<{ has: boolean | null }>(
    sql`SELECT outdeck.first_ready(queue, floor) <= ${top} AS has FROM outdeck.lanes WHERE queue = ${queue}`,
  );
  return row?.has === true;
}
