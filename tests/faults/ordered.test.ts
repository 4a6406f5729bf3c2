// Promise 9, on unchanged BullMQ workers.
import { setTimeout as sleep } from 'node:timers/promises';
import * as bullmq6 from 'bullmq';
import * as bullmq5 from 'bullmq-5';
import * as earlyBullmq5 from 'bullmq-5-early';
import pg from 'pg';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Sweeper, sweepOnce } from '@/lib/operations/outcomes/sweep';
import { RelayMemory, relayTurn } from '@/lib/operations/relay/turn';
import { nextUnsettled } from '@/lib/store/outcomes/followed';
import { recordConsumerFailures } from '@/lib/store/outcomes/settle';
import { lineScene } from './line-scene';
import { numbers } from './scene';

const orderedScene = (settings = {}) => lineScene({ ordered: true, ...settings });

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
  ['6', bullmq6],
  ['5.12', earlyBullmq5],
])('a crowd of new keys gets few turns ahead of older jobs, unless it is urgent (BullMQ %s)', async (_, bullmq) => {
  const t = await orderedScene({ options: { priority: 5 } });
  await t.enqueueMany('q', 100, { keys: 2 });
  await t.sql(
    `SELECT count(outdeck.enqueue('q', json_build_object('n', n), 'new' || n)) FROM generate_series(101, 1400) n`,
  );
  await t.drain();
  await t.route('urgent', ['q'], { options: { priority: 2 } });
  await t.enqueue('urgent', { n: 0 }, { key: 'urgent' });
  await t.drain();

  t.run(undefined, { concurrency: 1 }, bullmq);

  await expect.poll(() => t.done.length).toBe(1_401);
  const order = t.done.map(({ n }) => n);
  expect(order[0]).toBe(0);
  expect(order.filter((n) => n > 100)).toEqual(numbers(101, 1_400));
  // The first 1,000 runnable jobs take plain turns. Of the other 302, one runs for every 20 older jobs.
  expect(order.indexOf(100)).toBeGreaterThan(1_100);
  expect(order.indexOf(100)).toBeLessThan(1_110);
});

test('a walk over many waiting jobs is spread over sweeps, and still finds a lost one', async () => {
  const t = await orderedScene();
  await t.enqueueMany('q', 2_100, { keys: 2_100 });
  const id = await t.enqueue('q', { n: 0 }, { key: 'last' });
  await t.drain();
  await t.redis.del(`bull:q:${id}-1`);
  const sweeper = new Sweeper(t.outbox, undefined, 0);
  const lossesAfterSweep = async () => {
    for await (const _chunk of sweeper.sweep());
    return (await t.sql('SELECT FROM outdeck.incidents')).length;
  };

  expect([await lossesAfterSweep(), await lossesAfterSweep()]).toEqual([0, 1]);
});

test('a spread walk ends although the queue outgrows it, so the next one finds a job lost behind it', async () => {
  const t = await lineScene();
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const sweeper = new Sweeper(t.outbox, undefined, 0);
  const growAndSweep = async (count) => {
    await t.enqueueMany('q', count);
    // A drain would sweep too.
    await relayTurn(t.outbox, 'q', { maxMessages: 10_000, upTo: 'Infinity' }, new RelayMemory());
    vi.advanceTimersByTime(6_000);
    for await (const _chunk of sweeper.sweep());
  };
  await growAndSweep(2_000);
  await growAndSweep(1_000);
  await t.redis.del(`bull:q:${await t.redis.lindex('bull:q:wait', -1_500)}`);

  for (let sweeps = 0; sweeps < 3; sweeps++) await growAndSweep(1_000);

  expect(await t.sql('SELECT FROM outdeck.incidents')).toHaveLength(1);
});

test('the job that begins a crowd does not tie with the one before it', async () => {
  const t = await orderedScene();
  await t.enqueue('q', { n: 0 });
  await t.drain();
  await t.enqueueMany('q', 1_000);
  await t.drain();

  const [, before, , last] = await t.redis.zrange('bull:q:prioritized', -2, -1, 'WITHSCORES');
  expect(Number(last)).toBeGreaterThan(Number(before));
});

