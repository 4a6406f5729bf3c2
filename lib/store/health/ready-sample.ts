import sql, { type Sql } from 'sql-template-tag';
import type { Queryable } from '../database';

/** Some of a queue's rows of `ready`, and the times between which they fell due. */
export interface Stretch {
  count: number;
  firstDueMs: number;
  lastDueMs: number;
}

interface Span {
  low: number;
  high: number;
}

interface Probed extends Stretch, Span {
  exact: boolean;
}

const FEW_ROWS = 6;
const RUN_ROWS = 16;
const MAX_ROUNDS = 4;

function slice(spans: Span[], pieces: number): Span[] {
  const total = spans.reduce((sum, { low, high }) => sum + high - low, 0);
  return spans.flatMap(({ low, high }) => {
    const slices = Math.ceil((pieces * (high - low)) / total);
    const edge = (index: number): number => low + Math.floor((index * (high - low)) / slices);
    return Array.from({ length: slices }, (_, index) => ({ low: edge(index), high: edge(index + 1) }));
  });
}

/**
 * Trims each slice to its first and last row, and counts it if it holds few. Otherwise its density is measured from
 * a spot inside it. The spots follow the golden ratio, so that they cannot fall in step with regular bursts.
 */
function probe(db: Queryable, queue: string, slices: Span[]): Promise<Probed[]> {
  const rowsFrom = (low: Sql): Sql => sql`
    SELECT position, due_at FROM outdeck.ready WHERE queue = ${queue} AND position >= ${low} AND position < slice.high`;
  const firstsFrom = (low: Sql, limit: number): Sql => sql`
    SELECT count(*) AS rows, floor(min(position)) AS first, max(position) AS last, min(due_at) AS due_at
    FROM (${rowsFrom(low)} ORDER BY position LIMIT ${limit}) firsts`;
  return db.query<Probed>(sql`
    SELECT head.rows <= ${FEW_ROWS} AS exact, head.first::float8 AS low, tail.high::float8,
           CASE WHEN head.rows <= ${FEW_ROWS} THEN head.rows
                WHEN run.rows <= ${RUN_ROWS} THEN run.rows * (tail.high - head.first) / (tail.high - spot.at)
                ELSE (run.rows - 1) * (tail.high - head.first) / (run.last - spot.at) END::float8 AS count,
           date_part('epoch', least(head.due_at, tail.due_at)) * 1000 AS "firstDueMs",
           date_part('epoch', greatest(head.due_at, tail.due_at)) * 1000 AS "lastDueMs"
    FROM unnest(${slices.map(({ low }) => low)}::numeric[], ${slices.map(({ high }) => high)}::numeric[])
           WITH ORDINALITY slice (low, high, n),
    LATERAL (SELECT floor(position) + 1 AS high, due_at FROM (${rowsFrom(sql`slice.low`)} ORDER BY position DESC LIMIT 1) last) tail,
    LATERAL (${firstsFrom(sql`slice.low`, FEW_ROWS + 1)}) head,
    LATERAL (SELECT head.first + floor(slice.n * 0.618034 % 1 * (tail.high - head.first)) AS at) spot,
    LATERAL (${firstsFrom(sql`spot.at`, RUN_ROWS + 1)}) run`);
}

/**
 * Estimates a long queue from probes of its primary key, at a cost that does not grow with its length.
 * Postgres's own statistics are no help: they are stalest just when a backlog builds or drains.
 */
export async function sampleReady(db: Queryable, queue: string, probes: number): Promise<Stretch[]> {
  let spans = await db.query<Span>(sql`
    SELECT floor(head.position)::float8 AS low, floor(tail.position)::float8 + 1 AS high
    FROM (SELECT position FROM outdeck.ready WHERE queue = ${queue} ORDER BY position LIMIT 1) head,
         (SELECT position FROM outdeck.ready WHERE queue = ${queue} ORDER BY position DESC LIMIT 1) tail`);
  const counted: Stretch[] = [];
  for (let round = 1; spans.length > 0; round++) {
    const found = await probe(db, queue, slice(spans, probes));
    const full = found.filter(({ exact }) => !exact);
    // When most probes hit empty ground, such as between an old retry and today's backlog, look closer at the rest.
    if (full.length >= probes / 4 || round === MAX_ROUNDS) return [...counted, ...found];
    counted.push(...found.filter(({ exact }) => exact));
    spans = full;
  }
  return counted;
}
