import { expect, test } from 'vitest';
import { JOBS, numbers, testLink, testScene } from './scene';

test('four workers that start together send each message once, in order', async () => {
  const { enqueueMany, worker, untilSent, waiting, count } = await testScene();
  const queues = ['a', 'b', 'c'];
  for (const queue of queues) await enqueueMany(queue, 2_500, { keys: 1 });

  for (const _ of numbers(1, 4)) worker();

  await untilSent(7_500);
  for (const queue of queues) expect(await waiting(queue)).toEqual(numbers(1, 2_500));
  await expect.poll(() => count('workers')).toBe(4);
});

test('a SIGKILL after the claim, during the send or after the send loses and doubles nothing', async () => {
  const { env, enqueueMany, worker, untilSent, receive, count } = await testScene();
  const [redis, postgres] = [await testLink(env.REDIS_URL), await testLink(env.DATABASE_URL)];
  const received = receive('orders');
  const killAt = async (stage, from) => {
    await enqueueMany('orders', 100, { keys: 1, from });
    const batch = redis.catch(JOBS, stage);
    const victim = worker({ REDIS_URL: redis.url, DATABASE_URL: postgres.url });
    const passage = await batch;
    victim.kill('SIGKILL');
    await victim;
    return passage;
  };

  (await killAt('request', 1)).cut();
  expect(await count('sent')).toBe(0);

  // The batch arrives after its sender died, and the consumer removes its jobs before anyone has marked them.
  (await killAt('request', 101)).release();
  await expect.poll(() => received.length).toBeGreaterThan(0);

  (await killAt('reply', 201)).cut();
  await expect.poll(() => received.length).toBe(300);
  expect(await count('ready')).toBeGreaterThan(0);

  await enqueueMany('orders', 1, { keys: 1, from: 301 });
  worker();
  await untilSent(301);
  await expect.poll(() => received).toEqual(numbers(1, 301));
});

test("frozen workers' queues are taken over within 30 s, and their late writes harm nothing", async () => {
  const { env, enqueueMany, worker, untilSent, receive, incidents } = await testScene();
  const frozen = [];
  for (const [queue, stage] of [
    ['before-send', 'request'],
    ['after-send', 'reply'],
  ]) {
    const link = await testLink(env.REDIS_URL);
    const batch = link.catch(JOBS, stage);
    await enqueueMany(queue, 100, { keys: 1 });
    const sleeper = worker({ REDIS_URL: link.url });
    frozen.push({ queue, sleeper, passage: await batch, received: receive(queue) });
    sleeper.kill('SIGSTOP');
  }
  const heir = worker();
  for (const { queue } of frozen) await enqueueMany(queue, 100, { keys: 1, from: 101 });

  await untilSent(400, { timeout: 30_000 });
  for (const { received } of frozen) await expect.poll(() => received.length).toBe(200);

  heir.kill('SIGKILL');
  for (const { sleeper, passage, queue } of frozen) {
    passage.release();
    sleeper.kill('SIGCONT');
    await enqueueMany(queue, 100, { keys: 1, from: 201 });
  }
  for (const { received } of frozen) await expect.poll(() => received).toEqual(numbers(1, 300));
  await untilSent(600);
  expect(await incidents()).toEqual([]);
});

test('a batch whose reply is lost, or that lands after its sender gave up, is added once', async () => {
  const { env, enqueueMany, worker, untilSent, receive, attemptsSpent, incidents } = await testScene();
  const link = await testLink(env.REDIS_URL);
  const received = receive('orders');
  worker({ REDIS_URL: link.url });

  const answered = link.catch(JOBS, 'reply');
  await enqueueMany('orders', 100, { keys: 1 });
  await expect.poll(() => received.length).toBe(100);
  (await answered).cut();
  await untilSent(100);

  const delayed = link.catch(JOBS, 'request');
  await enqueueMany('orders', 100, { keys: 1, from: 101 });
  const passage = await delayed;
  passage.abandon();
  await expect.poll(() => received.length).toBe(200);
  passage.release();
  await expect.poll(() => passage.server.destroyed).toBe(true);

  await enqueueMany('orders', 1, { keys: 1, from: 201 });
  await expect.poll(() => received).toEqual(numbers(1, 201));
  expect([await attemptsSpent(), await incidents()]).toEqual([0, []]);
});
