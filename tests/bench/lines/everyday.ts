import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'bullmq';
import { execa } from 'execa';
import { benchAttachedLatency } from '../attach';
import { benchReads } from '../reads';
import { benchSdk } from '../sdk';
import { outdeckBacklog, payloadSql, STANDARD } from '../support/backlogs';
import { timeFirstLoad } from '../support/console';
import { alternate, cpuSeconds, quantile } from '../support/measure';
import { timeWorker } from '../support/relays';
import { printRow } from '../support/report';
import { CLI, until } from '../support/rig';

const EMPTY = outdeckBacklog({ ...STANDARD, count: 0 });
const SMALL = { ...STANDARD, count: 10_000 };
const IDLE_SECONDS = 20;

export function idle(rig) {
  return rig.on(outdeckBacklog(SMALL), async (db) => {
    await timeWorker(db, SMALL);
    await sleep(15_000);
    const [{ pid }] = await db.sql('SELECT pid FROM outdeck.workers');
    const before = cpuSeconds(pid);
    await sleep(IDLE_SECONDS * 1000);
    printRow('idle worker, share of a core', '%', ((cpuSeconds(pid) - before) / IDLE_SECONDS) * 100, undefined, {
      under: 1,
    });
  });
}

export function commands(rig) {
  const timed = (run) => async () => {
    const startedAt = performance.now();
    await run();
    return { ms: performance.now() - startedAt };
  };
  const lines = [
    '--help',
    'migrate',
    'drain',
    'status',
    'list',
    'route list',
    'prune',
    'retry --query state:stuck --yes',
    'token list',
  ];
  return rig.on(EMPTY, async (db) => {
    const { node, ...times } = await alternate({
      node: timed(() => execa(process.execPath, ['-e', ''])),
      ...Object.fromEntries(lines.map((line) => [line, timed(() => db.outdeck(...line.split(' ')))])),
    });
    for (const [line, { ms }] of Object.entries(times))
      printRow(`\`outdeck ${line}\`, beside bare Node`, ' ms', ms, node.ms);
  });
}

export function sdk(rig) {
  return rig.on(EMPTY, async (db) => {
    for (const { name, sdkMicroseconds, plainMicroseconds } of await benchSdk(db.url)) {
      printRow(`${name}, beside plain SQL`, ' µs', sdkMicroseconds, plainMicroseconds);
    }
  });
}

export function firstLoad(rig) {
  return rig.on(outdeckBacklog(SMALL), async (db) => {
    for (const { page, ms, kilobytes } of await timeFirstLoad(db)) {
      printRow(`${page}: first load with data`, ' ms', ms);
      printRow(`${page}: JavaScript, compressed`, ' kB', kilobytes);
    }
  });
}

/** 2,000 events a second for 15 seconds, to a consumer that removes its jobs. */
export function steady(rig) {
  return rig.on(EMPTY, async (db) => {
    const [perTick, ticks] = [20, 1_500];
    const delays = [];
    const consumer = new Worker('orders', async (job) => void delays.push(job.timestamp - job.opts.outdeck.key), {
      connection: { url: db.env.REDIS_URL },
      concurrency: 50,
      removeOnComplete: { count: 0 },
    });
    const worker = db.start([CLI, 'worker']);
    await until(async () => (await db.sql('SELECT FROM outdeck.workers')).length > 0);
    const [startedAt, cpuBefore] = [performance.now(), cpuSeconds(worker.pid)];
    for (let tick = 1; tick <= ticks; tick++) {
      await db.sql(
        `SELECT outdeck.enqueue('orders', ${payloadSql('n', 230)}, $1) FROM generate_series(1, ${perTick}) n`,
        [Date.now()],
      );
      await sleep(Math.max(0, startedAt + tick * 10 - performance.now()));
    }
    const endedAt = performance.now();
    const share = ((cpuSeconds(worker.pid) - cpuBefore) / (endedAt - startedAt)) * 100_000;
    await until(
      async () =>
        delays.length === perTick * ticks &&
        (await db.sql('SELECT FROM outdeck.sent WHERE outcome IS NULL LIMIT 1')).length === 0,
      50,
    );
    printRow('2,000/s with a live consumer: emit to job, p99', ' ms', quantile(delays, 0.99));
    printRow("the worker's share of a core", '%', share);
    printRow('from the last commit until all is settled', ' ms', performance.now() - endedAt);
    await consumer.close();
  });
}

export async function wal() {
  const [polling, log] = await benchAttachedLatency({ cli: CLI });
  printRow('attached table, commit to job, p50: WAL beside polling', ' ms', log.p50Ms, polling.p50Ms);
  printRow('the same, p99', ' ms', log.p99Ms, polling.p99Ms);
  printRow("the idle worker's statements", '/s', log.idleStatementsPerSecond, polling.idleStatementsPerSecond);
}

export async function reads() {
  for (const { name, small, large } of await benchReads()) printRow(name, ' ms', large, small, { atMost: 2 });
}
