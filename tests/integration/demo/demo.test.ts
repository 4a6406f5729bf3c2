import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { call } from '@orpc/server';
import { Queue } from 'bullmq';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { router } from '@/lib/operations/router';
import { openFleet } from '@/lib/runtime/fleet';
import { runCli, testOutbox } from '../../support/outbox';
import { scratchDirectory } from '../../support/scratch';

async function liveProcesses() {
  const { stdout } = await execa`ps -A -o pid= -o ppid= -o stat=`;
  const rows = stdout.split('\n').map((line) => line.trim().split(/\s+/));
  return rows.filter(([, , state]) => !state.startsWith('Z')).map(([pid, parent]) => ({ pid: +pid, parent: +parent }));
}

function descendants(all, ancestor) {
  return all.filter(({ parent }) => parent === ancestor).flatMap(({ pid }) => [pid, ...descendants(all, pid)]);
}

/** A folder that only its owner can enter, in which commands run with the given settings around them. */
async function checkout(env = {}) {
  const cwd = scratchDirectory('demo');
  await execa`chmod 700 ${cwd}`;
  onTestFinished(() => rm(cwd, { recursive: true, force: true, maxRetries: 5 }));
  const cli = (...args) => runCli(args, env, { cwd, all: true });

  async function start(until = 'The demo is running') {
    const child = cli('demo', '--no-console');
    let printed = '';
    child.all.on('data', (chunk) => {
      printed += chunk;
    });
    await expect.poll(() => printed, { timeout: 90_000, interval: 10 }).toContain(until);
    return async function stop(signal) {
      const started = descendants(await liveProcesses(), child.pid);
      child.kill(signal);
      const result = await child;
      await expect.poll(async () => (await liveProcesses()).filter(({ pid }) => started.includes(pid))).toEqual([]);
      return { ...result, started };
    };
  }

  async function connect() {
    const settings = JSON.parse((await cli('demo', 'env', '--json')).stdout);
    const fleet = openFleet(settings);
    onTestFinished(() => fleet.close());
    const as = { context: { fleet, actor: { kind: 'person', name: 'operator@example.com', role: 'operator' } } };
    const run = (operation, input) => call(operation, { outbox: 'default', ...input }, as);
    const demo = (name, input) => run(router.demo[name], input);
    return { settings, run, demo, status: () => run(router.health.status) };
  }

  return { cwd, cli, start, connect };
}

