import { call } from '@orpc/server';
import { expect, test } from 'vitest';
import { queues } from '@/lib/operations/queues';
import { drain } from '@/lib/operations/relay/drain';
import { routes } from '@/lib/operations/routes';
import { testOutbox } from '../support/outbox';

const outbox = 'default';

test("a pattern fans out with its options, and overlapping routes give a queue one job with the closest pattern's", async () => {
  const t = await testOutbox();
  await t.json('route', 'set', 'order_*', 'shipping', 'email', '--options', '{"attempts": 5}');
  await call(routes.set, { outbox, pattern: 'order_paid', queues: ['email'], options: { attempts: 9 } }, t.as());
  const eventId = await t.enqueue('order_paid');
  await t.enqueue('orderXpaid');
  expect(await drain(t.outbox)).toMatchObject({ sent: 3 });
  expect(await t.jobs('shipping')).toMatchObject([{ id: `${eventId}-1`, name: 'order_paid', opts: { attempts: 5 } }]);
  expect(await t.jobs('email')).toMatchObject([{ id: `${eventId}-1`, opts: { attempts: 9 } }]);
  expect(await t.jobs('orderXpaid')).toHaveLength(1);

  const changed = await call(routes.set, { outbox, pattern: 'order_*', queues: ['billing'] }, t.as());
  expect(changed).toMatchObject({ queues: ['billing'], options: { attempts: 5 } });
  await call(routes.delete, { outbox, pattern: 'order_*' }, t.as());
  expect((await t.json('route', 'list')).items).toMatchObject([{ pattern: 'order_paid' }]);
  const refused = await t.cli('route', 'set', 'a', 'b:c');
  expect(refused).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('contains a colon') });
});

test('a paused queue waits while others flow, and a pause with an end ends by itself', async () => {
  const t = await testOutbox();
  expect(await t.json('pause', 'a', '--reason', 'deploy')).toEqual({
    queue: 'a',
    until: null,
    warning: expect.stringContaining('no queue "a"'),
  });
  for (const topic of ['a', 'b']) await t.enqueue(topic);
  expect(await drain(t.outbox)).toMatchObject({ sent: 1 });
  expect(await t.json('resume', 'a')).toEqual({ queue: 'a', wasPaused: true });
  expect(await call(queues.resume, { outbox, queue: 'a' }, t.as())).toMatchObject({ wasPaused: false });
  await call(queues.pause, { outbox, queue: 'a', for: '300ms' }, t.as());
  await expect.poll(async () => (await drain(t.outbox)).sent).toBe(1);
});

test('back-pressure keeps a queue at its limit, and everything arrives in order', async () => {
  const t = await testOutbox();
  await call(queues.limit, { outbox, queue: 'q', maxDepth: 10 }, t.as());
  await t.enqueueMany('q', 35);
  expect(await drain(t.outbox)).toMatchObject({ sent: 10 });
  expect(await t.sql('SELECT throttled_until > now() AS is_held FROM outdeck.queues')).toEqual([{ is_held: true }]);
  t.cli('worker');
  const seen = [];
  t.consume('q', async (job) => {
    seen.push({ n: job.data.n, isWithinLimit: (await t.redis.llen('bull:q:wait')) <= 10 });
  });
  await expect
    .poll(() => seen)
    .toEqual(Array.from({ length: 35 }, (_, index) => ({ n: index + 1, isWithinLimit: true })));
});
