import sql, { type Sql } from 'sql-template-tag';
import { lowerBound } from '@/lib/domain/counts';
import type { Count } from '@/lib/domain/messages';
import type { StoredPlace } from '@/lib/domain/states';
import { type Clock, excusedQueues } from '../clock';
import type { Database, Queryable } from '../database';
import { readyHistograms } from './ready';

// The one count of messages by queue and place. Status, metrics and search all add up these rows.

export interface PlaceCount extends Count {
  queue: string;
  place: StoredPlace;
  overdue: boolean;
}

const MAX_QUEUES = 2_000;
/** Timed rows are counted from both ends, up to each of these totals in turn, until one end is done. */
const TIMED_BOUNDS = [2_000, 60_000];
const MIN_TIMED_BOUND = 200;
const SAMPLED_PAGES = 1_500;

export const sampleOfHeld = sql`outdeck.held TABLESAMPLE SYSTEM (
  least(100, 100.0 * ${SAMPLED_PAGES} * current_setting('block_size')::int / greatest(1, pg_relation_size('outdeck.held')))
) REPEATABLE (0)`;

/** The queues with due messages. It skips through the primary key, at one look-up for each queue, however long. */
export const readyQueues = sql`
  WITH RECURSIVE found (queue) AS (
    (SELECT queue FROM outdeck.ready ORDER BY queue LIMIT 1)
    UNION ALL
    SELECT (SELECT queue FROM outdeck.ready WHERE queue > found.queue ORDER BY queue LIMIT 1)
    FROM found WHERE queue IS NOT NULL
  )
  SELECT queue FROM found WHERE queue IS NOT NULL LIMIT ${MAX_QUEUES}`;

/** `ready` has no tally, which would cost every producer a write. */
export async function countReady(
  db: Queryable,
  clock: Clock,
  { since = clock.now, isWanted = () => true }: { since?: Date; isWanted?: (queue: string) => boolean } = {},
): Promise<{ counts: PlaceCount[]; dueSince: Map<string, number> }> {
  const queues = (await db.query<{ queue: string }>(readyQueues)).map(({ queue }) => queue);
  const excused = await excusedQueues(db, clock);
  const edges = [clock.overdueBefore, since].sort((a, b) => Number(a) - Number(b));
  const dueSince = new Map<string, number>();
  const counts = [...(await readyHistograms(db, queues.filter(isWanted), edges))].flatMap(([queue, histogram]) => {
    const after = (edge: Date): number => edges.indexOf(edge) + 1;
    dueSince.set(
      queue,
      histogram.counts.slice(after(since)).reduce((sum, count) => sum + count, 0),
    );
    const overdueEntries = excused.has(queue) ? 0 : after(clock.overdueBefore);
    const parts: PlaceCount[] = [
      { queue, place: 'ready', overdue: false, ...histogram.total(overdueEntries) },
      { queue, place: 'ready', overdue: true, ...histogram.total(0, overdueEntries) },
    ];
    // Queues past the limit were not counted at all.
    const shown = queues.length < MAX_QUEUES ? parts : parts.map((part) => ({ ...part, ...lowerBound(part.count) }));
    return shown.filter(({ count, atLeast }) => count > 0 || (atLeast && histogram.estimated));
  });
  return { counts, dueSince };
}

function split(all: PlaceCount, overdue: Count | undefined): PlaceCount[] {
  if (!overdue) return [all];
  return [
    { ...all, ...overdue, count: all.count - overdue.count },
    { ...all, ...overdue, overdue: true },
  ].filter(({ count }) => count > 0);
}

export function isTimedHold({ place }: Pick<PlaceCount, 'place'>): boolean {
  return place === 'scheduled' || place === 'retrying';
}

/** Exact counts of every place but `ready`, not yet split into overdue and not. */
export function readTallies(db: Queryable): Promise<PlaceCount[]> {
  return db.query<PlaceCount>(sql`
    SELECT queue, place, false AS overdue, sum(delta)::float8 AS count, true AS exact
    FROM outdeck.tallies WHERE place <> 'settled' GROUP BY queue, place HAVING sum(delta) > 0`);
}