test('the demo runs a shop apart from its surroundings, can be broken, and stops without a trace', async () => {
  const production = await testOutbox();
  const { cwd, cli, start, connect } = await checkout({ ...production.env, PGSSLMODE: 'require' });
  await writeFile(
    join(cwd, '.env'),
    `OUTDECK_PREFIX=production\r\nOUTDECK_HOME_DATABASE_URL=${production.env.DATABASE_URL}`,
  );
  const stop = await start();
  const { settings, run, demo, status } = await connect();
  const order = (id) => () => demo('order', { id });
  const intervene = (action) => demo('intervene', { action });

  await expect.poll(status).toMatchObject({ pending: 0, causes: { failed: 1, blocked: 1, consumer: 4 } });
  const { chain } = await run(router.messages.get, { id: '1' });
  expect(chain.rows.map(({ depth, message }) => `${depth} ${message.queue}`)).toEqual([
    '0 orders',
    '1 email',
    '1 shipping',
  ]);
  expect((await cli('demo', '--no-console')).stdout).toContain('The demo is already running');
  expect(settings.OUTDECK_PREFIX).toBe('');
  const stranger = await fetch(`${new URL(settings.OUTDECK_DEMO_CONTROL).origin}/settings`, { method: 'POST' });
  expect(stranger.status).toBe(401);

  const placed = await demo('place');
  await expect.poll(order(placed.id)).toMatchObject({ status: 'PLACED', parcels: ['PACKED'] });
  const cancelled = await demo('cancel', { id: placed.id });
  expect(cancelled).toMatchObject({ status: 'CANCELLED', stock: placed.stock + placed.quantity });
  await expect(demo('cancel', { id: placed.id })).rejects.toThrow('cancelled already');
  const emails = ['Thank you for your order', 'Your order is cancelled'];
  await expect.poll(order(placed.id)).toMatchObject({ parcels: ['KEPT'], refunds: [placed.cents], emails });

  // A job can finish before its message is marked as sent.
  await expect.poll(status).toMatchObject({ pending: 0 });
  await intervene('kill-worker');
  await intervene('stop-redis');
  const waiting = await demo('place');
  expect(await demo('state')).toMatchObject({ running: { worker: false, redis: false } });
  await expect.poll(status).toMatchObject({ pending: 1 });
  await expect(intervene('flush-redis')).rejects.toThrow('Redis is not running');
  await intervene('start-redis');
  const shipping = new Queue('shipping', { connection: { url: settings.REDIS_URL } });
  await intervene('flush-redis');
  expect((await intervene('flush-redis')).done).toContain('No job was unfinished');
  await shipping.add('later', {}, { delay: 60_000 }).finally(() => shipping.close());
  expect((await intervene('flush-redis')).done).toContain('1 unfinished job. Start the worker');
  await demo('setOutage', { queue: 'shipping', down: true });
  await intervene('start-worker');
  const stuck = async () => (await run(router.messages.list, { q: `key:${waiting.id} cause:consumer` })).items;
  await expect.poll(stuck).toMatchObject([{ queue: 'shipping', error: expect.stringContaining('503') }]);

  await demo('setOutage', { queue: 'shipping', down: false });
  const key = (await intervene('hold-key')).done.match(/\d+/)[0];
  const held = async () => (await run(router.queues.keys, { queue: 'email' })).items.find((own) => own.key === key);
  await expect.poll(held).toMatchObject({ hold: 'failed', waiting: { count: 1 }, message: { cause: 'consumer' } });
  await intervene('flood-tenant');
  await run(router.messages.retry, { ids: [(await held()).message.id] });
  await expect.poll(order(key)).toMatchObject({ parcels: ['KEPT'], emails });
  const [noisy] = (await run(router.queues.tenants, { queue: 'email' })).items;
  expect([noisy.tenant, noisy.backlog.count > 1_000]).toEqual(['teashop', true]);

  expect(JSON.parse((await cli('seed', '--orders', '3', '--json')).stdout)).toMatchObject({ placed: 3 });
  await demo('setTraffic', { ordersPerSecond: 50 });
  await expect.poll(async () => (await demo('state')).orders[0].id).toBeGreaterThan(waiting.id + 5);

  const stopped = await stop('SIGINT');
  expect(stopped.exitCode).toBe(0);
  expect(stopped.started.length).toBeGreaterThan(4);
  expect((await cli('seed')).stderr).toContain('No demo is running');

  const stopAgain = await start();
  expect(await (await connect()).demo('order', { id: placed.id })).toMatchObject({ refunds: [placed.cents], emails });
  await stopAgain('SIGKILL');
  expect((await cli('demo', 'env')).stderr).toContain('No demo is running');

  expect(await production.redis.dbsize()).toBe(0);
  const traces = `SELECT to_regnamespace('mugshop') AS shop, (SELECT count(*) FROM outdeck.audit)::int AS audit`;
  expect(await production.sql(traces)).toEqual([{ shop: null, audit: 0 }]);
});

test('Ctrl-C half-way leaves nothing running, and nothing that spoils the next start', async () => {
  const { start } = await checkout();
  for (const moment of ['Starting Postgres', 'Migrating', 'Starting the worker']) {
    const stop = await start(moment);
    expect(await stop('SIGINT')).toMatchObject({ exitCode: 0, stdout: '' });
  }
});

test('with no programs and no conda, the demo gives the command that installs them', async () => {
  const bin = scratchDirectory('bin');
  onTestFinished(() => rm(bin, { recursive: true }));
  const { cli } = await checkout({ PATH: bin, XDG_CACHE_HOME: bin });
  expect((await cli('demo')).stderr).toMatch(/lacks[\s\S]+apt-get install -y .*redis-server/);
});

test('outside the demo its operations do not exist, and seed needs a flag to write elsewhere', async () => {
  const t = await testOutbox();
  await expect(call(router.demo.seed, { outbox: 'default' }, t.as())).rejects.toMatchObject({ code: 'NOT_FOUND' });
  const { cli } = await checkout(t.env);
  expect((await cli('seed')).stderr).toContain('--database-url');
  expect((await cli('seed', '--orders', '0')).stderr).toContain('from 1 to');

  await cli('seed', '--orders', '3', '--database-url', t.env.DATABASE_URL);
  expect(await t.json('drain')).toMatchObject({ sent: 3 });
  const jobs = await t.jobs('order-submitted');
  expect(jobs.map(({ data, opts }) => [data.orderId, opts.outdeck.key, opts.outdeck.tenant])).toEqual(
    [1, 2, 3].map((id) => [id, String(id), 'mugshop']),
  );

  const env = { DATABASE_URL: t.env.DATABASE_URL, CHECKPOINT_DISABLE: '1' };
  const drift = await execa({ env, preferLocal: true, reject: false })`prisma migrate diff --config
    lib/demo/shop/prisma.config.ts --from-config-datasource --to-schema lib/demo/shop/schema.prisma --exit-code`;
  expect(drift.exitCode, drift.stdout + drift.stderr).toBe(0);
});
