import { call } from '@orpc/server';
import * as bullmq6 from 'bullmq';
import * as bullmq5 from 'bullmq-5';
import * as earlyBullmq5 from 'bullmq-5-early';
import { expect, onTestFinished, test } from 'vitest';
import { renderPage } from '@/lib/cli/message-views';
import { JobLogs } from '@/lib/operations/outcomes/job-log';
import { Settler } from '@/lib/operations/outcomes/settler';
import { router } from '@/lib/operations/router';
import { connectionTo } from '../../faults/run/consumers';
import { actionRig } from '../actions/rig';

async function progressRig(options = undefined) {
  const t = await actionRig(options);
  const newSettler = () => {
    const settler = new Settler(t.outbox, new JobLogs(t.outbox));
    return async () => settler.round(await settler.lanes());
  };
  const read = (verb, input, role = 'admin') =>
    call(router.messages[verb], { outbox: 'default', ...input }, t.as(role));
  return { ...t, read, newSettler, settle: newSettler() };
}

test('lists, counts, facets and actions tell waiting, running and done apart', async () => {
  const t = await progressRig();
  await t.enqueueMany('q', 7, { keys: 2 });
  await t.drain();
  await t.enqueue('q');
  const consumer = t.consume('q', ({ data }) => (data.n > 3 ? new Promise(() => {}) : Promise.resolve()), {
    concurrency: 2,
  });
  const idsOf = async (q) => (await t.read('list', { q, order: 'oldest' })).items.map(({ id }) => Number(id));
  await expect.poll(() => t.settle().then(() => idsOf('progress:running'))).toEqual([4, 5]);

  const expected = {
    'progress:done': [1, 2, 3],
    'progress:waiting': [6, 7],
    'progress:waiting,running': [4, 5, 6, 7],
    'progress:done,running': [1, 2, 3, 4, 5],
    'progress:done,waiting': [1, 2, 3, 6, 7],
    '-progress:done': [4, 5, 6, 7, 8],
    'state:sent': [1, 2, 3, 4, 5, 6, 7],
    'state:pending progress:waiting': [],
    'progress:Waiting key:k1': [7],
    'progress:running payload.n:4': [4],
    'progress:running queue:other': [],
  };
  for (const [q, ids] of Object.entries(expected)) {
    expect(await idsOf(q), q).toEqual(ids);
    expect(await t.read('count', { q }), q).toEqual({ count: ids.length, exact: true });
  }
  const facet = async (q) => (await t.read('facets', { q })).progress.map(({ value, count }) => `${count} ${value}`);
  expect(await facet('progress:done')).toEqual(['2 waiting', '2 running', '3 done']);
  expect(await facet('key:k1')).toEqual(['1 waiting', '1 running', '2 done']);
  expect((await t.read('suggest', { q: 'progress:r' })).items).toMatchObject([{ insert: 'running' }]);
  await expect(idsOf('state:running')).rejects.toThrow('Write progress:running.');
  expect(renderPage(await t.read('list', {}))).toMatch(/sent \(waiting\).*sent \(running\).*sent \(completed\)/s);

  await t.act('purge', { q: 'progress:waiting', reason: 'not wanted' });
  expect(await idsOf('state:sent')).toEqual([1, 2, 3, 4, 5]);
  await t.prune();
  expect(await facet('')).toEqual(['0 waiting', '2 running', '0 done']);
  await consumer.close(true);
});

test('a timeline has each failed attempt once, masked, also of a job that completed and was removed', async () => {
  const t = await progressRig({ env: { OUTDECK_MASK: 'email' } });
  const versions = { six: bullmq6, five: bullmq5, early: earlyBullmq5 };
  const timeline = async (id, role = 'viewer') =>
    (await t.read('get', { id: String(id) }, role)).timeline
      .slice(2)
      .map(({ kind, note, detail }) => [kind, detail?.attempt, note]);
  const failed = (attempt) => ['consumer-attempt-failed', attempt, `No mailbox [masked] (${attempt})`];
  const completed = ['completed', undefined, null];
  const thirdAttempts = [];
  const consume = (queue, { Worker }, options = {}) => {
    const work = async ({ data }) => {
      const attempt = ++attempts[queue];
      if (attempt < 3) throw new Error(`No mailbox ${data.email} (${attempt})`);
      if (queue in versions) await new Promise((resolve) => thirdAttempts.push(resolve));
    };
    const worker = new Worker(queue, work, { connection: connectionTo(t.env.REDIS_URL), ...options });
    onTestFinished(() => worker.close(true));
  };
  const attempts = { six: 0, five: 0, early: 0, kept: 0, unseen: 0 };
  for (const queue of Object.keys(attempts)) {
    await t.route(queue, [queue], { options: { backoff: { type: 'fixed', delay: queue === 'five' ? 0 : 5 } } });
    await t.enqueue(queue, { email: 'ann@example.com' });
  }
  await t.drain();
  for (const [queue, bullmq] of Object.entries(versions)) consume(queue, bullmq, { removeOnComplete: { count: 0 } });
  await expect.poll(() => thirdAttempts.length).toBe(3);
  await t.settle();

  consume('kept', bullmq6);
  consume('unseen', bullmq6, { removeOnComplete: { count: 0 } });
  for (const finish of thirdAttempts) finish();
  await expect.poll(async () => (await t.redis.keys('bull:*:outdeck:*:processed')).length).toBe(5);
  // No worker has seen this job yet, so its attempts come from Redis.
  expect(await timeline(4)).toEqual([failed(1), failed(2), completed]);
  await t.redis.del('bull:kept:events');
  // Another worker takes over, and reads the same events again.
  await t.newSettler()();
  await t.redis.flushall();

  for (const id of [1, 2, 3, 4]) expect(await timeline(id)).toEqual([failed(1), failed(2), completed]);
  const unknown = ['consumer-attempt-failed', null, null];
  expect(await timeline(5)).toEqual([unknown, unknown, completed]);
  expect((await timeline(1, 'admin'))[0][2]).toBe('No mailbox ann@example.com (1)');
  const times = async (id) => (await t.read('get', { id })).timeline.map(({ at }) => at !== null);
  expect([await times('1'), await times('4')]).toEqual([
    [true, true, true, true, true],
    [true, true, false, false, true],
  ]);
});
