import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { call } from '@orpc/server';
import { DelayedError, Queue, Worker } from 'bullmq';
import { Queue as Queue5, Worker as Worker5 } from 'bullmq-5';
import { expect, onTestFinished, test } from 'vitest';
import { statusText } from '@/lib/cli/health-text';
import { drain } from '@/lib/operations/drain';
import { fleetMetrics } from '@/lib/operations/health/metrics';
import { checkUp } from '@/lib/operations/health/status';
import { router } from '@/lib/operations/router';
import { markerKey } from '@/lib/queue/keys';
import { watchedOutbox } from './support';

const versions = [
  ['v5', Worker5, Queue5],
  ['v6', Worker, Queue],
];
const never = () => new Promise(() => {});

/** Gives each fault, and each healthy case that looks like one, a queue of its own. The result ends the faults. */
async function stage(box, version, Consumer, Handle) {
  const connection = { url: box.redisServer.url };
  const named = (name) => `${name}-${version}`;
  const consume = (name, processor, options = {}) => {
    const worker = new Consumer(named(name), processor, { connection, ...options }).on('error', () => {});
    onTestFinished(() => worker.close(true));
  };
  const handle = (name, options = {}) => {
    const queue = new Handle(named(name), { connection, ...options }).on('error', () => {});
    onTestFinished(() => queue.close());
    return queue;
  };
  const send = async (name, count, settings = {}) => {
    const input = { outbox: 'default', queue: named(name), finishWithin: '1s', ...settings };
    await call(router.queues.set, input, box.as());
    await box.enqueueMany(named(name), count, { keys: 1 });
  };
  const fix = new AbortController();
  const fixed = once(fix.signal, 'abort');
  const dawdle = () => Promise.race([sleep(500), fixed]);

  const paused = handle('paused');
  await paused.pause();
  for (const name of ['absent', 'paused', 'prefixed', 'hung', 'shared', 'owned', 'backing-off']) await send(name, 3);
  await send('slow', 200);
  await send('slow-key', 200, { ordered: true });
  await send('slow-fair', 40, { fair: true, finishWithin: '10m' });
  await send('starving', 0);
  await send('idle', 0);
  await send('busy', 0);
  await drain(box.outbox);

  consume('paused', async () => {});
  consume('prefixed', async () => {}, { prefix: 'shop:eu' });
  consume('hung', () => fixed, { name: 'mailer' });
  consume('slow', dawdle);
  consume('slow-key', dawdle, { concurrency: 5 });
  // The jobs in Redis are new, and only the wait in Postgres is too long.
  consume('slow-fair', () => fixed);
  await expect.poll(() => box.queue(named('slow-fair')).getActiveCount()).toBe(1);
  await box.sql(`UPDATE outdeck.held SET since = since - interval '1 h' WHERE queue = $1`, [named('slow-fair')]);
  // Urgent jobs keep coming, so the other never gets its turn.
  const starving = handle('starving');
  const urge = () => fix.signal.aborted || starving.add('urgent', {}, { priority: 1 });
  await Promise.all([urge(), urge(), starving.add('other', {}, { priority: 9 })]);
  consume('starving', () => Promise.all([urge(), dawdle()]));
  consume('idle', never);
  consume('backing-off', async (job, token) => {
    await job.moveToDelayed(Date.now() + 3_600_000, token);
    throw new DelayedError();
  });
  // Another environment has a queue of the same name, and jobs of its own.
  consume('shared', async () => {}, { prefix: 'staging' });
  await handle('shared', { prefix: 'staging' }).add('theirs', {});
  // An idle consumer belongs to another outbox.
  await box.redis.set(markerKey('billing', 'another'), 'marker');
  consume('owned', async () => {}, { prefix: 'billing' });

  // These jobs are an hour old, but have only now left their delay or their back-off.
  const busy = handle('busy');
  const timestamp = Date.now() - 3_600_000;
  consume('busy', async (job) => {
    if (job.name === 'flaky' && job.attemptsMade === 0) {
      await box.redis.hset(`bull:${named('busy')}:${job.id}`, 'timestamp', timestamp);
      throw new Error('Try again');
    }
    await Promise.all([busy.add(job.name, {}, optionsOf(job.name)), sleep(100)]);
  });
  const optionsOf = (name) =>
    name === 'flaky' ? { attempts: 2, backoff: 50 } : { timestamp: Date.now() - 3_600_000, delay: 3_600_001 };
  for (const name of ['flaky', 'delayed', 'flaky', 'delayed']) await busy.add(name, {}, optionsOf(name));

  return async () => {
    for (const name of ['absent', 'prefixed', 'shared', 'owned']) consume(name, async () => {});
    fix.abort();
    await paused.resume();
  };
}

