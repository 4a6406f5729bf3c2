import sql, { type Sql } from 'sql-template-tag';
import { EXACT_IN_DOUBT, isTrusted, lowerBound } from '@/lib/domain/counts';
import type { Count } from '@/lib/domain/messages';
import type { Queryable } from '../database';

interface Span {
  queue: string;
  low: number;
  high: number;
}

/** A queue's rows of `ready` in a span of positions, and the times between which they fell due. */
interface Stretch extends Span {
  count: number;
  exact: boolean;
  firstDueMs: number;
  lastDueMs: number;
}

const widthOf = ({ low, high }: Span): number => high - low;

const FEW_ROWS = 6;
const WINDOW_ROWS = 100;
const MAX_ROUNDS = 4;
/** Postgres checks every entry of an index page that lies in a range, so a probe first tries this few positions. */
const NEARBY = 48;

function slice(spans: Span[], pieces: number): Span[] {
  const total = sum(spans.map(widthOf));
  return spans.flatMap(({ queue, low, high }) => {
    const slices = Math.ceil((pieces * (high - low)) / total);
    const edge = (index: number): number => low + Math.floor((index * (high - low)) / slices);
    return Array.from({ length: slices }, (_, index) => ({ queue, low: edge(index), high: edge(index + 1) }));
  });
}

/**
 * Trims each slice to its first and last row, and counts it if it holds few. Otherwise it counts a window inside it,
 * made wide enough for a few dozen rows. Windows are placed by the golden ratio, so as not to fall in step with bursts.
 */
function probe(db: Queryable, slices: Span[]): Promise<Stretch[]> {
  const rowsIn = (low: Sql, high: Sql, order = sql`ASC`): Sql => sql`(
    SELECT position, due_at FROM outdeck.ready WHERE queue = slice.queue AND position >= ${low} AND position < ${high}
    ORDER BY position ${order})`;
  const [low, high, down] = [sql`slice.low`, sql`slice.high`, sql`DESC`];
  const [nearLow, nearHigh] = [sql`least(${low} + ${NEARBY}, ${high})`, sql`greatest(${high} - ${NEARBY}, ${low})`];
  // UNION ALL promises no order, so the far rows only make up for what the near ones lack. A limit of 0 reads nothing.
  const nearest = (near: Sql, far: Sql, limit: number, order = sql`ASC`): Sql => sql`
    WITH near AS (${near} LIMIT ${limit})
    SELECT * FROM near UNION ALL
    (SELECT * FROM (${far} LIMIT ${limit}) far ORDER BY position ${order} LIMIT ${limit} - (SELECT count(*) FROM near))`;
  const firstRows = nearest(rowsIn(low, nearLow), rowsIn(nearLow, high), FEW_ROWS + 1);
  const lastRow = nearest(rowsIn(nearHigh, high, down), rowsIn(low, nearHigh, down), 1, down);
  const summaryOf = (rows: Sql): Sql => sql`
    SELECT count(*) AS rows, floor(min(position))::bigint AS low, floor(max(position))::bigint + 1 AS high,
           min(due_at) AS due_at
    FROM (${rows}) firsts`;
  const windowRows = sql`${rowsIn(sql`spot.low`, sql`spot.low + size.width`)} LIMIT ${WINDOW_ROWS}`;
  return db.query<Stretch>(sql`
    SELECT slice.queue, head.rows <= ${FEW_ROWS} AS exact, head.low::float8, tail.high::float8,
           CASE WHEN head.rows <= ${FEW_ROWS} THEN head.rows
                ELSE seen.rows::float8 * (tail.high - head.low)
                     / CASE WHEN seen.rows < ${WINDOW_ROWS} THEN size.width ELSE seen.high - spot.low END
           END::float8 AS count,
           date_part('epoch', least(head.due_at, tail.due_at)) * 1000 AS "firstDueMs",
           date_part('epoch', greatest(head.due_at, tail.due_at)) * 1000 AS "lastDueMs"
    FROM json_to_recordset(${JSON.stringify(slices.map((span, n) => ({ ...span, share: ((n + 1) * 0.618034) % 1 })))})
           slice (queue text, low numeric, high numeric, share float8),
    LATERAL (SELECT floor(position)::bigint + 1 AS high, due_at FROM (${lastRow}) last) tail,
    LATERAL (${summaryOf(firstRows)}) head,
    LATERAL (SELECT least(4 * (head.high - head.low), tail.high - head.low) AS width) size,
    LATERAL (SELECT head.low + floor(slice.share * (tail.high - head.low - size.width))::bigint AS low) spot,
    LATERAL (${summaryOf(windowRows)}) seen`);
}

