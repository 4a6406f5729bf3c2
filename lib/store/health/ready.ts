import sql from 'sql-template-tag';
import type { Queryable } from '../database';
import { type Stretch, sampleReady } from './ready-sample';

/** One queue's due messages by when they fell due. Entry `i` counts those before edge `i`, back to the edge before. */
export interface ReadyHistogram {
  counts: number[];
  estimated: boolean;
}

const EXACT_PER_QUEUE = 10_000;
const EXACT_IN_ALL = 12_000;
const EXACT_AT_LEAST = 200;
const PROBES_IN_ALL = 192;
const PROBES_AT_LEAST = 16;

/** Spreads each stretch evenly over its time. */
function spread(stretches: Stretch[], edgesMs: number[]): number[] {
  const countBefore = (edge: number): number =>
    stretches.reduce((sum, { count, firstDueMs, lastDueMs }) => {
      if (edge <= firstDueMs) return sum;
      return sum + count * Math.min(1, (edge - firstDueMs) / (lastDueMs - firstDueMs));
    }, 0);
  const running = [...edgesMs, Infinity].map(countBefore);
  return running.map((count, index) => count - (running[index - 1] ?? 0));
}

/** Keeps the newest buckets, which were counted in full, and shares the rest of the sampled total among the older. */
function blend(counted: number[], sampled: number[]): number[] {
  const sum = (counts: number[]): number => counts.reduce((total, count) => total + count, 0);
  const reached = counted.findIndex((count) => count > 0);
  const newer = counted.slice(reached + 1);
  const older = sampled.slice(0, reached + 1);
  older[reached] = Math.max(older[reached] ?? 0, counted[reached] ?? 0);
  const scale = Math.max(sum(sampled) - sum(newer), counted[reached] ?? 0) / sum(older);
  return [...older.map((count) => Math.round(count * scale)), ...newer];
}

/** Counts the named queues' due messages between rising edges: exactly up to a bound, and by sampling beyond it. */
export async function readyHistograms(
  db: Queryable,
  queues: string[],
  edges: Date[],
): Promise<Map<string, ReadyHistogram>> {
  const histograms = new Map(queues.map((queue) => [queue, { counts: [0, ...edges.map(() => 0)], estimated: false }]));
  if (queues.length === 0) return histograms;

  const bound = Math.max(EXACT_AT_LEAST, Math.min(EXACT_PER_QUEUE, Math.floor(EXACT_IN_ALL / queues.length)));
  const rows = await db.query<{ queue: string; bucket: number; count: number }>(sql`
    SELECT named.queue, buckets.* FROM unnest(${queues}::text[]) named (queue), LATERAL (
      SELECT width_bucket(due_at, ${edges}::timestamptz[]) AS bucket, count(*)::int AS count FROM (
        SELECT due_at FROM outdeck.ready WHERE queue = named.queue ORDER BY due_at DESC LIMIT ${bound + 1}
      ) newest GROUP BY 1
    ) buckets`);
  for (const { queue, bucket, count } of rows) histograms.get(queue)?.counts.splice(bucket, 1, count);

  const long = [...histograms].filter(([, { counts }]) => counts.reduce((sum, count) => sum + count) > bound);
  const probes = Math.max(PROBES_AT_LEAST, Math.floor(PROBES_IN_ALL / long.length));
  for (const [queue, { counts }] of long) {
    const sampled = spread(await sampleReady(db, queue, probes), edges.map(Number));
    histograms.set(queue, { counts: blend(counts, sampled), estimated: true });
  }
  return histograms;
}
