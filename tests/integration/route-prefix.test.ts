import { call } from '@orpc/server';
import { Queue } from 'bullmq';
import { expect, test } from 'vitest';
import { drain } from '@/lib/operations/drain';
import { sweepOnce } from '@/lib/operations/outcomes/sweep';
import { router } from '@/lib/operations/router';
import { testOutbox } from '../support/outbox';

const outbox = 'default';

async function withRoute(settings = {}) {
  const t = await testOutbox();
  const set = (change) => call(router.routes.set, { outbox, pattern: 'order', queues: ['q'], ...change }, t.as());
  await set(settings);
  const outcomes = async () => {
    await drain(t.outbox);
    await sweepOnce(t.outbox);
    return t.sql('SELECT outcome, count(*)::int FROM outdeck.sent GROUP BY 1');
  };
  return { ...t, set, outcomes };
}

test("a route's jobs have its name and prefix, and are followed, repaired and reset there", async () => {
  const t = await withRoute({ jobName: 'ship', prefix: 'app' });
  const waiting = () => new Queue('q', { connection: t.redis, prefix: 'app' }).getJobs(['waiting'], 0, -1, true);
  await expect(t.set({ pattern: 'refund' })).rejects.toThrow('A queue has one prefix');
  await t.queue('old').add('job', {});
  await expect(t.set({ pattern: 'old', prefix: 'app', keep: true })).rejects.toThrow('cannot be kept as it is');
  await t.enqueue('order');
  await t.sql(`SELECT outdeck.enqueue('order', '{}', job => '{"name": "own"}')`);
  await drain(t.outbox);
  expect((await waiting()).map(({ name }) => name)).toEqual(['ship', 'own']);
  expect(await t.redis.keys('bull:*q:*')).toEqual([]);
  t.outbox.redis.queuePrefixes.clear();
  expect((await call(router.messages.get, { outbox, id: '1' }, t.as())).job.state).toBe('waiting');
  expect((await call(router.queues.get, { outbox, queue: 'q' }, t.as())).jobs.waiting).toBe(2);

  await t.redis.del(await t.redis.keys('app:*'));
  await drain(t.outbox);
  expect(await waiting()).toHaveLength(2);
  await call(router.reset, { outbox, confirm: true }, t.as());
  expect(await waiting()).toEqual([]);

  await t.enqueue('order');
  t.consume('q', async () => {}, { prefix: 'app' });
  await expect.poll(t.outcomes).toEqual([{ outcome: 'completed', count: 1 }]);
  await call(router.routes.delete, { outbox, pattern: 'order' }, t.as());
  await t.enqueue('q');
  await drain(t.outbox);
  expect(await t.jobs('q')).toHaveLength(1);
});

test.each([false, true])(
  'a new prefix takes over the jobs that wait, and loses or repeats none (ordered: %s)',
  async (ordered) => {
    const t = await withRoute();
    if (ordered) await call(router.queues.set, { outbox, queue: 'q', ordered }, t.as());
    const seen = [];
    const consume = (prefix) => t.consume('q', async ({ data }) => void seen.push(`${prefix} ${data.n}`), { prefix });
    const send = async (from) => {
      await t.enqueueMany('order', 3, { keys: 1, from });
      await drain(t.outbox);
    };
    await send(1);
    expect((await t.set({ prefix: 'app' })).notes).toEqual([expect.stringContaining('"app" instead of "bull"')]);
    const first = consume('app');
    await first.waitUntilReady();
    await expect.poll(() => t.redis.client('LIST')).toContain('name=app:');
    await send(4);
    // These workers are there, so they finish their jobs, and the queue returns to a prefix that it has had.
    await t.set({ prefix: null });
    await send(7);
    consume('bull');
    await expect.poll(t.outcomes).toEqual([{ outcome: 'completed', count: 9 }]);
    expect(seen).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9].map((n) => `${n <= 6 ? 'app' : 'bull'} ${n}`));
    expect(await t.sql('SELECT FROM outdeck.incidents')).toEqual([]);
  },
);

test("a prefix stays while a job runs under it, and the route's other queues keep their jobs", async () => {
  const t = await withRoute({ queues: ['idle', 'q'] });
  await t.enqueueMany('order', 2);
  await drain(t.outbox);
  t.consume('q', () => new Promise(() => {}));
  await expect.poll(() => t.redis.llen('bull:q:active')).toBe(1);
  await expect(t.set({ queues: ['idle', 'q'], prefix: 'app' })).rejects.toThrow('have not finished the jobs of q');
  expect(await t.jobs('idle')).toHaveLength(2);
  expect(await t.jobs('q')).toHaveLength(1);
  expect((await call(router.routes.list, { outbox }, t.as())).items[0].prefix).toBeUndefined();
});
