// Upgrades from the release under traffic, and opens a demo folder that the release made.
// Usage: npm run test:upgrade -- [--messages 10000000] [--released <built checkout of the release>]
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { Worker } from 'bullmq';
import pg from 'pg';
import { z } from 'zod';
import { bundle } from '../../scripts/bundle.js';
import { scratchDirectory } from '../support/scratch';
import { checksum, loadMessages, sharesOf } from './load';
import {
  background,
  type CommandLine,
  cameTrue,
  commandLine,
  releasedCheckout,
  root,
  sdkOf,
  until,
  withServers,
} from './released';

const PRODUCERS = 4;
const MAX_STALL_MS = 1_000;
/** For this long, a producer's transaction stands in the migration's way. */
const LONG_TRANSACTION_MS = 5_000;

const { values } = parseArgs({
  options: { messages: { type: 'string', default: '50000' }, released: { type: 'string' } },
});
const messages = z.coerce.number().int().min(100).parse(values.messages);
const checkout = await releasedCheckout(values.released);
const sdk = await sdkOf(checkout);
const releasedDist = join(checkout, 'dist');
const currentDist = join(root, '.outdeck', 'upgrade-build');

function check(isMet: boolean, text: string): void {
  console.log(`${isMet ? 'ok    ' : 'FAILED'} ${text}`);
  if (!isMet) process.exitCode = 1;
}

async function json(run: CommandLine, ...args: string[]) {
  // `status` tells of its findings through its exit code too.
  const { stdout } = await run([...args, '--json']).catch((failure: { stdout: string }) => failure);
  return JSON.parse(String(stdout));
}

/** Producers that commit through the released SDK until they are stopped. */
function startTraffic(pool: pg.Pool) {
  const traffic = { committed: [] as string[], errors: [] as string[], longestMs: 0, emit, stop };
  let isRunning = true;

  async function emit(name: string, holdMs = 0): Promise<void> {
    const client = await pool.connect();
    const start = performance.now();
    try {
      await client.query('BEGIN');
      await sdk.emit(client, { topic: 'live', payload: { name }, idempotencyKey: name });
      if (holdMs > 0) await sleep(holdMs);
      await client.query('COMMIT');
      traffic.committed.push(name);
    } catch (error) {
      traffic.errors.push(String(error));
      await client.query('ROLLBACK');
    }
    traffic.longestMs = Math.max(traffic.longestMs, performance.now() - start - holdMs);
    client.release();
  }

  const producers = Array.from({ length: PRODUCERS }, async (_, producer) => {
    for (let n = 0; isRunning; n++) await emit(`live-${producer}-${n}`).then(() => sleep(20));
  });
  async function stop(): Promise<void> {
    isRunning = false;
    await Promise.all(producers);
  }
  return traffic;
}

