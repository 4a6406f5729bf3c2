import { expect, test, vi } from 'vitest';
import { requireOwnRedis } from '@/lib/operations/relay/binding';
import { runCli } from '../support/outbox';
import { numbers, sized, testLink, testScene } from './scene';

const NOTICED = { timeout: 10_000 };
const FINISHED = sized(3_000, 1_000_000);

test(`after ${FINISHED} jobs were completed and removed, a flush brings back just the 100 that waited`, {
  timeout: sized(120_000, 570_000),
}, async () => {
  const { enqueueMany, worker, consume, count, redis, untilSent, waiting, incidents } = await testScene();
  const patiently = { timeout: sized(45_000, 540_000), interval: sized(50, 2_000) };
  worker();
  const consumer = consume('orders', async () => {}, { concurrency: 200, removeOnComplete: { count: 0 } });
  for (let from = 1; from <= FINISHED; from += 50_000) {
    await enqueueMany('orders', Math.min(50_000, FINISHED), { keys: 100, from });
  }
  await untilSent(FINISHED, patiently);
  await expect.poll(() => redis.exists('bull:orders:wait', 'bull:orders:active'), patiently).toBe(0);
  await consumer.close();
  await enqueueMany('orders', 100, { keys: 100, from: FINISHED + 1 });
  await untilSent(FINISHED + 100);
  await expect.poll(() => count('sent WHERE outcome IS NULL'), patiently).toBe(100);

  await redis.flushall();

  await expect.poll(incidents, NOTICED).toEqual([{ queue: 'orders', messages: 100, resent: true }]);
  await untilSent(FINISHED + 100);
  expect(await waiting('orders')).toEqual(numbers(FINISHED + 1, FINISHED + 100));
});

test("after a restart from an old snapshot, lost messages go ahead of their keys' pending ones", async () => {
  const { enqueueMany, json, redis, redisServer, waiting, incidents, findings } = await testScene();
  await enqueueMany('orders', 20, { keys: 3 });
  await json('drain');
  await redis.save();
  await enqueueMany('orders', 30, { keys: 3, from: 21 });
  await json('drain');

  await redisServer.stop('SIGKILL');
  await enqueueMany('orders', 10, { keys: 3, from: 51 });
  await redisServer.start();
  await json('drain');

  expect(await waiting('orders')).toEqual(numbers(1, 60));
  expect(await incidents()).toEqual([{ queue: 'orders', messages: 30, resent: true }]);
  expect(JSON.stringify(await findings())).toMatch(/lost/);
});

test('after a failover to a lagging replica, an idle worker sends again what the replica lacks', async () => {
  const scene = await testScene({ redisSettings: { 'repl-diskless-sync-delay': '0' } });
  const replica = await testScene();
  await replica.redis.replicaof('127.0.0.1', new URL(scene.env.REDIS_URL).port);
  const address = await testLink(scene.env.REDIS_URL);
  scene.worker({ REDIS_URL: address.url });
  await scene.enqueueMany('orders', 20, { keys: 3 });
  await expect.poll(() => replica.redis.llen('bull:orders:wait')).toBe(20);
  await replica.redis.replicaof('NO', 'ONE');
  await scene.enqueueMany('orders', 30, { keys: 3, from: 21 });
  await scene.untilSent(50);

  address.pointAt(replica.env.REDIS_URL);
  await scene.redisServer.stop('SIGKILL');

  await expect.poll(scene.incidents, NOTICED).toEqual([{ queue: 'orders', messages: 30, resent: true }]);
  await expect.poll(() => replica.waiting('orders')).toEqual(numbers(1, 50));
});

test('an owner who drains, cleans or obliterates a queue causes no resending', async () => {
  const { enqueueMany, worker, queue, untilSent, count, waiting, incidents } = await testScene();
  const removals = {
    drained: (owned) => owned.drain(),
    cleaned: (owned) => owned.clean(0, 0, 'wait'),
    obliterated: (owned) => owned.obliterate({ force: true }),
  };
  worker();
  for (const name of Object.keys(removals)) await enqueueMany(name, 10);
  await untilSent(30);

  for (const [name, remove] of Object.entries(removals)) await remove(queue(name));
  await expect.poll(() => count(`sent WHERE outcome = 'gone'`)).toBe(30);
  for (const name of Object.keys(removals)) await enqueueMany(name, 1, { from: 11 });

  await untilSent(33);
  for (const name of Object.keys(removals)) expect(await waiting(name)).toEqual([11]);
  expect(await incidents()).toEqual([]);
});

test('the third loss in quick succession waits for a person, whose retry keeps the order', async () => {
  const { enqueueMany, worker, redis, waiting, incidents, json, untilSent } = await testScene();
  await enqueueMany('orders', 10, { keys: 1 });
  worker();
  for (const loss of [1, 2, 3]) {
    await expect.poll(() => waiting('orders')).toEqual(numbers(1, 10));
    await untilSent(10);
    await redis.flushall();
    await expect.poll(incidents, NOTICED).toHaveLength(loss);
  }
  await enqueueMany('orders', 1, { keys: 1, from: 11 });

  await expect.poll(() => json('status')).toMatchObject({ stuck: 11, sent: 0 });
  expect((await incidents()).map(({ resent }) => resent)).toEqual([true, true, false]);
  expect(await waiting('orders')).toEqual([]);

  await json('retry', '--query', 'state:stuck cause:failed', '--yes');
  await expect.poll(() => waiting('orders')).toEqual(numbers(1, 11));
});

test('a worker pointed at another Redis or prefix sends nothing and says why; another name is no move', async () => {
  const { env, enqueueMany, json, worker, waiting, count, incidents, redis } = await testScene();
  const other = await testScene();
  await enqueueMany('orders', 5);
  await json('drain');
  await enqueueMany('orders', 5, { from: 6 });

  const stray = worker({ REDIS_URL: other.env.REDIS_URL });
  await expect
    .poll(stray.output)
    .toMatch(new RegExp(`relays to Redis at .*:${new URL(env.REDIS_URL).port}/0.*confirm-move`));
  for (const elsewhere of [{ REDIS_URL: `${env.REDIS_URL}/1` }, { OUTDECK_PREFIX: 'jobs' }]) {
    const { stderr, exitCode } = await runCli(['drain', '--json'], { ...env, ...elsewhere });
    expect([JSON.parse(stderr.split('\n').at(-1)).code, exitCode]).toEqual(['REDIS_MOVED', 3]);
  }
  expect([await other.redis.dbsize(), await redis.keys('jobs:*'), await count('ready')]).toEqual([0, [], 5]);

  const alias = await testLink(env.REDIS_URL);
  await runCli(['drain'], { ...env, REDIS_URL: alias.url.replace('127.0.0.1', 'localhost') });
  expect(await waiting('orders')).toEqual(numbers(1, 10));
  expect(await incidents()).toEqual([]);

  await runCli(['confirm-move', '--yes'], { ...env, REDIS_URL: other.env.REDIS_URL });
  await expect.poll(() => other.waiting('orders')).toEqual(numbers(1, 10));
});

test('a Redis that keeps nothing is still the same Redis after fifty restarts', async () => {
  const { outbox, redisServer } = await testScene();
  const marker = await requireOwnRedis(outbox, { bind: true });
  const look = () => requireOwnRedis(outbox).catch((error) => (error.code === 'REDIS_MOVED' ? error.code : undefined));

  for (const _ of numbers(1, 50)) {
    await redisServer.stop('SIGKILL');
    await redisServer.start();
    expect(await vi.waitUntil(look, { timeout: 45_000, interval: 10 })).toBe(marker);
  }
});