test('without CLIENT LIST, each fault of a BullMQ 5 or 6 consumer gets its own name and clears by itself', async () => {
  const box = await watchedOutbox();
  await box.redis.call('ACL', 'SETUSER', 'default', '-client|list');
  const repairs = await Promise.all(versions.map((version) => stage(box, ...version)));
  const aboutQueues = (findings) => findings.filter(({ subject, code }) => subject && code !== 'key-held');
  const everNamed = new Set();
  const named = async () => {
    const names = aboutQueues((await checkUp(box.outbox)).findings).map(({ subject, code }) => `${subject} ${code}`);
    for (const name of names) everNamed.add(name);
    return names.sort();
  };
  const faults = {
    absent: 'no-consumer',
    shared: 'no-consumer',
    owned: 'no-consumer',
    hung: 'consumer-hung',
    slow: 'consumer-slow',
    'slow-key': 'consumer-slow',
    'slow-fair': 'consumer-slow',
    starving: 'consumer-slow',
    paused: 'paused-in-bullmq',
    prefixed: 'wrong-prefix',
  };
  const expected = Object.entries(faults)
    .flatMap(([queue, code]) => versions.map(([version]) => `${queue}-${version} ${code}`))
    .sort();
  await expect.poll(named, { interval: 500, timeout: 31_000 }).toEqual(expected);
  expect([...everNamed].sort()).toEqual(expected);

  const { healthy, findings } = await call(router.health.doctor, { outbox: 'default' }, box.as('viewer'));
  const about = (queue) => findings.find(({ subject }) => subject === queue);
  expect(healthy).toBe(false);
  expect(about('prefixed-v5').message).toContain('"shop:eu"');
  expect(about('hung-v6').evidence[0]).toMatch(/^Consumer mailer has been running job /);

  // No worker runs, so ages are known and rates are not.
  const status = await box.status();
  expect(status).toMatchObject({ lagSeconds: 0, completedPerSecond: null });
  expect(Math.min(status.consumerLagSeconds, status.oldestRunningSeconds)).toBeGreaterThan(5);
  expect(statusText(status)).toMatch(/^Consumer lag +\d.*^Finishing +unknown. No worker/ms);
  const metrics = await (await fleetMetrics(box.fleet)).metrics();
  expect(metrics).toContain('outdeck_messages_unfinished{outbox="default",queue="hung-v5"} 3');
  expect(metrics).toContain('outdeck_consumer_lag_seconds{outbox="default",queue="idle-v5"} 0');
  expect(metrics).not.toContain('outdeck_completed_per_second{');

  await Promise.all(repairs.map((repair) => repair()));
  await expect.poll(() => drain(box.outbox).then(named), { interval: 250 }).toEqual([]);
});

test('status and doctor do not load Prisma', async () => {
  const box = await watchedOutbox();
  await box.sql(`CREATE TABLE outbox (id serial PRIMARY KEY, topic text, payload jsonb, sent_at timestamptz);
    INSERT INTO outdeck.incidents (queue, messages, resent) VALUES ('orders', 1, false)`);
  await box.json('attach', 'outbox', '--observe');
  expect((await box.status()).readable).toBe(true);
  await call(router.health.doctor, { outbox: 'default' }, box.as('viewer'));
  expect(box.outbox.db).toHaveProperty('prismaOnPool', undefined);
});