async function upgradeUnderTraffic(settings: { DATABASE_URL: string; REDIS_URL: string }): Promise<void> {
  const released = commandLine(releasedDist, settings);
  const current = commandLine(currentDist, settings);
  const pool = new pg.Pool({ connectionString: settings.DATABASE_URL });
  const shares = sharesOf(messages);
  console.log(`Loading ${messages.toLocaleString('en')} messages`);
  await released(['migrate']);
  await loadMessages(pool, messages);
  await released(['pause', 'backlog']);
  const before = await checksum(pool, messages);

  // The consumers remove each job, so BullMQ would run one that was sent twice.
  const runs = new Map<string, number>();
  const count = async ({ data }: { data: { name: string } }) =>
    void runs.set(data.name, (runs.get(data.name) ?? 0) + 1);
  const options = { connection: { url: settings.REDIS_URL }, concurrency: 20, removeOnComplete: { count: 0 } };
  const consumers = ['live', 'backlog', 'history'].map((queue) => new Worker(queue, count, options));
  const workers = [background(released, ['worker'])];
  const [oldWorker] = workers;
  const traffic = startTraffic(pool);
  try {
    await until(() => runs.size > 200);
    console.log(`Migrating. So far, the slowest commit took ${Math.round(traffic.longestMs)} ms`);
    traffic.longestMs = 0;
    const start = performance.now();
    const migration = current(['migrate']);
    migration.all?.pipe(process.stdout, { end: false });
    await Promise.all([
      migration.then(() => console.log(`Migrated in ${Math.round((performance.now() - start) / 1000)} s`)),
      traffic.emit('long', LONG_TRANSACTION_MS),
    ]);
    const stallMs = Math.round(traffic.longestMs);

    const reason = (): string | undefined => /[^"]*(upgrade|migration)[^"]*/i.exec(oldWorker.output())?.[0];
    check(await cameTrue(reason, 20), `the old worker said why it stopped: ${reason()}`);
    await traffic.emit('after');
    check(!(await cameTrue(() => runs.has('after'), 12)), 'the old worker sent nothing more');

    const newWorker = background(current, ['worker']);
    workers.push(newWorker);
    await current(['resume', 'backlog']);
    await cameTrue(() => runs.has('after'));
    check((await oldWorker.stop()) === 0, 'the old worker exited cleanly when asked');
    await traffic.stop();

    const expected = new Set(traffic.committed);
    for (let n = 1; n <= shares.backlog; n++) expected.add(`backlog-${n}`);
    await cameTrue(() => runs.size >= expected.size, 60 + expected.size / 500);
    // Long enough for the new worker to have compared every queue's receipt, and to have sent again what it would.
    await sleep(5_000);
    const lost = [...expected].filter((name) => !runs.has(name)).length;
    const doubled = [...runs].filter(([name, times]) => times > 1 || !expected.has(name)).length;
    const { pending, stuck, sent } = await json(current, 'status');
    check(lost === 0, `${lost} lost, of ${traffic.committed.length} live events and a backlog of ${shares.backlog}`);
    check(doubled === 0, `${doubled} sent twice`);
    check(traffic.errors.length === 0, `${traffic.errors.length} commits failed ${traffic.errors[0] ?? ''}`);
    check(stallMs <= MAX_STALL_MS, `the slowest commit during the migration took ${stallMs} ms`);
    check((await checksum(pool, messages)) === before, 'the stored messages are unchanged');
    check(
      pending === 0 && stuck === shares.stuck && sent === shares.sent + expected.size,
      `status counts ${pending} pending, ${stuck} stuck and ${sent} sent`,
    );

    await pool.query(`INSERT INTO outdeck.migrations (name, breaking) VALUES ('9999_later', true)`);
    const hasNoticed = await cameTrue(() => newWorker.output().includes('9999_later'), 20);
    await traffic.emit('later');
    check(
      hasNoticed && !(await cameTrue(() => runs.has('later'), 3)),
      'the new worker stops for a later breaking migration',
    );
  } finally {
    await traffic.stop();
    await Promise.all([
      ...workers.map((worker) => worker.stop()),
      ...consumers.map((consumer) => consumer.close(true)),
    ]);
    await pool.end();
  }
}

/** Starts the demo in `folder`, lets it deliver what it can, and gives its figures. */
async function visitDemo(dist: string, folder: string, orders: number): Promise<{ sent: number; stuck: number }> {
  const inFolder = commandLine(dist, {}, folder);
  const demo = background(inFolder, ['demo', '--no-console']);
  try {
    if (!(await cameTrue(() => demo.output().includes('The demo is running'), 120))) throw new Error(demo.output());
    await inFolder(['seed', '--orders', String(orders)]);
    const outdeck = commandLine(dist, await json(inFolder, 'demo', 'env'));
    await until(async () => (await json(outdeck, 'status')).pending === 0);
    return await json(outdeck, 'status');
  } finally {
    await demo.stop();
  }
}

async function openReleasedDemo(): Promise<void> {
  const folder = scratchDirectory('demo');
  try {
    const before = await visitDemo(releasedDist, folder, 1);
    const after = await visitDemo(currentDist, folder, 10);
    check(
      after.sent > before.sent && after.stuck >= before.stuck,
      `the release's demo opens and goes on: ${before.sent} sent and ${before.stuck} stuck before, ${after.sent} and ${after.stuck} after`,
    );
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

await bundle(currentDist);
await withServers(upgradeUnderTraffic);
await openReleasedDemo();