test('a refill gives a key 200 jobs, however quickly its consumers took the last ones', async () => {
  const t = await orderedScene();
  await t.enqueueMany('q', 500, { keys: 1 });
  const memory = new RelayMemory();
  const refill = () => relayTurn(t.outbox, 'q', { maxMessages: 10_000, upTo: 'Infinity' }, memory);
  expect((await refill()).sent).toBe(200);
  const consumer = t.run();
  await expect.poll(() => t.done.length).toBe(200);
  await consumer.close();

  expect((await refill()).sent).toBe(200);
});

test.each([
  ['retry', (t) => t.act('retry', { q: 'cause:consumer' }), [1, 2, 3, 4, 5]],
  ['purge', (t) => t.act('purge', { q: 'cause:consumer', reason: 'Bad' }), [1, 3, 4, 5]],
  ['retry in BullMQ', async (t) => (await t.queue('q').getFailed())[0].retry(), [1, 2, 3, 4, 5]],
  ['retry of all failed jobs in BullMQ', (t) => t.queue('q').retryJobs(), [1, 2, 3, 4, 5]],
  ['change to skipping', (t) => t.set({ onFailure: 'skip' }), [1, 3, 4, 5]],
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

/** Has a consumer fail the job with this number for good, and leaves that unnoticed. */
async function failUnnoticed(t, n, bullmq = bullmq6) {
  await t.drain();
  const consumer = t.run(failing(n), {}, bullmq);
  await expect.poll(() => t.queue('q').getFailedCount()).toBe(1);
  await consumer.close();
}

test.each([
  ['5', bullmq5],
  ['5.12', earlyBullmq5],
])('a failure on BullMQ %s releases no successor', async (_, bullmq) => {
  const t = await orderedScene();
  await t.enqueueMany('q', 4, { keys: 1 });
  await failUnnoticed(t, 2, bullmq);
  await t.until(t.places).toEqual({ sent: 1, consumer: 1, blocked: 2 });
  expect(t.doneOf('k0')).toEqual([1]);
});

test('a failed job that is cleaned away before a worker sees it still holds its key', async () => {
  const t = await orderedScene();
  await t.enqueueMany('q', 3, { keys: 1 });
  await failUnnoticed(t, 1);
  await t.queue('q').clean(0, 0, 'failed');
  await t.until(t.places).toEqual({ consumer: 1, blocked: 2 });
});

test.each([
  ['is noticed again', async () => {}, 0],
  ['is retried in BullMQ', (t) => t.queue('q').retryJobs(), 1],
])('a worker crashes as it blocks a key, and the failure %s', async (_, meanwhile, incidents) => {
  const t = await orderedScene();
  await t.enqueueMany('q', 3, { keys: 1 });
  await failUnnoticed(t, 1);
  await t.sql(`
    CREATE FUNCTION crash() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'crashed'; END $$;
    CREATE CONSTRAINT TRIGGER crash AFTER INSERT ON outdeck.held INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION crash()`);
  await expect(sweepOnce(t.outbox)).rejects.toThrow('crashed');
  await t.sql('DROP FUNCTION crash CASCADE');
  await meanwhile(t);
  t.run();
  await expect.poll(() => t.done.length).toBe(incidents);
  await t.enqueueMany('q', 1, { keys: 1, from: 4 });
  await relayTurn(t.outbox, 'q', { maxMessages: 10, upTo: 'Infinity' });
  await t.drain();
  await t.act('retry', { q: 'cause:consumer' });

  await t.until(() => t.doneOf('k0')).toEqual([1, 2, 3, 4]);
  expect(await t.sql('SELECT FROM outdeck.incidents')).toHaveLength(incidents);
});

test('with skip, a key goes on after a worker has recorded its failure and crashed', async () => {
  const t = await orderedScene({ onFailure: 'skip' });
  await t.enqueueMany('q', 3, { keys: 1 });
  await failUnnoticed(t, 1);
  const [message] = await nextUnsettled(t.outbox.db, 'q', 0, 1);
  await recordConsumerFailures(t.outbox.db, [{ message, error: 'Declined', stack: null, attempts: 1 }]);

  t.run();

  await t.until(() => t.doneOf('k0')).toEqual([2, 3]);
});

test('purging a failure also frees a message that was emitted before it and committed after it', async () => {
  const t = await orderedScene();
  const late = new pg.Client(t.env.DATABASE_URL);
  await late.connect();
  await late.query(`BEGIN; SELECT outdeck.enqueue('q', '{"n":2}', 'k0')`);
  await t.enqueueMany('q', 1, { keys: 1 });
  await t.drain();
  await late.query('COMMIT').finally(() => late.end());
  await failUnnoticed(t, 1);
  await t.until(t.places).toEqual({ consumer: 1, blocked: 1 });

  t.run();
  await t.act('purge', { q: 'cause:consumer', reason: 'Bad' });
  await t.until(() => t.doneOf('k0')).toEqual([2]);
});

test('a snapshot brings back a job that was retried since, and its successors do not pass the retry', async () => {
  const t = await orderedScene();
  await t.enqueueMany('q', 3, { keys: 1 });
  await failUnnoticed(t, 1);
  const keys = await t.redis.keys('*');
  const snapshot = await Promise.all(keys.map((key) => t.redis.dumpBuffer(key)));
  await t.until(t.places).toEqual({ consumer: 1, blocked: 2 });
  await t.act('retry', { q: 'cause:consumer' });
  await t.drain();
  await t.redis.flushall();
  await Promise.all(keys.map((key, index) => snapshot[index] && t.redis.restore(key, 0, snapshot[index])));

  t.run();

  await t.until(() => t.doneOf('k0')).toEqual([1, 2, 3]);
});

test('a scheduled message comes after a restored one that waits in a line', async () => {
  const t = await orderedScene({ fair: true });
  await t.sql(`INSERT INTO outdeck.tenant_pauses (queue, tenant, paused_by) VALUES ('q', 'a', 'test')`);
  await t.enqueue('q', { n: 1 }, { key: 'k0', tenant: 'a' });
  await t.enqueue('q', { n: 2 }, { key: 'k0', tenant: 'a' });
  await t.sql(`
    WITH later AS (DELETE FROM outdeck.ready WHERE id = (SELECT max(id) FROM outdeck.ready) RETURNING *)
    INSERT INTO outdeck.held (id, hold, queue, key, position, until) SELECT id, 'scheduled', queue, 'k0', position, now() + '1h' FROM later`);
  await t.act('purge', { ids: [(await t.sql('SELECT id FROM outdeck.ready'))[0].id], reason: 'Mistake' });
  await t.act('restore', { q: 'state:discarded' });
  await t.drain();
  await t.sql(`UPDATE outdeck.held SET until = now() WHERE hold = 'scheduled'`);
  await t.drain();
  await t.sql('DELETE FROM outdeck.tenant_pauses');

  t.run();

  await t.until(() => t.doneOf('k0')).toEqual([1, 2]);
});

test('with skip, a failed job is stuck and its key goes on', async () => {
  const t = await orderedScene({ onFailure: 'skip' });
  await t.enqueueMany('q', 5, { keys: 1 });
  t.run(failing(2, 3), REMOVING);
  await t.until(() => t.doneOf('k0')).toEqual([1, 4, 5]);
  await t.until(t.places).toEqual({ sent: 3, consumer: 2 });
});

test.each([
  ['removes a job in the middle', async (t, ids) => t.queue('q').remove(ids[2]), [1, 2, 4, 5]],
  ['removes the first job', async (t, ids) => t.queue('q').remove(ids[0]), [2, 3, 4, 5]],
  ['drains the queue', (t) => t.queue('q').drain(), [2, 3, 4, 5]],
  ['obliterates the queue', (t) => t.queue('q').obliterate(), [2, 3, 4, 5]],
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
  const t = await lineScene();
  const finish = new Map();
  t.run(({ data }) => (data.n <= 2 ? new Promise((resolve) => finish.set(data.n, resolve)) : sleep(0)));
  await t.enqueueMany('q', 2, { keys: 1 });
  await t.until(() => finish.size).toBe(2);
  await t.set({ ordered: true });
  await t.enqueueMany('q', 300, { keys: 1, from: 3 });
  await t.drain();

  finish.get(2)();
  await t.until(() => t.doneOf('k0')).toEqual([2]);
  await sweepOnce(t.outbox);
  expect(await t.queue('q').getJobCounts('active', 'prioritized')).toMatchObject({ active: 1, prioritized: 0 });
  finish.get(1)();
  await expect.poll(() => sweepOnce(t.outbox).then(() => t.doneOf('k0'))).toEqual([2, 1, ...numbers(3, 200)]);

  await t.set({ ordered: false });
  await t.until(() => t.done.length).toBe(302);
});

test.each([true, false])(
  'a job that waits for children of its own is left to them (still ordered: %s)',
  async (ordered) => {
    const t = await orderedScene();
    await t.set({ ordered });
    await t.enqueueMany('q', ordered ? 2 : 1, { keys: 1 });
    await t.drain();
    const children = new Set();
    t.run(async (job) => {
      if (job.data.n !== 1 || children.size > 0) return;
      children.add(await t.queue('parts').add('part', {}, { parent: { id: job.id, queue: 'bull:q' } }));
      await job.moveToWaitingChildren(job.token);
      throw new bullmq6.WaitingChildrenError();
    });
    const parked = () => t.queue('q').getWaitingChildrenCount();
    await expect.poll(parked).toBe(ordered ? 2 : 1);

    await sweepOnce(t.outbox);

    expect([await parked(), await t.sql('SELECT FROM outdeck.incidents')]).toEqual([ordered ? 2 : 1, []]);
    t.consume('parts', async () => {});
    await expect.poll(() => t.doneOf('k0')).toEqual(ordered ? [1, 2] : [1]);
  },
);

test('a purge of waiting jobs closes the gaps in their key, and leaves nothing of them in Redis', async () => {
  const t = await orderedScene();
  await t.enqueueMany('q', 4, { keys: 1 });
  await t.enqueue('q', { n: 5 }, { key: 'purged' });
  await t.enqueue('q', { n: 6 }, { key: 'purged' });
  await t.drain();

  await t.act('purge', { ids: ['1', '3', '5', '6'], reason: 'Bad' });

  expect(await t.redis.keys('*:key:purged')).toEqual([]);
  t.run();
  await expect.poll(() => t.doneOf('k0')).toEqual([2, 4]);
  await sweepOnce(t.outbox);
  expect(await t.redis.keys('bull:q:outdeck:*:[gk][ae]*')).toEqual([]);
});

test('after a loss, a scheduled message still comes after one that was sent early', async () => {
  const t = await orderedScene();
  for (const n of [1, 2]) await t.enqueue('q', { n }, { key: 'k0', sendAt: new Date(Date.now() + 3_600_000) });
  await t.act('retry', { ids: ['1'] });
  await t.drain();
  await t.sql(`UPDATE outdeck.held SET until = now()`);
  await t.drain();
  await t.redis.flushall();

  t.run();

  await t.until(() => t.done.length).toBe(2);
  expect(t.doneOf('k0')).toEqual([1, 2]);
});

test('a new prefix takes over a queue whose failed job was retried in BullMQ and waits', async () => {
  const t = await orderedScene();
  await t.enqueueMany('q', 2, { keys: 1 });
  await failUnnoticed(t, 1);
  await t.enqueue('q', { n: 3 }, { key: 'other' });
  await t.until(t.places).toEqual({ consumer: 1, blocked: 1, sent: 1 });
  await t.queue('q').retryJobs();

  await t.route('q', ['q'], { prefix: 'app' });

  t.run(undefined, { prefix: 'app' });
  await t.act('retry', { q: 'cause:consumer' });
  await t.until(() => [t.doneOf('k0'), t.doneOf('other')]).toEqual([[1, 2], [3]]);
  expect([await t.queue('q').count(), await t.sql('SELECT FROM outdeck.incidents')]).toEqual([0, []]);
});

test('a new prefix waits for a failed job that was retried in BullMQ and runs, and then frees its key', async () => {
  const t = await orderedScene();
  await t.enqueueMany('q', 2, { keys: 1 });
  await failUnnoticed(t, 1);
  await t.until(t.places).toEqual({ consumer: 1, blocked: 1 });
  let finish: (() => void) | undefined;
  t.run(() => new Promise((resolve) => (finish = resolve)));
  await t.queue('q').retryJobs();
  await expect.poll(() => finish).toBeDefined();

  const moved = t.route('q', ['q'], { prefix: 'app' });
  const isWaiting = `state = 'idle in transaction' AND xact_start < clock_timestamp() - interval '0.2 s'`;
  await expect
    .poll(() => t.sql(`SELECT FROM pg_stat_activity WHERE datname = current_database() AND ${isWaiting}`))
    .toHaveLength(1);
  finish();
  await moved;

  t.run(undefined, { prefix: 'app' });
  await t.until(() => [t.doneOf('k0'), t.overlaps]).toEqual([[1, 2], []]);
  await t.until(t.places).toEqual({ sent: 2 });
});
