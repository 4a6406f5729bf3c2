import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Cluster } from 'ioredis';
import { expect, onTestFinished, test } from 'vitest';
import { ConsumerProcesses } from '../faults/run/consumer-processes';
import { judgeRuns, setUpQueues } from '../faults/run/ordered';
import { Producers, QUEUES } from '../faults/run/producers';
import { runCli, testDatabase } from '../support/outbox';
import { scratchDirectory } from '../support/scratch';
import { expectEverythingWorks, numbers, testApplication } from './support/application';
import { freePort, testRedisNode } from './support/servers';

const password = 'cluster-password';
const SLOTS = [
  [0, 5_460],
  [5_461, 10_922],
  [10_923, 16_383],
];
/** Their hash tags fall on the first, second and third primary. */
const SPREAD = ['{orders}', '{payments}', '{parcels}'];

async function joinCluster(others) {
  const bus = await freePort();
  const lines = ['cluster-enabled yes', `cluster-port ${bus}`, 'cluster-node-timeout 3000'];
  const node = await testRedisNode([...lines, `masterauth ${password}`, 'repl-diskless-sync-delay 0'], { password });
  for (const other of others) await other.admin.cluster('MEET', '127.0.0.1', node.port, bus);
  return Object.assign(node, { id: await node.admin.cluster('MYID') });
}

async function onCluster(prefix = undefined) {
  const nodes = [];
  for (const range of SLOTS) {
    nodes.push(await joinCluster(nodes));
    await nodes.at(-1).admin.cluster('ADDSLOTSRANGE', ...range);
  }
  for (const { admin } of nodes) await expect.poll(() => admin.cluster('INFO')).toContain('cluster_state:ok');

  const hosts = nodes.map(({ port }) => `127.0.0.1:${port}`);
  const redis = new Cluster(hosts, { redisOptions: { password, maxRetriesPerRequest: null } }).on('error', () => {});
  onTestFinished(() => redis.disconnect());
  const env = {
    DATABASE_URL: await testDatabase(),
    REDIS_URL: `redis+cluster://:${password}@${hosts}`,
    OUTDECK_PREFIX: prefix,
  };
  const ownerOf = async (queue) => {
    const slot = await nodes[0].admin.cluster('KEYSLOT', queue);
    return { slot, owner: nodes[SLOTS.findIndex(([, last]) => slot <= last)] };
  };
  const flush = () => Promise.all(nodes.map(({ admin }) => admin.flushall()));
  return { app: await testApplication({ env, redis, prefix }), env, nodes, redis, ownerOf, flush };
}

test('everything works with a hash-tagged prefix', async () => {
  const { app, flush } = await onCluster('{bull}');

  await expectEverythingWorks(app, { flush });
});

test('everything works with hash-tagged queues on different primaries', async () => {
  const { app, flush, ownerOf } = await onCluster();
  const queues = SPREAD.slice(0, 2);
  expect((await ownerOf(queues[0])).owner).not.toBe((await ownerOf(queues[1])).owner);

  await expectEverythingWorks(app, { flush, queues });
});

test('ordered and fair queues run each key in order and alone, past a killed worker and consumer', async () => {
  const { app, env, nodes } = await onCluster('{bull}');
  await setUpQueues(app.json);
  const directory = scratchDirectory('cluster');
  const consumers = new ConsumerProcesses({
    queues: QUEUES,
    journal: join(directory, 'journal'),
    redis: { nodes: nodes.map(({ port }) => `127.0.0.1:${port}`), password },
    prefix: '{bull}',
    declineOneIn: 1_000,
  });
  onTestFinished(() => consumers.close().then(() => rm(directory, { recursive: true })));
  const workers = [app.cli('worker'), app.cli('worker')];
  const producers = new Producers([env.DATABASE_URL]);
  await producers.run(1, () => (producers.acknowledged < 2_000 ? 'full' : 'stop'));
  await producers.settle(app.sql);
  await expect.poll(() => consumers.count()).toBeGreaterThan(200);
  workers[0].kill('SIGKILL');
  await consumers.kill(0);

  const unsettled = async () => {
    if (await app.count(`held WHERE hold = 'consumer'`)) await app.json('retry', '--query', 'state:stuck', '--yes');
    return (await app.count('messages')) - (await app.count(`sent WHERE outcome = 'completed'`));
  };
  await expect.poll(unsettled).toBe(0);

  expect(judgeRuns(consumers, producers)).toMatchObject({ examples: [], lost: 0, outOfOrder: 0, overlapping: 0 });
});

