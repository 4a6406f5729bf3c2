import { call } from '@orpc/server';
import { expect, test, vi } from 'vitest';
import { checkUp } from '@/lib/operations/health/status';
import { notePresence } from '@/lib/operations/health/timeline';
import { JobLogs } from '@/lib/operations/outcomes/job-log';
import { Settler } from '@/lib/operations/outcomes/settler';
import { queues } from '@/lib/operations/queues';
import { tendLanes } from '@/lib/operations/relay/upkeep';
import { resetOutbox } from '@/lib/operations/reset';
import { routes } from '@/lib/operations/routes';
import { actionRig } from '../actions/rig';

async function orderedRig(prefix = undefined) {
  const t = await actionRig();
  await call(queues.set, { outbox: 'default', queue: 'q', ordered: true }, t.as());
  await t.route('q', ['q'], { prefix, options: { attempts: 1 } });
  return t;
}

test('jobs with successors are settled without a sweep, and withdrawn ones leave the ledger with their messages', async () => {
  const t = await orderedRig('app');
  await t.enqueueMany('q', 6, { keys: 1 });
  await t.drain();
  t.consume('q', async ({ data }) => data.n === 3 && Promise.reject(new Error('no')), {
    prefix: 'app',
    removeOnComplete: { count: 0 },
  });
  const settler = new Settler(t.outbox, new JobLogs(t.outbox));
  await expect.poll(() => t.redis.zcard('app:q:failed')).toBe(1);
  await t.enqueue('q', { n: 7 });
  await t.drain();
  await expect
    .poll(async () => settler.round(await settler.lanes()).then(t.places))
    .toEqual({ sent: 3, consumer: 1, blocked: 3 });

  expect(await t.sql(`SELECT FROM outdeck.steps WHERE kind = 'consumer-failed' AND detail ? 'startedAt'`)).toHaveLength(
    1,
  );

  const [unfinished] = await t.redis.keys('app:q:outdeck:????????:dependencies');
  const entries = async () => (await t.redis.scard(unfinished)) - 1;
  await expect.poll(entries).toBe(4);
  await t.act('purge', { ids: ['4', '5'], reason: 'not wanted' });
  await t.act('redirect', { ids: ['6'], queue: 'other' });
  expect(await entries()).toBe(1);
});

test("a key's first job that fails between two rounds is seen without a sweep", async () => {
  const t = await orderedRig();
  await t.enqueueMany('q', 3, { keys: 1 });
  await t.drain();
  const settler = new Settler(t.outbox, new JobLogs(t.outbox));
  await settler.round(await settler.lanes());
  t.consume('q', () => Promise.reject(new Error('no')), { removeOnFail: { count: 0 } });
  await expect.poll(() => t.redis.zcard('bull:q:failed')).toBe(1);

  await settler.round(await settler.lanes());

  expect(await t.places()).toEqual({ consumer: 1, blocked: 2 });
});

test('back-pressure limits the jobs that wait for their key, and a held key still stops no other', async () => {
  const t = await orderedRig();
  await call(queues.limit, { outbox: 'default', queue: 'q', maxDepth: 10 }, t.as());
  await t.enqueueMany('q', 150, { keys: 3 });
  await t.drain();
  expect(await t.queue('q').getJobCounts('prioritized', 'waiting-children')).toEqual({
    prioritized: 3,
    'waiting-children': 10,
  });

  const done = [];
  await t.enqueue('q', { n: 151 }, { key: 'free' });
  await t.enqueue('q', { n: 152 }, { key: 'free' });
  t.consume('q', async ({ data }) => (data.n > 150 ? done.push(data.n) : new Promise(() => {})), { concurrency: 5 });
  await expect.poll(() => t.drain().then(() => done)).toEqual([151, 152]);
});

/** A consumer is at work on a key whose jobs and line are an hour old. `before` gets the key's first job. */
async function afterAnHour(before) {
  const t = await orderedRig();
  await t.enqueueMany('q', 210, { keys: 1 });
  await t.drain();
  const consumer = t.consume('q', null);
  const take = () => consumer.getNextJob('a', { block: false });
  const first = await before(t, await take(), take);
  await first.moveToCompleted(null, 'a', false);
  await t.redis.hset(`bull:q:${(await take()).id}`, 'timestamp', Date.now() - 3_600_000);
  await t.sql(`UPDATE outdeck.held SET since = since - interval '1 h'`);
  return t;
}