/**
 * Estimates a long queue from probes of its primary key, at a cost that does not grow with its length.
 * Postgres's own statistics are no help: they are stalest just when a backlog builds or drains.
 */
async function sampleReady(db: Queryable, queues: string[], probes: number): Promise<Stretch[]> {
  const wholes = await db.query<Span>(sql`
    SELECT named.queue, floor(head.position)::float8 AS low, floor(tail.position)::float8 + 1 AS high
    FROM unnest(${queues}::text[]) named (queue),
    LATERAL (SELECT position FROM outdeck.ready WHERE queue = named.queue ORDER BY position LIMIT 1) head,
    LATERAL (SELECT position FROM outdeck.ready WHERE queue = named.queue ORDER BY position DESC LIMIT 1) tail`);
  const counted: Stretch[] = [];
  for (let round = 1, open = wholes.map((span) => [span]); open.length > 0; round++) {
    const found = await probe(
      db,
      open.flatMap((spans) => slice(spans, probes)),
    );
    open = [];
    for (const queue of new Set(found.map((stretch) => stretch.queue))) {
      const own = found.filter((stretch) => stretch.queue === queue);
      const full = own.filter(({ exact }) => !exact);
      // When most probes find no rows, such as between an old retry and today's backlog, look closer at the rest.
      const looksCloser = full.length > 0 && full.length < probes / 4 && round < MAX_ROUNDS;
      counted.push(...own.filter(({ exact }) => exact || !looksCloser));
      if (looksCloser) open.push(full);
    }
  }
  return counted;
}

/** One queue's due messages by when they fell due. Entry `i` counts those before edge `i`, back to the edge before. */
export interface ReadyHistogram {
  counts: number[];
  estimated: boolean;
  /** The sum of some entries, as it may be shown: exact, within a tenth, or a lower bound. */
  total(from?: number, to?: number): Count;
}

const EXACT_PER_QUEUE = 10_000;
const EXACT_IN_ALL = 12_000;
const EXACT_AT_LEAST = 200;
const PROBES_IN_ALL = 192;
const PROBES_AT_LEAST = 16;

/** How many rows fell due before a moment, if each stretch is spread evenly over its time. */
function sampledBefore(stretches: Stretch[], moment: number): number {
  const shares = stretches.map(({ count, firstDueMs, lastDueMs }) =>
    moment <= firstDueMs ? 0 : count * Math.min(1, (moment - firstDueMs) / (lastDueMs - firstDueMs)),
  );
  return Math.round(sum(shares));
}

function sum(counts: number[]): number {
  return counts.reduce((total, count) => total + count, 0);
}

/** The histograms of each queue's oldest or newest `limit` rows. */
async function countEnd(
  db: Queryable,
  queues: string[],
  edges: Date[],
  end: 'oldest' | 'newest',
  limit: number,
): Promise<Map<string, number[]>> {
  const histograms = new Map(queues.map((queue) => [queue, [0, ...edges.map(() => 0)]]));
  if (queues.length === 0) return histograms;
  const rows = await db.query<{ queue: string; bucket: number; count: number }>(sql`
    SELECT named.queue, buckets.* FROM unnest(${queues}::text[]) named (queue), LATERAL (
      SELECT width_bucket(due_at, ${edges}::timestamptz[]) AS bucket, count(*)::int AS count FROM (
        SELECT due_at FROM outdeck.ready WHERE queue = named.queue
        ORDER BY due_at ${end === 'newest' ? sql`DESC` : sql`ASC`} LIMIT ${limit}
      ) counted GROUP BY 1
    ) buckets`);
  for (const { queue, bucket, count } of rows) histograms.get(queue)?.splice(bucket, 1, count);
  return histograms;
}

/** An edge that lies among the counted rows at either end needs no guess at where it falls. Each edge is judged alone. */
function estimateHistogram(oldest: number[], newest: number[], stretches: Stretch[], edges: Date[]): number[] {
  const total = Math.max(sampledBefore(stretches, Infinity), sum(newest));
  const running = edges.map((edge, at) => {
    const [atLeast, atMost] = [sum(oldest.slice(0, at + 1)), total - sum(newest.slice(at + 1))];
    if (atLeast < sum(oldest)) return atLeast;
    if (sum(newest.slice(0, at + 1)) > 0) return atMost;
    return Math.min(atMost, Math.max(atLeast, sampledBefore(stretches, Number(edge))));
  });
  return [...running, total].map((count, at) => Math.max(0, count - (running[at - 1] ?? 0)));
}

