import { setTimeout as sleep } from 'node:timers/promises';
import * as bullmq6 from 'bullmq';
import * as bullmq5 from 'bullmq-5';
import * as earlyBullmq5 from 'bullmq-5-early';
import { startRelay } from 'outdeck-relay';
import { expect, onTestFinished, test } from 'vitest';
import { whyUnknown } from '@/lib/domain/finish';
import { foldHistory, notePresence } from '@/lib/operations/health/timeline';
import { readFinishFigures } from '@/lib/operations/outcomes/figures';
import { readFinishPoints } from '@/lib/operations/outcomes/history';
import { JobLogs } from '@/lib/operations/outcomes/job-log';
import { Settler } from '@/lib/operations/outcomes/settler';
import { sweepOnce } from '@/lib/operations/outcomes/sweep';
import { connectionTo } from '../../faults/run/consumers';
import { actionRig } from '../actions/rig';

const REMOVES = { removeOnComplete: { count: 0 }, removeOnFail: { count: 0 } };
const consumers = {
  six: { bullmq: bullmq6, options: REMOVES },
  five: { bullmq: bullmq5, options: REMOVES },
  early: { bullmq: earlyBullmq5, options: REMOVES },
  kept: { bullmq: bullmq6, options: {} },
};
const names = Object.keys(consumers);

const figures = (t, queues, canAskRedis = true) =>
  readFinishFigures(
    t.outbox,
    queues.map((name) => ({ name, backlog: 0, inLine: 0, inPerSecond: 0 })),
    { canAskRedis },
  );
const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;
/** Within a tenth of the truth, which a log may only know to lie between two values. */
function expectNear(value: number, low: number, high = low): void {
  expect(value).toBeGreaterThan(low * 0.9);
  expect(value).toBeLessThan(high * 1.1);
}
const unsettled = async (t) => (await t.sql('SELECT FROM outdeck.sent WHERE outcome IS NULL')).length;
/** As if a worker had run for a minute, and went on however long the test takes. */
async function asIfFollowed(t): Promise<void> {
  await notePresence(t.outbox);
  await t.sql(`UPDATE outdeck.presence SET since = since - interval '1 min', until = until + interval '1 h'`);
}

test("the figures agree with the consumers' own logs, under two workers and whatever is removed", async () => {
  const t = await actionRig();
  await asIfFollowed(t);
  for (const queue of names) await t.enqueueMany(queue, 40);
  const [{ committedMs }] = await t.sql(
    `SELECT date_part('epoch', max(created_at)) * 1000 AS "committedMs" FROM outdeck.messages`,
  );
  await t.sql(`UPDATE outdeck.ready SET due_at = to_timestamp($1 / 1000.0) - interval '30 s'`, [committedMs]);
  const options = { databaseUrl: t.env.DATABASE_URL, redisUrl: t.env.REDIS_URL, logger: false as const };
  const relays = await Promise.all([startRelay(options), startRelay(options)]);
  onTestFinished(async () => void (await Promise.all(relays.map((relay) => relay.stop()))));
  await expect.poll(() => unsettled(t)).toBe(160);
  const allSentMs = Date.now();
  // A consumer cannot know when the relay noted its job as sent.
  const sent = await t.sql(`SELECT queue, date_part('epoch', sent_at) * 1000 AS ms FROM outdeck.sent`);

  const logs = Object.fromEntries(names.map((queue) => [queue, []]));
  for (const [queue, { bullmq, options }] of Object.entries(consumers)) {
    // BullMQ notes a start between `askedMs` and `startedMs`, and an end between `endedMs` and `confirmedMs`.
    const work = async ({ id, data, timestamp, processedOn }) => {
      const entry = { id, addedMs: timestamp, askedMs: processedOn, startedMs: Date.now(), failed: data.n % 10 === 0 };
      await sleep(600);
      logs[queue].push({ ...entry, endedMs: Date.now() });
      if (entry.failed) throw new bullmq.UnrecoverableError('declined');
    };
    const worker = new bullmq.Worker(queue, work, {
      connection: connectionTo(t.env.REDIS_URL),
      concurrency: 10,
      ...options,
    });
    worker.on('completed', (job) =>
      Object.assign(
        logs[queue].find(({ id }) => id === job.id),
        { confirmedMs: Date.now() },
      ),
    );
    onTestFinished(() => worker.close(true));
  }
  await expect.poll(() => unsettled(t)).toBe(0);
  // Rates leave out the last second, and end on a whole one.
  const toMs = Math.ceil(Date.now() / 1000) * 1000;
  await sleep(toMs + 1_010 - Date.now());
  const { queues, total } = await figures(t, names);
  const latestToMs = Math.floor(Date.now() / 1000 - 1) * 1000;

  for (const [queue, log] of Object.entries(logs)) {
    const { completedPerSecond, failedPerSecond, timeToFinish, ...rest } = queues.get(queue);
    const completed = log.filter(({ failed }) => !failed);
    const first = (moment) => Math.min(...log.map((entry) => entry[moment]));
    const at = (moment) => mean(completed.map((entry) => entry[moment]));
    const [longest, shortest] = [(latestToMs - first('askedMs')) / 1000, (toMs - first('startedMs')) / 1000];
    expectNear(completedPerSecond, completed.length / longest, completed.length / shortest);
    expectNear(failedPerSecond, 4 / longest, 4 / shortest);
    const sentMs = sent.filter((row) => row.queue === queue).map(({ ms }) => ms);
    const [firstSentMs, lastSentMs] = [Math.min(...sentMs), Math.max(...sentMs)];
    expectNear(timeToFinish.relayMs, at('addedMs') - committedMs + 30_000, allSentMs - committedMs + 30_000);
    expectNear(timeToFinish.waitingMs, at('askedMs') - lastSentMs, at('startedMs') - firstSentMs);
    expectNear(timeToFinish.runningMs, at('endedMs') - at('startedMs'), at('confirmedMs') - at('askedMs'));
    expect(rest).toEqual({
      unfinished: 0,
      running: 0,
      consumerLagSeconds: 0,
      oldestRunningSeconds: 0,
      catchUpSeconds: 0,
      unknown: {},
    });
  }
  expectNear(total.completedPerSecond, 4 * mean(names.map((queue) => queues.get(queue).completedPerSecond)));

  await t.sql(`UPDATE outdeck.finishes SET at = at - interval '2 h'`);
  await foldHistory(t.outbox);
  const points = [3, 1].map((hours) => ({
    at: new Date(Date.now() - hours * 3_600_000).toISOString(),
    sent: 0,
    noWorker: false,
  }));
  const [past, present] = await readFinishPoints(t.outbox, {
    queue: undefined,
    stepSeconds: 7_200,
    points,
    present: total,
  });
  expect([past.completedPerSecond, past.failedPerSecond]).toEqual([144 / 7_200, 16 / 7_200]);
  expectNear(past.timeToFinish.totalMs, total.timeToFinish.totalMs);
  expect(present).toMatchObject({ completedPerSecond: 0, timeToFinish: null });
});

