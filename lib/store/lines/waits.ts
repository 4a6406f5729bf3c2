import sql, { type Sql } from 'sql-template-tag';
import { tenantPauses } from '../clock';
import type { Queryable } from '../database';
import { type PlaceCount, sampleOfHeld } from '../health/counts';
import type { ReadyHistogram } from '../health/ready';

const LINES_PER_QUEUE = 200;
const OLDEST_ROWS = 1_000;
const COUNTED_ROWS = 12_000;

/**
 * For each of the queues, how many seconds its oldest message in line has waited, leaving out paused tenants and what
 * waits for its key behind them. No index orders these by time. So it looks at the fronts of the queue's first lines and
 * at the outbox's lowest ids in any line.
 */
export async function readLineWaits(db: Queryable, queues: string[]): Promise<Map<string, number>> {
  if (queues.length === 0) return new Map();
  const front = (which: Sql): Sql => sql`
    SELECT queue, line, since FROM outdeck.held WHERE hold = 'queued' AND queue = name AND ${which} ORDER BY line, position LIMIT 1`;
  const lineAhead = sql`CASE WHEN line LIKE 'k%' AND queue IN (SELECT queue FROM ${tenantPauses}) THEN (
    SELECT head.line FROM outdeck.held head
    WHERE head.hold = 'queued' AND head.queue = waiting.queue AND head.key = substr(waiting.line, 2)
    ORDER BY head.position LIMIT 1) END`;
  const rows = await db.query<{ queue: string; seconds: number }>(sql`
    SELECT queue, greatest(0, date_part('epoch', now() - min(since))) AS seconds FROM (
      (SELECT queue, line, since FROM outdeck.held WHERE hold = ANY ('{queued}') ORDER BY hold, id LIMIT ${OLDEST_ROWS})
      UNION ALL
      SELECT fronts.* FROM unnest(${queues}::text[]) name, LATERAL (
        WITH RECURSIVE found AS (
          (${front(sql`true`)}) UNION ALL SELECT next.* FROM found, LATERAL (${front(sql`line > found.line`)}) next
        )
        SELECT * FROM found LIMIT ${LINES_PER_QUEUE}) fronts
    ) waiting
    WHERE (queue, coalesce(${lineAhead}, line)) NOT IN (SELECT queue, 't' || tenant FROM ${tenantPauses}) GROUP BY queue`);
  return new Map(rows.map(({ queue, seconds }) => [queue, Math.round(seconds * 1000) / 1000]));
}

/** Each queue's messages in line by when they fell due, like `readyHistograms`. A sample divides the tallies of long lines. */
export async function lineHistograms(
  db: Queryable,
  tallies: PlaceCount[],
  edges: Date[],
): Promise<Map<string, Omit<ReadyHistogram, 'total'>>> {
  const lines = tallies.filter(({ place }) => place === 'queued');
  if (lines.length === 0) return new Map();
  const total = (parts: { count: number }[]): number => parts.reduce((sum, { count }) => sum + count, 0);
  // Short lines are counted, because a sample could miss them.
  const short = lines.filter(({ count }) => count <= COUNTED_ROWS / lines.length).map(({ queue }) => queue);
  const long = lines.map(({ queue }) => queue).filter((queue) => !short.includes(queue));
  const rows = await db.query<{ queue: string; bucket: number; count: number }>(sql`
    SELECT queue, width_bucket(since, ${edges}::timestamptz[]) AS bucket, count(*)::int AS count FROM (
      SELECT counted.* FROM unnest(${short}::text[]) name, LATERAL (
        SELECT queue, since FROM outdeck.held WHERE hold = 'queued' AND queue = name
        ORDER BY line, position LIMIT ${COUNTED_ROWS}) counted
      UNION ALL
      SELECT queue, since FROM ${sampleOfHeld} WHERE ${long.length > 0} AND hold = 'queued' AND queue = ANY (${long}::text[])
    ) waiting GROUP BY 1, 2`);
  return new Map(
    lines.map(({ queue, count: tally }) => {
      const own = rows.filter((row) => row.queue === queue);
      const seen = total(own);
      const counts = [0, ...edges.map(() => 0)];
      for (const { bucket, count } of own) counts[bucket] = Math.round((count * tally) / seen);
      if (seen === 0) counts[0] = tally;
      return [queue, { counts, estimated: seen !== tally }];
    }),
  );
}
