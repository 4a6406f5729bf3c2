import { call } from '@orpc/server';
import { Redis } from 'ioredis';
import { expect, onTestFinished, test } from 'vitest';
import { drain } from '@/lib/operations/drain';
import { HealthCache } from '@/lib/operations/health/sharing';
import { checkUp } from '@/lib/operations/health/status';
import { router } from '@/lib/operations/router';
import { inspectQueues } from '@/lib/queue/health-queues';
import { watchedOutbox } from './support';

const MINUTE_AGO = () => Date.now() - 60_000;

/** Sends jobs that look a minute old. */
async function sendOld(box, queue, count) {
  await box.enqueueMany(queue, count);
  await drain(box.outbox);
  const ids = await box.redis.lrange(`bull:${queue}:wait`, 0, -1);
  await Promise.all(ids.map((id) => box.redis.hset(`bull:${queue}:${id}`, 'timestamp', MINUTE_AGO())));
  return ids;
}

async function unconsumed(box) {
  const { findings } = await checkUp({ ...box.outbox, health: new HealthCache() });
  return findings.filter(({ code }) => code === 'no-consumer');
}
const subjects = async (box) => (await unconsumed(box)).map(({ subject }) => subject).sort();

test('without CLIENT LIST, a dead consumer is found however it died, and a live one never is', async () => {
  const box = await watchedOutbox();
  await box.redis.call('ACL', 'SETUSER', 'default', '-client|list');

  await sendOld(box, 'never-started', 2);

  const [abandoned] = await sendOld(box, 'died-in-a-job', 1);
  const dying = box.consume('died-in-a-job', () => new Promise(() => {}));
  await expect.poll(() => box.queue('died-in-a-job').getActiveCount()).toBe(1);
  await box.redis.hset(`bull:died-in-a-job:${abandoned}`, 'processedOn', MINUTE_AGO());

  await sendOld(box, 'died-before-a-retry', 1);
  const [retried] = await box.redis.lpop('bull:died-before-a-retry:wait', 1);
  await box.redis.zadd('bull:died-before-a-retry:delayed', MINUTE_AGO() * 4096, retried);

  await sendOld(box, 'slow', 3);
  box.consume('slow', () => new Promise(() => {}));
  await sendOld(box, 'rate-limited', 3);
  box.consume('rate-limited', async () => {}, { limiter: { max: 1, duration: 600_000 } });
  await expect.poll(() => box.queue('rate-limited').getCompletedCount()).toBe(1);
  await expect.poll(() => box.queue('slow').getActiveCount()).toBe(1);
  expect(await subjects(box)).toEqual(['died-before-a-retry', 'never-started']);

  await dying.close(true);
  // What the passing of 30 seconds does.
  await box.redis.del(`bull:died-in-a-job:${abandoned}:lock`, 'bull:died-in-a-job:stalled-check');
  expect(await subjects(box)).toEqual(['died-before-a-retry', 'died-in-a-job', 'never-started']);
});

test('a consumer that is always caught between two jobs is not dead', async () => {
  const box = await watchedOutbox();
  await sendOld(box, 'orders', 500);
  const rotating = setInterval(() => box.redis.rpoplpush('bull:orders:wait', 'bull:orders:wait'), 20);
  onTestFinished(() => clearInterval(rotating));
  expect(await subjects(box)).toEqual([]);
  clearInterval(rotating);
  await box.redis.ping();
  expect(await unconsumed(box)).toMatchObject([{ evidence: [expect.any(String), '0 consumers connected'] }]);
});

test('workers count as consumers by the client names of every BullMQ port', async () => {
  const box = await watchedOutbox();
  await box.enqueue('orders');
  for (const connectionName of ['bull:orders', 'bull:orders:w:billing', 'bull:orders:qe', 'bull:orders-eu']) {
    const client = new Redis(box.redisServer.url, { connectionName });
    onTestFinished(() => client.disconnect());
    await client.ping();
  }
  box.consume('orders', async () => {}, { name: 'node' });
  const consumers = async () =>
    (await call(router.queues.list, { outbox: 'default' }, box.as())).items[0].jobs.consumers;
  await expect.poll(consumers).toBe(3);
});

test.each(['allowed', 'forbidden'])(
  'with CLIENT LIST %s, a live consumer is known while BullMQ has not renewed its key',
  async (clientList) => {
    const box = await watchedOutbox();
    if (clientList === 'forbidden') await box.redis.call('ACL', 'SETUSER', 'default', '-client|list');
    await sendOld(box, 'orders', 1);
    await box.enqueue('idle');
    box.consume('orders', async () => {}, { prefix: 'other' });
    box.consume('idle', async () => {});
    const keys = ['other:orders:stalled-check', 'bull:idle:stalled-check'];
    await expect.poll(() => box.redis.exists(keys)).toBe(2);
    // With CLIENT LIST, even a process that has never seen the key knows.
    if (clientList === 'forbidden') await checkUp(box.outbox);

    await box.redis.del(keys);
    const { findings } = await checkUp(box.outbox);
    expect(findings.filter(({ subject }) => subject === 'orders')).toMatchObject([{ code: 'wrong-prefix' }]);
    expect((await inspectQueues(box.outbox.redis, ['idle'])).get('idle')).toMatchObject(
      clientList === 'allowed' ? { consumers: 1 } : { listening: true },
    );
  },
);

test("another program's connection is no consumer, whatever its name", async () => {
  const box = await watchedOutbox();
  await sendOld(box, 'orders', 1);
  await box.redis.client('SETNAME', 'cache:orders');
  expect(await subjects(box)).toEqual(['orders']);
});
