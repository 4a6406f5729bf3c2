import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { benchAttachedLatency } from '../attach';
import { benchReads } from '../reads';
import { benchSdk } from '../sdk';
import { outdeckBacklog, STANDARD } from '../support/backlogs';
import { timeFirstLoad } from '../support/console';
import { alternate, cpuSeconds } from '../support/measure';
import { timeWorker } from '../support/relays';
import { printRow } from '../support/report';
import { CLI } from '../support/rig';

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

export async function wal() {
  const [polling, log] = await benchAttachedLatency({ cli: CLI });
  printRow('attached table, commit to job, p50: WAL beside polling', ' ms', log.p50Ms, polling.p50Ms);
  printRow('the same, p99', ' ms', log.p99Ms, polling.p99Ms);
  printRow("the idle worker's statements", '/s', log.idleStatementsPerSecond, polling.idleStatementsPerSecond);
}

export async function reads() {
  for (const { name, small, large } of await benchReads()) printRow(name, ' ms', large, small, { atMost: 2 });
}
