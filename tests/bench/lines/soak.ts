import { setTimeout as sleep } from 'node:timers/promises';
import { scaled } from '../support/backlogs';
import { megabytes, quantile } from '../support/measure';
import { emptyOutbox, startConsumer, startWorker } from '../support/outboxes';
import { type Load, PAYLOAD, pgbench } from '../support/pgbench';
import { printRow } from '../support/report';
import type { BenchDatabase, Rig } from '../support/rig';

type Sample = Record<string, number>;

const MINUTES = Number(process.env.OUTDECK_BENCH_MINUTES ?? 20);
const SECONDS_A_MINUTE = scaled(60);
const RATE = 2_000;
/** Steady growth would make the last quarter more than twice the second. */
const LEVEL = { atMost: 1.25 };
const STAMPED: Load = {
  script: `\\set key random(1, 1000)
    SELECT outdeck.enqueue('orders', '{"at":' || extract(epoch FROM clock_timestamp()) * 1000 || :rest, :key);`,
  variables: { rest: PAYLOAD.replace('{', ',') },
};
const SIZES = `SELECT CASE WHEN relname IN ('messages', 'ready', 'sent') THEN relname::text ELSE 'other tables' END AS name,
    sum(pg_total_relation_size(oid))::float8 / 2 ^ 20 AS size
  FROM pg_class WHERE relnamespace = 'outdeck'::regnamespace AND relkind = 'r' GROUP BY 1 ORDER BY 1`;

async function takeSample(db: BenchDatabase, worker: number, delays: number[]): Promise<Sample> {
  return {
    'events/s': delays.length / SECONDS_A_MINUTE,
    'to the consumer, p50, ms': quantile(delays, 0.5) ?? Number.POSITIVE_INFINITY,
    'p99, ms': quantile(delays, 0.99) ?? Number.POSITIVE_INFINITY,
    ...Object.fromEntries((await db.sql(SIZES)).map(({ name, size }) => [`${name}, MB`, size])),
    'worker, MB': megabytes(worker, 'VmRSS'),
    'Redis, MB': Number(/used_memory:(\d+)/.exec(await db.redis.info('memory'))?.[1]) / 2 ** 20,
  };
}

async function sampleEachMinute(db: BenchDatabase, worker: number, delays: number[]): Promise<Sample[]> {
  const samples: Sample[] = [];
  const startedAt = performance.now();
  for (let minute = 1; minute <= MINUTES; minute++) {
    await sleep(startedAt + minute * SECONDS_A_MINUTE * 1000 - performance.now());
    const sample = await takeSample(db, worker, delays.splice(0));
    const names = Object.keys(sample);
    if (minute === 1) console.log(`\n| minute | ${names.join(' | ')} |\n|${' ---: |'.repeat(names.length + 1)}`);
    console.log(`| ${[minute, ...Object.values(sample).map((value) => value.toFixed(1))].join(' | ')} |`);
    samples.push(sample);
  }
  return samples;
}

/** 2,000 commits a second, a consumer, and two minutes of retention. */
export function soak(rig: Rig): Promise<void> {
  return rig.on(emptyOutbox(), async (db) => {
    await db.sql('UPDATE outdeck.retention SET keep_seconds = $1', [2 * SECONDS_A_MINUTE]);
    const delays: number[] = [];
    const consumer = startConsumer<{ at: number }>(db, ({ at }) => delays.push(Date.now() - at));
    const worker = await startWorker(db);
    const [samples, { rate }] = await Promise.all([
      sampleEachMinute(db, worker, delays),
      pgbench(db, STAMPED, { rate: RATE, seconds: MINUTES * SECONDS_A_MINUTE }),
    ]).finally(() => consumer.close());

    const median = (name: string, quarter: number): number => {
      const part = samples.slice(Math.floor((MINUTES * (quarter - 1)) / 4), Math.ceil((MINUTES * quarter) / 4));
      const values = part.map((sample) => sample[name]);
      return quantile(values, 0.5);
    };
    printRow('commits, beside the rate asked for', '/s', rate, RATE, { atLeast: 0.95 });
    for (const name of Object.keys(samples[0]).slice(1))
      printRow(`levels off, last quarter beside the second: ${name}`, '', median(name, 4), median(name, 2), LEVEL);
  });
}
