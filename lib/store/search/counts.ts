import sql from 'sql-template-tag';
import type { Count } from '@/lib/domain/messages';
import { allowedStatuses, allowsStatus, type Query, termsOn, withoutFields } from '@/lib/domain/query/terms';
import { type StoredPlace, statusOf } from '@/lib/domain/states';
import { readyHistograms } from '../health/ready';
import { allowedQueues, allowsQueue, allQueues } from './names';
import { oncePerScope, type Scope } from './scope';
import { excusedQueues } from './status-sources';

const MAX_LATE_ROWS = 10_000;

/** How many of one queue's messages have one standing. */
export interface Cell extends Count {
  queue: string;
  place: StoredPlace;
  overdue: boolean;
}

const talliedCells = oncePerScope(({ db }) =>
  db.query<Cell>(sql`
    SELECT queue, place, false AS overdue, sum(delta)::float8 AS count, true AS exact
    FROM outdeck.tallies GROUP BY queue, place HAVING sum(delta) > 0`),
);

/** Splits the tallies of scheduled and retrying messages into those on time and those overdue. */
const heldAndSentCells = oncePerScope(async (scope): Promise<Cell[]> => {
  const cells = await talliedCells(scope);
  const timed = cells.filter(({ place }) => place === 'scheduled' || place === 'retrying');
  if (timed.length === 0) return cells;
  const excused = await excusedQueues(scope);
  const queues = [...new Set(timed.map(({ queue }) => queue))].filter((queue) => !excused.has(queue));
  const bound = Math.ceil(MAX_LATE_ROWS / Math.max(1, queues.length));
  const late = await scope.db.query<{ queue: string; scheduled: number; retrying: number; early: number }>(sql`
    SELECT w.queue, late.*, (SELECT count(*)::int FROM (
      SELECT FROM outdeck.held WHERE late.scheduled + late.retrying >= ${bound} AND queue = w.queue AND until >= ${scope.overdueBefore}
      ORDER BY until LIMIT ${bound}) on_time) AS early
    FROM unnest(${queues}::text[]) w (queue), LATERAL (
      SELECT count(*) FILTER (WHERE hold = 'scheduled')::int AS scheduled, count(*) FILTER (WHERE hold = 'retrying')::int AS retrying
      FROM (SELECT hold FROM outdeck.held WHERE queue = w.queue AND until < ${scope.overdueBefore} ORDER BY until LIMIT ${bound}) rows
    ) late`);
  return cells.flatMap((cell): Cell[] => {
    const counted = late.find(({ queue }) => queue === cell.queue);
    if (!counted || (cell.place !== 'scheduled' && cell.place !== 'retrying')) return [cell];
    const seen = counted.scheduled + counted.retrying;
    const all = timed.filter(({ queue }) => queue === cell.queue).reduce((sum, { count }) => sum + count, 0);
    const exact = seen < bound;
    // Past the bound, what is not on time is late. If both sides are past it, only the counted are known to be.
    const overdue =
      exact || counted.early >= bound ? counted[cell.place] : Math.round(cell.count * (1 - counted.early / all));
    return [
      { ...cell, count: cell.count - overdue, exact },
      { ...cell, overdue: true, count: overdue, exact },
    ];
  });
});

async function readyCells(scope: Scope, queues: string[]): Promise<Cell[]> {
  const excused = await excusedQueues(scope);
  const histograms = await readyHistograms(scope.db, queues, [scope.overdueBefore]);
  return [...histograms].flatMap(([queue, { counts, estimated }]): Cell[] => {
    const [old = 0, fresh = 0] = counts;
    const overdue = excused.has(queue) ? 0 : old;
    return [
      { queue, place: 'ready', overdue: false, count: old + fresh - overdue, exact: !estimated },
      { queue, place: 'ready', overdue: true, count: overdue, exact: !estimated },
    ];
  });
}

const allReadyCells = oncePerScope(async (scope) => readyCells(scope, (await allQueues(scope)) ?? []));

/** Counts a query by queue and standing without reading messages. Undefined if it asks about anything else. */
export async function censusOf(scope: Scope, query: Query): Promise<Cell[] | undefined> {
  if (withoutFields(query, 'state', 'cause', 'waiting', 'queue').terms.length > 0) return undefined;
  const queues = allowedStatuses(query).some(({ cause, waiting }) => cause === 'overdue' || waiting === 'due')
    ? await allowedQueues(scope, query)
    : [];
  if (!queues) return undefined;
  const ofAll = queues.length > 0 && termsOn(query, 'queue').length === 0;
  const ready = await (ofAll ? allReadyCells(scope) : readyCells(scope, queues));
  const cells = [...ready, ...(await heldAndSentCells(scope))];
  return cells.filter(
    ({ queue, place, overdue, count }) =>
      count > 0 && allowsStatus(query, statusOf(place, overdue)) && allowsQueue(query, queue),
  );
}

export function totalOf(counts: readonly Count[]): Count {
  return { count: counts.reduce((sum, { count }) => sum + count, 0), exact: counts.every(({ exact }) => exact) };
}
