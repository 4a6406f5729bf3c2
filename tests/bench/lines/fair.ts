import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'bullmq';
import { emitMany } from 'outdeck-sdk';
import { fillOutdeck, outdeckBacklog, STANDARD, scaled } from '../support/backlogs';
import { alternate } from '../support/measure';
import { startWorker } from '../support/outboxes';
import { backlogWith, type Shape, timeProcessing } from '../support/processing';
import { printRow } from '../support/report';
import { type BenchDatabase, type Rig, until } from '../support/rig';

const NOISY: Shape = { ...STANDARD, count: scaled(500_000), keys: 0, tenants: 1 };
const MANY_TENANTS: Shape = { ...NOISY, count: scaled(100_000), tenants: scaled(10_000) };
const JOBS_A_SECOND = 1_000;
const PROBES = 10;
/** After a lull, the consumer makes up no more time than this. */
const CATCH_UP_MS = 20;

/** Commits the noisy tenant's backlog, and then one event at a time for tenants that have had none. */
async function probeBehindBacklog(db: BenchDatabase): Promise<{ first: number; worst: number; pace: number }> {
  const starts = new Map<number, number>();
  let dueAt = 0;
  const consumer = new Worker<{ n: number }>(
    'orders',
    async ({ data }) => {
      starts.set(data.n, performance.now());
      dueAt = Math.max(dueAt + 1000 / JOBS_A_SECOND, performance.now() - CATCH_UP_MS);
      if (dueAt > performance.now()) await sleep(dueAt - performance.now());
    },
    { connection: { url: db.env.REDIS_URL }, concurrency: 20, removeOnComplete: { count: 0 } },
  );
  const producer = await db.pool.connect();
  async function probe(index: number): Promise<number> {
    const n = NOISY.count + 1 + index;
    await producer.query('BEGIN');
    await emitMany(producer, [{ topic: 'orders', tenant: `small${index}`, payload: { n } }]);
    const committingAt = performance.now();
    await producer.query('COMMIT');
    await until(() => starts.has(n));
    return (starts.get(n) as number) - committingAt;
  }

  try {
    await startWorker(db);
    await fillOutdeck(db, NOISY);
    const first = await probe(0);
    const [startedAt, jobsBefore] = [performance.now(), starts.size];
    const waits: number[] = [];
    // Uneven gaps keep the probes from falling in step with the relay's refills.
    for (let index = 1; index <= PROBES; index++)
      waits.push(await sleep(200 + ((index * 137) % 400)).then(() => probe(index)));
    if (starts.size > NOISY.count)
      throw new Error('The backlog ran out before the last probe. Raise OUTDECK_BENCH_SCALE.');
    return {
      first,
      worst: Math.max(...waits),
      pace: ((starts.size - jobsBefore) / (performance.now() - startedAt)) * 1000,
    };
  } finally {
    producer.release();
    await consumer.close();
  }
}

export async function fair(rig: Rig): Promise<void> {
  const { first, worst, pace } = await rig.on(backlogWith('--fair', { ...NOISY, count: 0 }), probeBehindBacklog);
  printRow(`commit to start behind one tenant's 500,000, worst of ${PROBES} (one round)`, ' ms', worst, undefined, {
    under: 1_000,
  });
  printRow("the same, straight after the backlog's commit", ' ms', first);
  printRow("the consumer's pace meanwhile, beside the pace asked for", '/s', pace, JOBS_A_SECOND);

  const time = (db: BenchDatabase) => timeProcessing(db, MANY_TENANTS, false);
  const { ours, plain } = await alternate({
    ours: () => rig.on(backlogWith('--fair', MANY_TENANTS), time),
    plain: () => rig.on(outdeckBacklog(MANY_TENANTS), time),
  });
  printRow('10,000 tenants, beside a plain queue', '/s', ours.rate, plain.rate, { atLeast: 0.8 });
}
