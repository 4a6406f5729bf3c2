// Promises 9 and 10, on unchanged BullMQ workers.
import { setTimeout as sleep } from 'node:timers/promises';
import * as bullmq6 from 'bullmq';
import * as bullmq5 from 'bullmq-5';
import * as earlyBullmq5 from 'bullmq-5-early';
import { expect, onTestFinished, test } from 'vitest';
import { drain } from '@/lib/operations/drain';
import { sweepOnce } from '@/lib/operations/outcomes/sweep';
import { withLanes } from '@/lib/operations/relay/lanes';
import { changeOrdering } from '@/lib/operations/relay/ordering';
import { actionRig } from '../integration/actions/rig';
import { numbers } from './scene';

async function orderedScene({ ordered = true, skipsFailures = false, fair = false, options = {} } = {}) {
  const t = await actionRig();
  let current = { ordered: false, skipsFailures: false };
  const set = (to) =>
    withLanes(t.outbox, ['q'], async (held) => {
      await changeOrdering(t.outbox, held, 'q', { from: current, to });
      await t.sql(
        `INSERT INTO outdeck.queues (name, ordered, skips_failures, fair) VALUES ('q', $1, $2, $3)
         ON CONFLICT (name) DO UPDATE SET ordered = $1, skips_failures = $2`,
        [to.ordered, to.skipsFailures, fair],
      );
      current = to;
    });
  await set({ ordered, skipsFailures });
  await t.route('q', ['q'], { options: { attempts: 3, backoff: { type: 'fixed', delay: 5 }, ...options } });

  const done = [];
  const overlaps = [];
  const running = new Set();
  return {
    ...t,
    set,
    done,
    overlaps,
    doneOf: (key) => done.filter((job) => job.key === key).map(({ n }) => n),
    /** Starts a consumer that notes each completed job, and each job that starts while another of its key runs. */
    run(work = async () => {}, options = {}, { Worker } = bullmq6) {
      const connection = { host: '127.0.0.1', port: Number(new URL(t.env.REDIS_URL).port) };
      const process = async (job) => {
        const { key, tenant } = job.opts.outdeck;
        if (key && running.has(key)) overlaps.push(job.data.n);
        running.add(key);
        await work(job).finally(() => running.delete(key));
        done.push({ key, tenant, n: job.data.n });
      };
      const worker = new Worker('q', process, { connection, concurrency: 20, ...options }).on('error', () => {});
      onTestFinished(() => worker.close(true));
      return worker;
    },
    /** Does what a worker would, until the check passes. */
    until: (read) => expect.poll(() => drain(t.outbox).then(read)),
  };
}

const failing =
  (...ns) =>
  async ({ data }) => {
    if (ns.includes(data.n)) throw new bullmq6.UnrecoverableError(`${data.n} was declined`);
  };
const REMOVING = { removeOnComplete: { count: 0 }, removeOnFail: { count: 0 } };

test('consumers on BullMQ 5 and 6 run each key in order and alone, through retries and past its window', async () => {
  const t = await orderedScene();
  await t.enqueueMany('q', 1_500, { keys: 5 });
  const flaky = async (job) => {
    if (job.data.n % 7 === 0) await sleep(2);
    if (job.data.n % 31 === 0 && !job.failedReason) throw new Error('Try again');
  };
  t.run(flaky);
  t.run(flaky, REMOVING, bullmq5);
  t.run(flaky, REMOVING, earlyBullmq5);
  t.cli('worker');

  await expect.poll(() => t.done.length).toBe(1_500);
  for (const key of numbers(0, 4)) expect(t.doneOf(`k${key}`)).toEqual(numbers(1, 1_500).filter((n) => n % 5 === key));
  expect(t.overlaps).toEqual([]);
  await expect
    .poll(() => t.sql(`SELECT outcome, count(*)::int FROM outdeck.sent GROUP BY 1`))
    .toEqual([{ outcome: 'completed', count: 1_500 }]);
  await expect.poll(() => t.redis.keys('bull:q:outdeck:*:[gk][ae]*')).toEqual([]);
});

test('a busy key neither fills Redis nor starves the others, and goes on while no worker runs', async () => {
  const t = await orderedScene();
  await t.enqueueMany('q', 4_000, { keys: 4 });
  await t.enqueue('q', { n: 0 }, { key: 'quiet' });
  await t.enqueue('q', { n: -1 });
  await t.drain();
  expect(await t.places()).toEqual({ sent: 802, queued: 3_200 });

  t.run(undefined, { concurrency: 1 });

  await expect.poll(() => t.done.length).toBe(802);
  expect(t.done.slice(0, 6).map(({ n }) => n)).toEqual([1, 2, 3, 4, 0, -1]);
});

test.each([
  ['retry', (t) => t.act('retry', { q: 'cause:consumer' }), [1, 2, 3, 4, 5]],
  ['purge', (t) => t.act('purge', { q: 'cause:consumer', reason: 'Bad' }), [1, 3, 4, 5]],
  ['retry in BullMQ', async (t) => (await t.queue('q').getFailed())[0].retry(), [1, 2, 3, 4, 5]],
  ['change to skipping', (t) => t.set({ ordered: true, skipsFailures: true }), [1, 3, 4, 5]],
])('a job that fails for good blocks only its key, until a %s', async (_, fix, expected) => {
  const t = await orderedScene();
  await t.enqueueMany('q', 4, { keys: 1 });
  await t.enqueue('q', { n: 9 }, { key: 'other' });
  const broken = t.run(failing(2), { removeOnFail: { count: 0 } });
  await t.until(t.places).toEqual({ sent: 2, consumer: 1, blocked: 2 });
  await t.enqueueMany('q', 1, { keys: 1, from: 5 });
  await t.until(t.places).toEqual({ sent: 2, consumer: 1, blocked: 3 });
  expect([t.doneOf('k0'), t.doneOf('other')]).toEqual([[1], [9]]);
  await broken.close();

  t.run();
  await fix(t);

  await t.until(() => t.doneOf('k0')).toEqual(expected);
});