/** Neighbouring windows differ where rows come in bursts, and that tells how far off their sum may be. */
function varianceOf(stretches: Stretch[]): number {
  const guessed = stretches.filter(({ exact }) => !exact);
  const density = (stretch: Stretch): number => stretch.count / widthOf(stretch);
  return sum(guessed.map((one, at) => ((density(one) - density(guessed[at - 1] ?? one)) * widthOf(one)) ** 2 / 2));
}

/** At worst, all of a stretch's other positions have rows too, or hardly any position has. */
function worstErrorOf(stretch: Stretch): number {
  const width = widthOf(stretch);
  return stretch.exact ? 0 : Math.min(width, Math.max(stretch.count, width - stretch.count));
}

/** `likely` rows fell due between two moments. It stays an estimate only if the stretches bear it out. */
function judged(likely: number, stretches: Stretch[], fromMs: number, toMs: number): Count {
  const touched = stretches.filter(({ firstDueMs, lastDueMs }) => lastDueMs >= fromMs && firstDueMs < toMs);
  const inside = touched.filter(({ firstDueMs, lastDueMs }) => firstDueMs >= fromMs && lastDueMs < toMs);
  const [most = 0, least = 0] = [touched, inside].map((some) => sum(some.map(({ count }) => count)));
  // A stretch may hide a burst that its window missed, and one that crosses a moment may lie on either side of it.
  const unseen = Math.max(0, ...touched.map(worstErrorOf)) + most - least;
  if (isTrusted(likely, varianceOf(touched) + unseen ** 2 / 4)) return { count: likely, exact: false };
  return lowerBound(Math.min(likely, least - 4 * Math.sqrt(varianceOf(inside))));
}

function countedHistogram(counts: number[]): ReadyHistogram {
  return { counts, estimated: false, total: (from, to) => ({ count: sum(counts.slice(from, to)), exact: true }) };
}

function sampledHistogram(oldest: number[], newest: number[], stretches: Stretch[], edges: Date[]): ReadyHistogram {
  const counts = estimateHistogram(oldest, newest, stretches, edges);
  function total(from = 0, to = counts.length): Count {
    const part = (histogram: number[]): number => sum(histogram.slice(from, to));
    if (from === 0 && part(oldest) < sum(oldest)) return { count: part(oldest), exact: true };
    if (to === counts.length && part(newest) < sum(newest)) return { count: part(newest), exact: true };
    const count = judged(
      part(counts),
      stretches,
      Number(edges[from - 1] ?? -Infinity),
      Number(edges[to - 1] ?? Infinity),
    );
    return count.atLeast ? lowerBound(Math.max(count.count, part(oldest), part(newest))) : count;
  }
  return { counts, estimated: true, total };
}

/** Counts the named queues' due messages between rising edges: exactly up to a bound, and by sampling beyond it. */
export async function readyHistograms(
  db: Queryable,
  queues: string[],
  edges: Date[],
): Promise<Map<string, ReadyHistogram>> {
  const bound = Math.max(EXACT_AT_LEAST, Math.min(EXACT_PER_QUEUE, Math.floor(EXACT_IN_ALL / queues.length)));
  const newest = await countEnd(db, queues, edges, 'newest', bound + 1);
  const histograms = new Map([...newest].map(([queue, counts]) => [queue, countedHistogram(counts)]));
  const long = queues.filter((queue) => sum(newest.get(queue) ?? []) > bound);
  if (long.length === 0) return histograms;
  const probes = Math.max(PROBES_AT_LEAST, Math.floor(PROBES_IN_ALL / long.length));
  const affordable = Math.floor(EXACT_IN_DOUBT / long.length);
  const stretches = await sampleReady(db, long, probes);
  for (const [queue, oldest] of await countEnd(db, long, edges, 'oldest', Math.ceil(bound / 10))) {
    const own = stretches.filter((stretch) => stretch.queue === queue);
    const sampled = sampledHistogram(oldest, newest.get(queue) ?? [], own, edges);
    const isWorthCounting = sampled.total().atLeast && sum(sampled.counts) <= affordable;
    const all = isWorthCounting && (await countEnd(db, [queue], edges, 'newest', affordable + 1)).get(queue);
    histograms.set(queue, all && sum(all) <= affordable ? countedHistogram(all) : sampled);
  }
  return histograms;
}