async function isSlow({ outbox }) {
  outbox.health.readings.clear();
  return (await checkUp(outbox)).findings.some(({ code }) => code === 'consumer-slow');
}

test.for([
  [20, true],
  [20_000, false],
])('consumers are not blamed for the time that a key spent in %i back-offs', async ([starts, expected]) => {
  const t = await afterAnHour(async ({ redis, outbox }, job, take) => {
    await redis.hset(`bull:q:${job.id}`, 'ats', starts);
    await job.moveToDelayed(Date.now() + 400, 'a');
    const settler = new Settler(outbox, new JobLogs(outbox));
    await settler.round(await settler.lanes());
    return vi.waitUntil(take, { timeout: 10_000 });
  });
  expect(await isSlow(t)).toBe(expected);
});

test('consumers are not blamed while history is copied, or for an outage or a pause that is over', async () => {
  const t = await afterAnHour((_, job) => job);
  expect(await isSlow(t)).toBe(true);
  await call(routes.set, { outbox: 'default', pattern: 'old', queues: ['q'], from: '1h' }, t.as());
  expect(await isSlow(t)).toBe(false);

  await t.sql('DELETE FROM outdeck.catch_ups');
  await t.redis.hset(`bull:q:${await t.redis.lindex('bull:q:active', 0)}`, 'timestamp', Date.now());
  await notePresence(t.outbox);
  expect(await isSlow(t)).toBe(false);

  await t.sql('DELETE FROM outdeck.presence');
  expect(await isSlow(t)).toBe(true);
  await call(queues.pause, { outbox: 'default', queue: 'q', reason: 'Upgrade' }, t.as());
  await call(queues.resume, { outbox: 'default', queue: 'q' }, t.as());
  expect(await isSlow(t)).toBe(false);
});

const runOut = (t) => t.sql('UPDATE outdeck.tenant_pauses SET paused_until = now()');

test.for([
  ['is lifted', (t, target) => call(queues.resume, target, t.as())],
  ['runs out', runOut],
  ['runs out and is cleared away', (t) => runOut(t).then(() => tendLanes(t.outbox))],
])("consumers are not blamed for the wait in line before a tenant's pause %s", async ([, end]) => {
  const t = await orderedRig();
  const target = { outbox: 'default', queue: 'q', tenant: 'a' };
  await call(queues.pause, target, t.as());
  await t.enqueue('q', { n: 1 }, { tenant: 'a', key: 'shared' });
  await t.enqueue('q', { n: 2 }, { tenant: 'b' });
  await t.enqueue('q', { n: 3 }, { tenant: 'b', key: 'shared' });
  await t.drain();
  await t.consume('q', null).getNextJob('a', { block: false });
  await t.sql(`UPDATE outdeck.held SET since = since - interval '1 h'`);
  expect(await isSlow(t)).toBe(false);

  await end(t, target);
  expect(await isSlow(t)).toBe(false);

  await t.sql(`UPDATE outdeck.tenant_pauses SET paused_until = paused_until - interval '30 min';
               UPDATE outdeck.queues SET tenant_resumed_at = tenant_resumed_at - interval '30 min'`);
  expect(await isSlow(t)).toBe(true);
});

test.for([
  ['a reset', (t) => resetOutbox(t.outbox, t.as('admin').context.actor)],
  ['a new prefix', (t) => t.route('q', ['q'], { prefix: 'other' })],
])('%s leaves no note of a back-off behind', async ([, act]) => {
  const t = await orderedRig();
  await t.enqueueMany('q', 2, { keys: 1 });
  await t.drain();
  const consumer = t.consume('q', null);
  await (await consumer.getNextJob('a', { block: false })).moveToDelayed(Date.now() + 60_000, 'a');
  await consumer.close();
  const settler = new Settler(t.outbox, new JobLogs(t.outbox));
  await settler.round(await settler.lanes());
  expect(await t.redis.keys('*:back-offs')).toHaveLength(1);

  await act(t);
  expect(await t.redis.keys('*:back-offs')).toEqual([]);
});
