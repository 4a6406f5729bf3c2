// Promise 11: a message is settled only on evidence, and a job that failed or was lost always shows.
import * as bullmq6 from 'bullmq';
import * as bullmq5 from 'bullmq-5';
import * as earlyBullmq5 from 'bullmq-5-early';
import { expect, onTestFinished, test } from 'vitest';
import { drain } from '@/lib/operations/drain';
import { Sweeper, sweepOnce } from '@/lib/operations/outcomes/sweep';
import { testDatabase } from '../support/outbox';
import { numbers, sized, testScene } from './scene';

const versions = [
  ['6', bullmq6],
  ['5', bullmq5],
  ['5.12', earlyBullmq5],
];

function connected(scene, Class, ...args) {
  const port = Number(new URL(scene.env.REDIS_URL).port);
  const client = new Class(...args.slice(0, -1), { connection: { host: '127.0.0.1', port }, ...args.at(-1) });
  onTestFinished(() => client.close(true));
  return client.on('error', () => {});
}

test.each(versions)(
  'BullMQ %s: every failure is stuck, though removed at once with no worker running',
  async (_, bullmq) => {
    const scene = await testScene();
    const total = sized(1_000, 30_000);
    await scene.enqueueMany('orders', total);
    await drain(scene.outbox);
    const process = async ({ data }) => {
      if (data.n % 100 === 0) throw new bullmq.UnrecoverableError(`Order ${data.n} was declined`);
    };
    const removal = { removeOnFail: { count: 0 }, removeOnComplete: { count: 0 } };
    const consumer = connected(scene, bullmq.Worker, 'orders', process, { concurrency: 50, ...removal });
    await expect.poll(() => scene.redis.exists('bull:orders:wait', 'bull:orders:active')).toBe(0);
    await consumer.close();
    await scene.redis.del('bull:orders:events');

    await sweepOnce(scene.outbox);

    expect(await scene.count(`held WHERE hold = 'consumer' AND error LIKE 'Order % was declined'`)).toBe(total / 100);
    expect(await scene.count(`sent WHERE outcome = 'completed'`)).toBe(total * 0.99);
    const [ledger] = await scene.redis.keys('bull:orders:outdeck:????????');
    const left = [
      scene.redis.scard(`${ledger}:dependencies`),
      scene.redis.hlen(`${ledger}:failed`),
      scene.redis.hlen(`${ledger}:processed`),
    ];
    expect(await Promise.all(left)).toEqual([1, 1, 0]);
  },
);

test.each(versions)(
  'BullMQ %s: a job that fails, is retried there, completes and is removed, all unseen, is settled',
  async (_, bullmq) => {
    const scene = await testScene();
    await scene.enqueueMany('orders', 2);
    await drain(scene.outbox);
    const process = async ({ data, attemptsMade }) => {
      if (data.n === 2 || attemptsMade === 0) throw new bullmq.UnrecoverableError('Declined');
    };
    connected(scene, bullmq.Worker, 'orders', process, { removeOnComplete: { count: 0 } });
    const queue = connected(scene, bullmq.Queue, 'orders', {});
    await expect.poll(() => queue.getFailedCount()).toBe(2);
    await queue.retryJobs();
    await expect.poll(() => scene.redis.exists('bull:orders:wait', 'bull:orders:active')).toBe(0);
    await queue.clean(0, 0, 'failed');

    await sweepOnce(scene.outbox);

    expect(await scene.sql('SELECT id, outcome FROM outdeck.sent')).toEqual([{ id: '1', outcome: 'completed' }]);
    expect(await scene.count(`held WHERE hold = 'consumer'`)).toBe(1);
  },
);

test('four jobs wake four idle workers of a BullMQ 5 that needs a marker for each', async () => {
  const scene = await testScene();
  let running = 0;
  const hang = () => new Promise(() => running++);
  for (const _ of numbers(1, 4)) connected(scene, earlyBullmq5.Worker, 'orders', hang, { drainDelay: 300 });
  await expect.poll(async () => /blocked_clients:(\d+)/.exec(await scene.redis.info('clients'))[1]).toBe('4');
  await scene.enqueueMany('orders', 4);
  await drain(scene.outbox);
  await expect.poll(() => running).toBe(4);
});

test('jobs that a resume by BullMQ 5 drops from the wait list run, ahead of later ones', async () => {
  const scene = await testScene();
  const old = connected(scene, bullmq5.Queue, 'orders', {});
  await old.pause();
  await connected(scene, bullmq6.Queue, 'orders', {}).getJobCounts();
  await expect.poll(() => scene.redis.hget('bull:orders:meta', 'version')).toMatch(/^bullmq:6/);
  await scene.enqueueMany('orders', 5, { keys: 1 });
  await drain(scene.outbox);
  await old.add('other', { n: 0 });
  await old.resume();
  await scene.enqueueMany('orders', 1, { keys: 1, from: 6 });

  scene.worker();

  const received = scene.receive('orders');
  await expect.poll(() => received).toEqual(numbers(0, 6));
});

