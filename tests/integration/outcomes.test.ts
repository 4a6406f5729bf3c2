import { call } from '@orpc/server';
import { expect, test } from 'vitest';
import { drain } from '@/lib/operations/drain';
import { removeOldCompletedJobs } from '@/lib/operations/outcomes/remove-completed';
import { Sweeper } from '@/lib/operations/outcomes/sweep';
import { routes } from '@/lib/operations/routes';
import { testOutbox } from '../support/outbox';
import { actionRig } from './actions/rig';

async function finish(rounds) {
  for await (const _ of rounds);
}
const sweep = (t) => finish(new Sweeper(t.outbox).sweep());
const places = async (t) =>
  (
    await t.sql(`SELECT coalesce(h.hold::text, s.outcome::text, 'unsettled') AS place FROM outdeck.messages m
      LEFT JOIN outdeck.held h USING (id) LEFT JOIN outdeck.sent s USING (id) ORDER BY id`)
  ).map((row) => row.place);
const oneAttempt = (t, options = {}) =>
  call(routes.set, { outbox: 'default', pattern: 'q', queues: ['q'], options: { attempts: 1, ...options } }, t.as());
async function consumeAll(t, processor, options = {}) {
  const worker = t.consume('q', processor, options);
  await expect.poll(() => t.queue('q').getJobCountByTypes('waiting', 'active', 'prioritized')).toBe(0);
  await worker.close();
}

test('a failed job makes its message stuck with error and stack, and completing it elsewhere clears that', async () => {
  const t = await testOutbox();
  await oneAttempt(t);
  await t.enqueueMany('q', 3, { keys: 1 });
  await drain(t.outbox);
  await consumeAll(t, async (job) => {
    if (job.data.n === 2) throw new Error('card 4242 declined \0');
  });
  await t.redis.del('bull:q:events');
  await sweep(t);
  expect(await places(t)).toEqual(['completed', 'consumer', 'completed']);
  expect(await t.sql('SELECT error, error_group, stack, attempts FROM outdeck.held')).toEqual([
    {
      error: 'card 4242 declined \\0',
      error_group: 'card <n> declined \\0',
      stack: expect.stringContaining('outcomes.test'),
      attempts: 1,
    },
  ]);

  await t.enqueue('q', { n: 4 }, { key: 'k0' });
  expect(await drain(t.outbox)).toMatchObject({ sent: 1 });
  await t.queue('q').retryJobs();
  await consumeAll(t, async () => {}, { removeOnComplete: { count: 0 } });
  await sweep(t);
  expect(await places(t)).toEqual(['completed', 'completed', 'completed', 'completed']);
});

test('a failure is seen though the consumer removes failed jobs, and stays when its job is cleaned away', async () => {
  const t = await testOutbox();
  await oneAttempt(t);
  await t.enqueue('q');
  await drain(t.outbox);
  await consumeAll(t, () => Promise.reject(new Error('no')), { removeOnFail: { count: 0 } });
  await sweep(t);
  await t.redis.del('bull:q:events');
  await sweep(t);
  expect(await places(t)).toEqual(['consumer']);
});

test('a job that vanished unseen is gone, not completed, and waiting jobs stay unsettled', async () => {
  const t = await testOutbox();
  await t.enqueueMany('q', 2_500);
  await drain(t.outbox);
  const jobs = await t.jobs('q');
  await jobs[0].remove();
  await jobs[2_499].remove();
  await sweep(t);
  const found = await places(t);
  expect([found[0], found[2_499]]).toEqual(['gone', 'gone']);
  expect(new Set(found.slice(1, -1))).toEqual(new Set(['unsettled']));
});

test('jobs that are missing because Redis lost them are not settled', async () => {
  const t = await testOutbox();
  await t.enqueue('q');
  await drain(t.outbox);
  await t.redis.flushall();
  await sweep(t);
  expect(await places(t)).toEqual(['unsettled']);
});

test("old completed jobs are removed, but not another producer's, nor those whose route keeps them", async () => {
  const t = await testOutbox();
  await t.queue('q').add('foreign', {});
  await t.enqueueMany('q', 600);
  await drain(t.outbox);
  await oneAttempt(t, { removeOnComplete: false });
  await t.enqueue('q');
  await drain(t.outbox);
  await consumeAll(t, async () => {}, { concurrency: 20 });
  await finish(removeOldCompletedJobs(t.outbox));
  expect(await t.queue('q').getCompletedCount()).toBe(602);
  await t.json('config', '--keep-completed-jobs', '0s');
  await finish(removeOldCompletedJobs(t.outbox));
  expect((await t.queue('q').getCompleted()).map((job) => job.name).sort()).toEqual(['foreign', 'q']);
});

test('headers too deep for Redis to read keep no other completed job from being removed', async () => {
  const t = await testOutbox();
  await t.sql('UPDATE outdeck.outbox SET completed_job_seconds = 0');
  await t.enqueue('q', {}, { headers: `{"a":${'['.repeat(1_001)}${']'.repeat(1_001)}}` });
  await t.enqueueMany('q', 2);
  await drain(t.outbox);
  await consumeAll(t, async () => {});
  await finish(removeOldCompletedJobs(t.outbox));
  expect(await t.queue('q').getCompletedCount()).toBe(1);
});

test('a job that fails and is removed before its mark commits makes its message stuck', async () => {
  const t = await actionRig();
  await oneAttempt(t);
  await t.enqueue('q');
  await t.drain();
  await t.enqueue('q');
  await t.sendWithoutMarking();
  await consumeAll(t, () => Promise.reject(new Error('no')), { removeOnFail: { count: 0 } });
  const sweeper = new Sweeper(t.outbox);
  await finish(sweeper.sweep());
  await t.drain();
  await finish(sweeper.sweep());
  expect(await places(t)).toEqual(['consumer', 'consumer']);
});

test('obliterating a queue whose jobs wait for another attempt settles them', async () => {
  const t = await testOutbox();
  await oneAttempt(t, { attempts: 2, backoff: { type: 'fixed', delay: 600_000 } });
  await t.enqueue('q');
  await drain(t.outbox);
  await consumeAll(t, () => Promise.reject(new Error('no')));
  const sweeper = new Sweeper(t.outbox);
  await finish(sweeper.sweep());
  await t.queue('q').obliterate();
  await finish(sweeper.sweep());
  expect(await places(t)).toEqual(['gone']);
});

test('a sweep ends though a queue finishes jobs as fast as it is swept', async () => {
  const t = await testOutbox();
  const pass = async () => {
    await t.enqueueMany('q', 1_000);
    await drain(t.outbox);
    await t.queue('q').drain();
  };
  await pass();
  let chunks = 0;
  for await (const _ of new Sweeper(t.outbox).sweep()) {
    if (++chunks === 4) break;
    await pass();
  }
  expect(chunks).toBe(1);
});