test('with skip, a failed job is stuck and its key goes on', async () => {
  const t = await orderedScene({ skipsFailures: true });
  await t.enqueueMany('q', 5, { keys: 1 });
  t.run(failing(2, 3), REMOVING);
  await t.until(() => t.doneOf('k0')).toEqual([1, 4, 5]);
  await t.until(t.places).toEqual({ sent: 3, consumer: 2 });
});

test.each([
  ['removes a job in the middle', async (t, ids) => t.queue('q').remove(ids[2]), [1, 2, 4, 5]],
  ['removes the first job', async (t, ids) => t.queue('q').remove(ids[0]), [2, 3, 4, 5]],
  ['drains the queue', (t) => t.queue('q').drain(), [2, 3, 4, 5]],
  ['flushes Redis', (t) => t.redis.flushall(), [1, 2, 3, 4, 5]],
  ['lets Redis evict the first job', (t, ids) => t.redis.del(`bull:q:${ids[0]}`), [1, 2, 3, 4, 5]],
  ['lets Redis evict a job in the middle', (t, ids) => t.redis.del(`bull:q:${ids[2]}`), [1, 2, 3, 4, 5]],
])('a key goes on in order after an owner %s', async (_, disturb, expected) => {
  const t = await orderedScene();
  const ids = [];
  for (const n of numbers(1, 5)) ids.push(`${await t.enqueue('q', { n }, { key: 'a' })}-1`);
  await t.drain();
  await disturb(t, ids);
  await t.drain();

  t.run(() => sleep(5), REMOVING);

  await t.until(() => t.doneOf('a').filter(Boolean)).toEqual(expected);
  await t.until(() => t.sql('SELECT FROM outdeck.sent WHERE outcome IS NULL')).toEqual([]);
  expect(t.overlaps).toEqual([]);
});

test('once order is turned on, new jobs wait for all older ones of their key; once it is off, nothing waits', async () => {
  const t = await orderedScene({ ordered: false });
  const finish = new Map();
  t.run(({ data }) => (data.n <= 2 ? new Promise((resolve) => finish.set(data.n, resolve)) : sleep(0)));
  await t.enqueueMany('q', 2, { keys: 1 });
  await t.until(() => finish.size).toBe(2);
  await t.set({ ordered: true, skipsFailures: false });
  await t.enqueueMany('q', 300, { keys: 1, from: 3 });
  await t.drain();

  finish.get(2)();
  await t.until(() => t.doneOf('k0')).toEqual([2]);
  await sweepOnce(t.outbox);
  expect(await t.queue('q').getJobCounts('active', 'prioritized')).toMatchObject({ active: 1, prioritized: 0 });
  finish.get(1)();
  await expect.poll(() => sweepOnce(t.outbox).then(() => t.doneOf('k0'))).toEqual([2, 1, ...numbers(3, 200)]);

  await t.set({ ordered: false, skipsFailures: false });
  await t.until(() => t.done.length).toBe(302);
});

const emitFor = (t, tenant, count, key = 'NULL') =>
  t.sql(
    `SELECT count(outdeck.enqueue('q', json_build_object('n', n), ${key}, $1)) FROM generate_series(1, ${count}) n`,
    [tenant],
  );

test.each([false, true])('tenants take turns, and one that is alone gets it all (ordered: %s)', async (ordered) => {
  const t = await orderedScene({ ordered, fair: true });
  await emitFor(t, 'noisy', 3_000, `'n' || n % 50`);
  await t.drain();
  await emitFor(t, 'small', 3, `'s'`);
  await t.drain();

  t.run(undefined, { concurrency: 1 });
  t.cli('worker');

  await expect.poll(() => t.done.length).toBe(3_003);
  expect(t.done.findIndex(({ tenant }) => tenant === 'small')).toBeLessThan(30);
  expect([t.doneOf('s'), t.doneOf('n7')]).toEqual([[1, 2, 3], numbers(1, 3_000).filter((n) => n % 50 === 7)]);
});

test.each([false, true])(
  "a tenant's pause holds its messages, and later ones with their keys (fair: %s)",
  async (fair) => {
    const t = await orderedScene({ ordered: false, fair });
    await t.sql(`INSERT INTO outdeck.tenant_pauses (queue, tenant, paused_by) VALUES ('q', 'a', 'test')`);
    await t.enqueue('q', { n: 1 }, { tenant: 'a', key: 'shared' });
    await t.enqueue('q', { n: 2 }, { tenant: 'b', key: 'shared' });
    await t.enqueue('q', { n: 3 }, { tenant: 'b' });
    await t.drain();
    expect([await t.numbers('q'), await t.places()]).toEqual([[3], { sent: 1, queued: 2 }]);

    await t.sql('DELETE FROM outdeck.tenant_pauses');

    await t.until(() => t.numbers('q')).toEqual([3, 1, 2]);
  },
);
