import { expect, test } from 'vitest';
import { runCli, testRedis } from '../../support/outbox';
import { watchedOutbox } from './support';

async function relaying() {
  const box = await watchedOutbox();
  box.cli('worker');
  await box.finds();
  return box;
}

const sent = (box, count) => expect.poll(async () => (await box.status()).sent).toBe(count);

test('each fault of Redis is named alone, and clears when fixed', async () => {
  const box = await relaying();
  const { redis } = box;
  const doctor = await box.cli('doctor');
  expect([doctor.exitCode, doctor.stdout]).toEqual([0, expect.stringContaining('No findings.')]);

  await redis.config('SET', 'maxmemory-policy', 'allkeys-lru');
  const [evicting] = await box.finds('redis-evicting');
  expect(evicting.evidence[0]).toContain('allkeys-lru');
  await redis.config('SET', 'maxmemory-policy', 'noeviction', 'save', '');
  const [unsaved] = await box.finds('redis-not-persistent');
  for (const { next } of [evicting, unsaved])
    expect(next).toMatchObject({ text: expect.stringContaining("provider's settings"), command: null });
  await redis.call('ACL', 'SETUSER', 'default', '-config', '-client');
  await box.finds();
  await redis.call('ACL', 'SETUSER', 'default', '+@all');
  await redis.config('SET', 'save', '3600 1');

  await redis.config('SET', 'maxmemory', '1');
  await box.enqueue('orders');
  await box.finds('redis-full');
  await redis.config('SET', 'maxmemory', '0');
  box.consume('orders', async () => {});
  await sent(box, 1);
  await box.finds();

  const primary = await testRedis();
  await primary.stop();
  await redis.replicaof('127.0.0.1', new URL(primary.url).port);
  await box.finds('redis-read-only');
  await redis.replicaof('NO', 'ONE');
  await box.finds();

  await box.redisServer.stop();
  await box.enqueue('orders');
  const [status, unwell] = await Promise.all([box.cli('status', '--json'), box.cli('doctor', '--json')]);
  expect([status.exitCode, unwell.exitCode]).toEqual([0, 4]);
  expect(JSON.parse(status.stdout)).toMatchObject({ pending: 1, sent: 1, findings: [{ code: 'redis-down' }] });
  expect(JSON.parse(unwell.stdout)).toMatchObject({ healthy: false, findings: [{ code: 'redis-down' }] });
  await box.redisServer.start();
  await sent(box, 2);
  await box.finds();

  await redis.config('SET', 'maxmemory', '12mb');
  for (let n = 0; n < 30; n++) await box.enqueue('orders', { filler: 'x'.repeat(200_000) });
  expect((await box.finds('finished-jobs-piling-up'))[0].evidence.join()).toMatch(/orders keeps \d+ finished jobs/);
  await sent(box, 32);
  await box.queue('orders').clean(0, 0, 'completed');
  await box.finds();
});

test('a loss is named, and repeated losses ask for a person', async () => {
  const box = await relaying();
  const consumer = box.consume('orders', () => new Promise(() => {}));
  await box.enqueueMany('orders', 3);
  for (const losses of [1, 2, 3]) {
    await sent(box, 3);
    await box.redis.flushall();
    await expect.poll(() => box.sql('SELECT FROM outdeck.incidents')).toHaveLength(losses);
    if (losses === 1) expect((await box.finds('redis-lost-data'))[0].message).toContain('3 messages');
  }
  await box.finds('resending-stopped');
  await box.json('retry', '--query', 'cause:failed queue:orders', '--yes');
  await consumer.close(true);
  box.consume('orders', async () => {});
  await box.sql(`UPDATE outdeck.incidents SET noticed_at = noticed_at - interval '1 min'`);
  await box.finds();
});

test('a worker or a command that is pointed at another Redis is named', async () => {
  const box = await relaying();
  await expect.poll(() => box.sql('SELECT FROM outdeck.redis_binding')).toHaveLength(1);
  const elsewhere = { ...box.env, REDIS_URL: (await testRedis()).url };
  const stray = runCli(['worker'], elsewhere);
  const { findings } = JSON.parse((await runCli(['status', '--json'], elsewhere)).stdout);
  expect(findings).toMatchObject([{ code: 'redis-moved', severity: 'critical' }]);
  expect(await box.finds('redis-moved')).toMatchObject([{ severity: 'warning' }]);
  stray.kill();
  await box.finds();
});
