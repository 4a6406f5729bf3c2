import sql from 'sql-template-tag';
import type { CatchUp } from '@/lib/domain/catch-up';
import type { Queryable, Transaction } from '../database';
import type { CatchUp as Row } from '../generated/client';

/** `done`: everything is copied, and the record stays until the relay has sent it. */
type Pass = 'first' | 'later' | 'last' | 'done';

export interface CatchUpRecord extends Row {
  pass: Pass;
  /** Null once the route is deleted, or no longer names the queue. */
  likePattern: string | null;
}

export function readCatchUp(db: Queryable, id: number): Promise<CatchUpRecord | undefined> {
  return db.records(async ({ catchUp, route }) => {
    const row = await catchUp.findUnique({ where: { id } });
    if (!row) return undefined;
    const likePattern = (await route.findUnique({ where: { id: row.routeId } }))?.likePattern ?? null;
    return { ...row, pass: row.pass as Pass, likePattern };
  });
}

/** Plain SQL, because every worker asks this all the time. */
export function catchUpQueues(db: Queryable): Promise<{ id: number; queue: string }[]> {
  return db.query(sql`SELECT id, queue FROM outdeck.catch_ups ORDER BY id`);
}

/** Each catch-up's `id`, `queue` and, as `shown`, its `CatchUp`. */
export const shownCatchUps = sql`(
  SELECT c.id, c.queue, json_build_object(
    'queue', c.queue, 'pattern', pattern, 'since', since, 'startedAt', started_at, 'copied', copied,
    'stage', CASE WHEN is_waiting THEN 'waiting' WHEN pass = 'first' THEN 'copying' WHEN pass = 'done' THEN 'sending' ELSE 'following' END
  ) AS shown
  FROM outdeck.catch_ups c JOIN outdeck.routes r ON r.id = route_id WHERE like_pattern IS NOT NULL) catch_up`;

export async function listCatchUps(db: Queryable): Promise<CatchUp[]> {
  const rows = await db.query<{ shown: CatchUp }>(sql`SELECT shown FROM ${shownCatchUps} ORDER BY id`);
  return rows.map(({ shown }) => shown);
}

const copyLock = sql`1869968484, hashtext('catch-ups')`;

/** For an erasure, which must see every copy of an event. It waits for the chunk in hand, and allows no other. */
export async function keepCopiesOut(tx: Transaction): Promise<void> {
  await tx.query(sql`SELECT pg_advisory_xact_lock(${copyLock})`);
}

/** It does not wait, because an erasure may be about to ask for the lane that the caller holds. */
export async function mayCopy(tx: Transaction): Promise<boolean> {
  return (await tx.query(sql`SELECT WHERE pg_try_advisory_xact_lock_shared(${copyLock})`)).length > 0;
}

/**
 * Lets the relay send as far as the queue's catch-ups have reached, and starts the queue's lag anew, so that the wait
 * does not make messages overdue. The fraction covers scheduled messages, which are placed between two ids.
 */
async function limitLane(tx: Transaction, queue: string): Promise<void> {
  await tx.query(sql`
    WITH limited AS (
      UPDATE outdeck.lanes SET up_to = (SELECT min(reached) + 0.99 FROM outdeck.catch_ups WHERE queue = ${queue} AND pass <> 'done')
      WHERE queue = ${queue}
    )
    INSERT INTO outdeck.queues AS q (name, throttled_until) VALUES (${queue}, now())
    ON CONFLICT (name) DO UPDATE SET throttled_until = greatest(q.throttled_until, now())`);
}

// The caller of each function below holds the queue's lane.

type Start = Omit<Row, 'id' | 'routeId' | 'startedAt' | 'cursor' | 'pass' | 'reached' | 'copied' | 'isWaiting'>;

export async function createCatchUp(tx: Transaction, pattern: string, start: Start, startedAt: Date): Promise<void> {
  const { queue, floor } = start;
  await tx.records(async ({ catchUp, route }) => {
    const { id: routeId } = await route.findUniqueOrThrow({ where: { pattern_queue: { pattern, queue } } });
    await catchUp.deleteMany({ where: { routeId } });
    await catchUp.createMany({ data: { ...start, routeId, startedAt, cursor: floor, reached: floor } });
  });
  await limitLane(tx, queue);
}

export async function saveCatchUp(tx: Transaction, record: CatchUpRecord): Promise<void> {
  const { id, floor, cursor, top, writers, pass, reached, copied, isWaiting } = record;
  const data = { floor, cursor, top, writers, pass, reached, copied, isWaiting };
  await tx.records(({ catchUp }) => catchUp.updateMany({ where: { id }, data }));
  await limitLane(tx, record.queue);
}

export async function deleteCatchUp(tx: Transaction, { id, queue }: CatchUpRecord): Promise<void> {
  await tx.records(({ catchUp }) => catchUp.deleteMany({ where: { id } }));
  await limitLane(tx, queue);
}