/** How many of each tally of scheduled or retrying messages were due before a moment. */
export async function countDueBefore(
  db: Queryable,
  tallies: PlaceCount[],
  moment: Date,
): Promise<Map<PlaceCount, Count>> {
  const counts = new Map<PlaceCount, Count>();
  const left = (): PlaceCount[] => tallies.filter((tally) => isTimedHold(tally) && !counts.has(tally));
  for (const total of TIMED_BOUNDS) {
    for (const isEarlier of [true, false]) {
      const queues = [...new Set(left().map(({ queue }) => queue))];
      if (queues.length === 0) return counts;
      const bound = Math.max(MIN_TIMED_BOUND, Math.floor(total / queues.length));
      const side: Sql = isEarlier ? sql`until < ${moment}` : sql`until >= ${moment}`;
      const rows = await db.query<{ queue: string } & Record<string, number>>(sql`
        SELECT w.queue, counted.* FROM unnest(${queues}::text[]) w (queue), LATERAL (
          SELECT count(*) FILTER (WHERE hold = 'scheduled')::int AS scheduled,
                 count(*) FILTER (WHERE hold = 'retrying')::int AS retrying
          FROM (SELECT hold FROM outdeck.held WHERE queue = w.queue AND ${side} ORDER BY until LIMIT ${bound + 1}) side
          HAVING count(*) <= ${bound}
        ) counted`);
      const byQueue = new Map(rows.map((row) => [row.queue, row]));
      for (const tally of left()) {
        const count = byQueue.get(tally.queue)?.[tally.place];
        if (count !== undefined) counts.set(tally, { count: isEarlier ? count : tally.count - count, exact: true });
      }
    }
  }
  if (left().length === 0) return counts;
  // Both sides are long, so some of the table's pages tell their ratio.
  const shares = await db.query<{ queue: string; place: string; share: number }>(sql`
    SELECT queue, hold::text AS place, avg((until < ${moment})::int)::float8 AS share FROM ${sampleOfHeld}
    WHERE until IS NOT NULL GROUP BY 1, 2`);
  for (const tally of left()) {
    const { share = 0 } = shares.find(({ queue, place }) => queue === tally.queue && place === tally.place) ?? {};
    counts.set(tally, { count: Math.round(tally.count * share), exact: false });
  }
  return counts;
}

/** The tallies, with scheduled and retrying messages split into overdue and not. */
export async function splitOverdue(db: Queryable, clock: Clock, tallies: PlaceCount[]): Promise<PlaceCount[]> {
  if (!tallies.some(isTimedHold)) return tallies;
  const excused = await excusedQueues(db, clock);
  const running = tallies.filter(({ queue }) => !excused.has(queue));
  const overdue = await countDueBefore(db, running, clock.overdueBefore);
  return tallies.flatMap((tally) => split(tally, overdue.get(tally)));
}

/** Sums the appended rows into one per queue and place. */
export async function foldTallies(db: Queryable): Promise<void> {
  await db.query(sql`
    WITH folded AS (
      DELETE FROM outdeck.tallies WHERE id = ANY (ARRAY(
        SELECT id FROM outdeck.tallies
        WHERE (queue, place) IN (SELECT queue, place FROM outdeck.tallies GROUP BY queue, place HAVING count(*) > 1)
        FOR UPDATE SKIP LOCKED))
      RETURNING queue, place, delta
    )
    INSERT INTO outdeck.tallies (queue, place, delta)
    SELECT queue, place, sum(delta) FROM folded GROUP BY queue, place HAVING sum(delta) <> 0`);
}

/**
 * Reads from one snapshot, so that a message that moves meanwhile is counted once. Every statement here follows an
 * index to a limit. Stale statistics would tempt the planner to read and sort all of `ready`, or to compile the plan.
 */
export function inSnapshot<Result>(db: Database, read: (tx: Queryable) => Promise<Result>): Promise<Result> {
  return db.session(async (tx) => {
    await tx.script(`BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = '10s';
      SET LOCAL jit = off; SET LOCAL enable_sort = off`);
    const result = await read(tx);
    await tx.script('COMMIT');
    return result;
  });
}
