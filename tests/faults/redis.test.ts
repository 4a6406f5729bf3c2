import { Queue } from 'bullmq';
import { expect, test } from 'vitest';
import { numbers, testScene } from './scene';

const codesAndText = (findings) => async () => JSON.stringify(await findings());

test('an outage of Redis, from the start or later and however long, spends no attempts and heals unaided', async () => {
  const scene = await testScene({ redisSettings: { appendonly: 'yes' } });
  const { redisServer, enqueueMany, sql, count, untilSent } = scene;
  await redisServer.stop();
  await enqueueMany('orders', 50, { keys: 2 });
  const worker = scene.worker();
  await expect.poll(worker.output).toContain('Cannot use Redis');
  await redisServer.start();
  await untilSent(50);

  await redisServer.stop();
  await enqueueMany('orders', 50, { keys: 2, from: 51 });
  await sql(`UPDATE outdeck.ready SET due_at = now() - interval '30 days'`);
  await expect.poll(codesAndText(scene.findings)).toMatch(/redis/i);
  expect(await count('ready WHERE attempts = 0')).toBe(50);
  await redisServer.start();

  await untilSent(100);
  expect(await scene.waiting('orders')).toEqual(numbers(1, 100));
  expect([await scene.attemptsSpent(), await scene.incidents()]).toEqual([0, []]);
});

test('when Redis fills up in mid-backlog, exactly 100 of 100 arrive, in order, once there is room', async () => {
  const { redis, sql, worker, count, findings, untilSent, waiting, attemptsSpent } = await testScene();
  const emit = `SELECT outdeck.enqueue('orders', json_build_object('n', n, 'padding', repeat('x', 50000)), 'key')
                FROM generate_series($1::integer, $2) n`;
  const { output } = worker();
  await sql(emit, [1, 1]);
  await untilSent(1);
  const used = Number(/used_memory:(\d+)/.exec(await redis.info('memory'))[1]);
  await redis.config('SET', 'maxmemory', used + 1_500_000);

  for (let from = 2; from < 100; from += 11) await sql(emit, [from, from + 10]);

  await expect.poll(output).toContain('OOM');
  expect(await redis.ping()).toBe('PONG');
  expect(await count('sent')).toBeLessThan(100);
  await expect.poll(codesAndText(findings)).toMatch(/memory|full/i);
  await redis.config('SET', 'maxmemory', 0);
  await untilSent(100);
  expect(await waiting('orders')).toEqual(numbers(1, 100));
  expect(await attemptsSpent()).toBe(0);
});

test.each(['wait', 'events', 'marker'])(
  'an add that fails half-way on the key "%s" marks nothing it did not queue, and holds up no other queue',
  async (key) => {
    const { redis, enqueueMany, worker, count, untilSent, waiting, attemptsSpent } = await testScene();
    await redis.set(`bull:orders:${key}`, 'the wrong type');
    await enqueueMany('orders', 20, { keys: 2 });
    await enqueueMany('mail', 20);
    worker();

    await expect.poll(() => count(`queues WHERE name = 'orders' AND error LIKE '%WRONGTYPE%'`)).toBe(1);
    await expect.poll(() => waiting('mail')).toEqual(numbers(1, 20));
    expect(await count(`sent WHERE queue = 'orders'`)).toBe(0);

    await redis.del(`bull:orders:${key}`);
    await untilSent(40);
    expect(await waiting('orders')).toEqual(numbers(1, 20));
    expect(await attemptsSpent()).toBe(0);
  },
);

test('while one queue is stalled, the others flow and actions answer', async () => {
  const { enqueueMany, worker, begin, untilSent, waiting, json } = await testScene();
  worker();
  await enqueueMany('stalled', 1);
  await untilSent(1);
  const owner = await begin();
  await owner.query(`SELECT FROM outdeck.lanes WHERE queue = 'stalled' FOR UPDATE`);

  await enqueueMany('stalled', 9, { from: 2 });
  await enqueueMany('orders', 10);
  await expect.poll(() => waiting('orders')).toEqual(numbers(1, 10));
  await json('pause', 'stalled');
  await json('resume', 'stalled');
  expect(await json('status')).toMatchObject({ pending: 9, sent: 11 });

  await owner.query('ROLLBACK');
  await expect.poll(() => waiting('stalled')).toEqual(numbers(1, 10));
});

test("keys and names that BullMQ reserves are harmless, a replay runs, and the owner's settings stay", async () => {
  const { redis, enqueue, json, waiting, jobs, receive } = await testScene();
  const owned = new Queue('orders', { connection: redis, streams: { events: { maxLen: 77 } } });
  await owned.setGlobalConcurrency(3);
  const settings = await redis.hgetall('bull:orders:meta');
  const reserved = ['123', 'a:b', 'meta', 'completed', '0', 'wait'];
  for (const [n, key] of reserved.entries()) {
    await enqueue('orders', { n }, { key, idempotencyKey: key });
    if (key !== 'a:b') await enqueue(key, { n });
  }

  expect(await json('drain')).toMatchObject({ sent: 11 });
  expect(await redis.hgetall('bull:orders:meta')).toEqual(settings);
  expect(await waiting('meta')).toEqual([2]);
  for (const job of await jobs('orders')) expect(job.id).toMatch(/^[0-9a-f-]{36}-1$/);

  // The first job still exists, so the same job id would swallow the replay.
  await json('replay', '--query', 'key:meta', '--yes');
  await json('drain');
  const received = receive('orders');
  await expect.poll(() => received).toEqual([0, 1, 2, 3, 4, 5, 2]);
});

test('no default fills Redis: completed jobs go after their age, and the guard keeps no key per message', async () => {
  const { redis, sql, enqueueMany, worker, consume, count } = await testScene();
  await sql('UPDATE outdeck.outbox SET completed_job_seconds = 1');
  await enqueueMany('orders', 500, { keys: 500 });
  consume('orders', async () => {}, { concurrency: 20 });
  worker();

  await expect.poll(() => count(`sent WHERE outcome = 'completed'`)).toBe(500);
  await expect.poll(() => redis.dbsize()).toBeLessThan(12);
});