test.each([
  ['jobs', /-1$/],
  ['the wait list', /:wait$/],
  ['jobs and the ledger', /-1$|outdeck:\w{8}$/],
  ['jobs and the list of unfinished ones', /-1$|dependencies$/],
  ['the receipt', /receipt/],
])('after Redis evicts %s, each event runs once', async (_, evicted) => {
  const scene = await testScene({ redisSettings: { 'maxmemory-policy': 'allkeys-lru' } });
  await scene.enqueueMany('orders', 30, { keys: 3 });
  await drain(scene.outbox);
  await scene.redis.del((await scene.redis.keys('*')).filter((key) => evicted.test(key)));

  await drain(scene.outbox);

  expect(await scene.waiting('orders')).toEqual(numbers(1, 30));
  expect(await scene.count('sent WHERE outcome IS NULL')).toBe(30);
  expect(await scene.incidents()).toEqual([{ queue: 'orders', messages: 30, resent: true }]);
});

test('a job whose id another program took off the wait list is sent again only after two minutes', async () => {
  const scene = await testScene();
  await scene.enqueue('orders', { n: 1 });
  await drain(scene.outbox);
  const taken = await scene.redis.rpop('bull:orders:wait');
  await scene.enqueue('orders', { n: 2 });
  await drain(scene.outbox);
  expect(await scene.waiting('orders')).toEqual([2]);

  await scene.redis.hincrby(`bull:orders:${taken}`, 'timestamp', -121_000);
  await drain(scene.outbox);

  expect(await scene.waiting('orders')).toEqual([2, 1]);
});

test('an evicted job that a consumer ran as an empty one is not taken for completed', async () => {
  const scene = await testScene();
  const eventId = await scene.enqueue('orders', { n: 1 });
  await drain(scene.outbox);
  await scene.redis.del(`bull:orders:${eventId}-1`);
  const received = [];
  scene.consume('orders', async (job) => void received.push(job.data.n));
  await expect.poll(() => scene.redis.zcard('bull:orders:completed')).toBe(1);

  await drain(scene.outbox);

  await expect.poll(() => received).toEqual([undefined, 1]);
});

test('on a Redis that really evicts, each event runs or is stuck', async () => {
  const scene = await testScene({ redisSettings: { 'maxmemory-policy': 'allkeys-lru' } });
  await scene.sql(`SELECT count(outdeck.enqueue('orders', json_build_object('n', n, 'padding', repeat('x', 2000))))
                   FROM generate_series(1, 1500) n`);
  await drain(scene.outbox);
  const used = Number(/used_memory:(\d+)/.exec(await scene.redis.info('memory'))[1]);
  await scene.redis.config('SET', 'maxmemory', used - 1_500_000);
  await expect.poll(() => scene.redis.dbsize()).toBeLessThan(1_200);
  await scene.redis.config('SET', 'maxmemory', 0);

  const received = scene.receive('orders');
  scene.worker();

  const accountedFor = async () => {
    const stuck = await scene.sql(
      `SELECT (payload::json->>'n')::int AS n FROM outdeck.held JOIN outdeck.messages USING (id)`,
    );
    return new Set([...received.filter(Boolean), ...stuck.map(({ n }) => n)]).size;
  };
  await expect.poll(accountedFor).toBe(1_500);
  expect(await scene.count(`sent WHERE outcome = 'gone'`)).toBe(0);
});

test('known failures are not read again when the queue changes', async () => {
  const scene = await testScene();
  await scene.enqueueMany('orders', 100);
  await drain(scene.outbox);
  scene.consume(
    'orders',
    async ({ data }) => {
      if (data.n <= 100) throw new bullmq6.UnrecoverableError('x'.repeat(50_000));
    },
    { concurrency: 20 },
  );
  await expect.poll(() => scene.redis.zcard('bull:orders:failed')).toBe(100);
  await sweepOnce(scene.outbox);
  expect(await scene.count(`held WHERE hold = 'consumer'`)).toBe(100);
  const bytesOut = async () => Number(/total_net_output_bytes:(\d+)/.exec(await scene.redis.info('stats'))[1]);

  const before = await bytesOut();
  for (const n of [101, 102, 103]) {
    await scene.enqueue('orders', { n });
    await drain(scene.outbox);
    for await (const _ of new Sweeper(scene.outbox).sweep());
  }
  expect((await bytesOut()) - before).toBeLessThan(100_000);
});

test.each(['before', 'after'])(
  'a database copied %s it first relayed shares no receipt with its original',
  async (when) => {
    const original = await testScene();
    const seed = await testScene({ env: { REDIS_URL: original.env.REDIS_URL } });
    const template = seed.env.DATABASE_URL.split('/').at(-1);
    if (when === 'after') {
      await seed.enqueue('orders', { n: 0 });
      await drain(seed.outbox);
    }
    await original.sql('SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = $1', [template]);
    const copy = async () => {
      const DATABASE_URL = await testDatabase({ template });
      return testScene({ env: { DATABASE_URL, REDIS_URL: original.env.REDIS_URL } });
    };
    const [a, b] = [await copy(), await copy()];
    const send = async (scene, from, count) => {
      await scene.enqueueMany('orders', count, { from });
      await drain(scene.outbox);
    };
    for (const from of [1, 21, 41]) {
      await send(a, from, 10);
      await send(b, from + 10, 10);
    }
    const own = async () => (await original.waiting('orders')).filter(Boolean).sort((x, y) => x - y);
    expect(await own()).toEqual(numbers(1, 60));
    expect([await a.incidents(), await b.incidents()]).toEqual([[], []]);

    await original.redis.flushall();
    for (const from of numbers(61, 65)) await send(b, from, 1);
    await drain(a.outbox);

    expect(await own()).toEqual(numbers(1, 65));
    expect(await a.count(`sent WHERE outcome IS NOT NULL`)).toBe(0);
  },
);