test('lag is read from Redis while no worker runs, and what cannot be known says why', async () => {
  const t = await actionRig();
  const read = async (canAskRedis = true) => (await figures(t, ['q'], canAskRedis)).queues.get('q');
  const beganMs = Date.now();
  await t.enqueueMany('q', 300);
  await t.drain();
  await t.sql(`UPDATE outdeck.sent SET sent_at = sent_at - interval '100 s'`);
  await t.enqueueMany('q', 100, { from: 301 });
  await t.drain();
  expect(await read()).toMatchObject({
    unfinished: 400,
    running: 0,
    oldestRunningSeconds: 0,
    completedPerSecond: null,
  });
  expectNear((await read()).consumerLagSeconds, 100, 100 + (Date.now() - beganMs) / 1000);

  t.consume('q', ({ data }) => (data.n > 300 ? new Promise(() => {}) : Promise.resolve()), {
    concurrency: 2,
    ...REMOVES,
  });
  await expect.poll(read).toMatchObject({ unfinished: 100, running: 2 });
  const hung = await read();
  expect(hung.consumerLagSeconds).toBeLessThan(90);
  expect(hung.oldestRunningSeconds).toBeGreaterThan(0);
  const { noWorker, noRedis } = whyUnknown;
  expect(hung.unknown).toEqual({
    completedPerSecond: noWorker,
    failedPerSecond: noWorker,
    timeToFinish: noWorker,
    catchUpSeconds: noWorker,
  });
  expect(await read(false)).toMatchObject({ consumerLagSeconds: null, unknown: { consumerLagSeconds: noRedis } });

  // The jobs' times are gone. They still count, once, though a sweep and the settler meet them together.
  await t.redis.del('bull:q:events');
  await asIfFollowed(t);
  const settler = new Settler(t.outbox, new JobLogs(t.outbox));
  await Promise.all([settler.round(await settler.lanes()), sweepOnce(t.outbox)]);
  expect(
    await t.sql('SELECT sum(completed)::int AS completed, sum(timed)::int AS timed FROM outdeck.finishes'),
  ).toEqual([{ completed: 300, timed: 0 }]);
  const spread = await read();
  expect(spread).toMatchObject({ unfinished: 100, timeToFinish: null, unknown: { timeToFinish: whyUnknown.noTimes } });
  expect(spread.catchUpSeconds === null).toBe('catchUpSeconds' in spread.unknown);

  await t.sql(`UPDATE outdeck.rollups SET at = at - interval '2 min'`);
  await t.sql(`UPDATE outdeck.sent SET sent_at = sent_at - interval '2 min'`);
  const { catchUpSeconds, completedPerSecond } = await read();
  expectNear(catchUpSeconds, 100 / completedPerSecond);
  // The traffic pauses, but its last burst brought more than the consumers finish in a minute.
  await t.sql(`UPDATE outdeck.rollups SET at = now() - interval '25 s'`);
  expect((await read()).unknown.catchUpSeconds).toBe(whyUnknown.fallingBehind);
  // The same traffic is no trouble for consumers that were idle until it came.
  await t.sql(`UPDATE outdeck.sent SET sent_at = now() - interval '4 s'`);
  await t.sql(`UPDATE outdeck.rollups SET at = now() - interval '4 s', sent = sent * 3 / 4`);
  await t.sql(`UPDATE outdeck.finishes SET at = date_trunc('second', now()) - interval '2 s'`);
  expect((await read()).catchUpSeconds).toBeGreaterThan(0);
  await t.sql('DELETE FROM outdeck.finishes');
  expect(await read()).toMatchObject({
    completedPerSecond: 0,
    unknown: { catchUpSeconds: whyUnknown.nothingFinishes },
  });

  // Jobs are looked for under their route's prefix, and those in back-off are not due.
  await t.route('own', ['own'], { prefix: 'app', options: { backoff: { type: 'fixed', delay: 3_600_000 } } });
  await t.enqueueMany('own', 5);
  await t.drain();
  const work = ({ data }) => (data.n > 5 ? new Promise(() => {}) : Promise.reject(new Error('later')));
  t.consume('own', work, { prefix: 'app' });
  const own = async () => (await figures(t, ['own'])).total;
  await expect.poll(own).toMatchObject({ unfinished: 5, running: 0, catchUpSeconds: 0 });
  await t.enqueue('own', { n: 6 });
  await t.drain();
  await expect.poll(own).toMatchObject({ unfinished: 6, running: 1, catchUpSeconds: null });
});