test('a queue without a hash tag is told how to get one, and holds up no other', async () => {
  const { app, env, nodes, redis } = await onCluster();
  await app.emit('orders', 1, 3);
  await app.emit('{mail}', 1, 3);
  app.cli('worker');

  await expect.poll(() => redis.llen('bull:{mail}:wait')).toBe(3);
  await expect.poll(async () => JSON.stringify(await app.findings())).toContain('need a hash tag');
  expect(await app.count(`ready WHERE queue = 'orders' AND attempts = 0`)).toBe(3);

  const REDIS_URL = `redis://:${password}@127.0.0.1:${nodes[0].port}`;
  const { stdout, stderr } = await runCli(['drain'], { ...env, REDIS_URL });
  expect(stdout + stderr).toMatch(/redis\+cluster:\/\/|need a hash tag/);
});

test("a route's prefix gives a queue its hash tag, and moves its jobs to another primary", async () => {
  const { app, redis } = await onCluster();
  await app.emit('orders', 1, 3);
  await app.cli('drain');
  for (const prefix of SPREAD.slice(0, 2)) {
    await app.json('route', 'set', 'orders', 'orders', '--prefix', prefix);
    await app.json('drain');
    expect(await redis.llen(`${prefix}:orders:wait`)).toBe(3);
  }
  expect(await redis.llen(`${SPREAD[0]}:orders:wait`)).toBe(0);
  expect(await app.count('incidents')).toBe(0);
});

test("moving a queue's slot to another primary is no loss", async () => {
  const { app, nodes, redis, ownerOf } = await onCluster();
  const { slot, owner } = await ownerOf('{orders}');
  const heir = nodes.find((node) => node !== owner);
  app.cli('worker');
  await app.emit('{orders}', 1, 100);
  await expect.poll(() => app.count('sent')).toBe(100);

  await heir.admin.cluster('SETSLOT', slot, 'IMPORTING', owner.id);
  await owner.admin.cluster('SETSLOT', slot, 'MIGRATING', heir.id);
  let last = 100;
  const moveSomeKeys = async () => {
    await app.emit('{orders}', ++last, last);
    const keys = await owner.admin.cluster('GETKEYSINSLOT', slot, 10);
    if (keys.length > 0)
      await owner.admin.migrate('127.0.0.1', heir.port, '', 0, 5_000, 'AUTH', password, 'KEYS', keys);
    return keys.length;
  };
  await expect.poll(moveSomeKeys).toBe(0);
  for (const node of [heir, ...nodes]) await node.admin.cluster('SETSLOT', slot, 'NODE', heir.id);

  await expect.poll(() => redis.llen('bull:{orders}:wait')).toBe(last);
  const { received } = app.consume('{orders}');
  await expect.poll(() => received).toEqual(numbers(1, last));
  expect(await app.count('incidents')).toBe(0);
});

test("after a primary fails over to a lagging replica, only that primary's lost jobs are sent again", async () => {
  const { app, nodes, ownerOf } = await onCluster();
  const { owner } = await ownerOf('{orders}');
  const replica = await joinCluster(nodes);
  await expect.poll(() => replica.admin.cluster('REPLICATE', owner.id)).toBe('OK');
  for (const { admin } of nodes) await expect.poll(() => admin.cluster('REPLICAS', owner.id)).toHaveLength(1);
  await replica.admin.readonly();
  app.cli('worker');
  for (const queue of SPREAD) await app.emit(queue, 1, 50);
  await expect.poll(() => replica.admin.llen('bull:{orders}:wait')).toBe(50);

  await replica.admin.config('SET', 'masterauth', 'mistyped');
  await owner.admin.client('KILL', 'TYPE', 'replica');
  for (const queue of SPREAD) await app.emit(queue, 51, 80);
  await expect.poll(() => app.count('sent')).toBe(240);
  await owner.stop();
  for (const queue of SPREAD) await app.emit(queue, 81, 100);

  await expect.poll(() => replica.admin.llen('bull:{orders}:wait')).toBe(100);
  for (const queue of SPREAD) {
    const { received } = app.consume(queue);
    await expect.poll(() => received).toEqual(numbers(1, 100));
  }
  expect(await app.sql('SELECT queue, messages FROM outdeck.incidents')).toEqual([{ queue: '{orders}', messages: 30 }]);
});
