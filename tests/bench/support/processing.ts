import { outdeckBacklog } from './backlogs';
import { type BenchDatabase, baseline, CLI, until } from './rig';

export interface Shape {
  count: number;
  keys: number;
  queues: number;
  bytes: number;
  tenants?: number;
  keyPrefix?: string;
  after?: number;
}

export interface Run {
  firstAt: number;
  lastAt: number;
  ran: number[];
}

/** A backlog on a queue with the given flag of `outdeck queue set`. */
export const backlogWith = (flag: string, shape: Shape) =>
  outdeckBacklog(shape, flag, (db: BenchDatabase) => db.outdeck('queue', 'set', 'orders', flag));

/** Starts the consumer process. Once that is ready, gives a function that waits for its result. */
export async function startTimedConsumer(
  db: BenchDatabase,
  library: string,
  count: number,
  batchSize = 1,
): Promise<() => Promise<Run>> {
  const lines = db.start([baseline('consumer'), library, String(count), String(batchSize)])[Symbol.asyncIterator]();
  await lines.next();
  return async () => JSON.parse(String((await lines.next()).value));
}

/**
 * Jobs a second. Throws unless each job ran once and, if `isOrdered`, straight after the one before it on its key.
 * Messages past the shape's are the `crowd`, which need not finish.
 */
export function checkedRate(
  { firstAt, lastAt, ran }: Run,
  shape: Shape,
  isOrdered: boolean,
  crowd?: Shape,
): { rate: number } {
  const seen = new Set<number>();
  for (const n of ran) {
    const own = n <= shape.count ? shape : crowd;
    if (!own || seen.has(n)) throw new Error(`Job ${n} ran twice, or was never sent.`);
    const before = n - own.keys;
    if (isOrdered && before > (own.after ?? 0) && !seen.has(before))
      throw new Error(`Job ${n} ran before job ${before} of its key.`);
    seen.add(n);
  }
  return { rate: (shape.count / (lastAt - firstAt)) * 1000 };
}

/** From the moment a new worker runs until the consumer has run the shape's last job. */
export async function timeProcessing(
  db: BenchDatabase,
  shape: Shape,
  isOrdered: boolean,
  crowd?: Shape,
): Promise<{ rate: number }> {
  const result = await startTimedConsumer(db, 'bullmq', shape.count);
  const { pid } = db.start([CLI, 'worker']);
  await until(async () => (await db.sql('SELECT FROM outdeck.workers WHERE pid = $1', [pid])).length > 0);
  const startedAt = Date.now();
  const run = await result();
  return checkedRate({ ...run, firstAt: Math.min(startedAt, run.firstAt) }, shape, isOrdered, crowd);
}
