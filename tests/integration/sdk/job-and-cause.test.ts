import * as bullmq6 from 'bullmq';
import * as bullmq5 from 'bullmq-5';
import {
  claimEvent,
  defineTopic,
  emit,
  emitMany,
  eventOf,
  installInbox,
  type JobSettings,
  withInbox,
} from 'outdeck-sdk';
import type { PoolClient } from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { sweepOnce } from '@/lib/operations/outcomes/sweep';
import { linesRig } from '../order/lines';

async function setUp() {
  const t = await linesRig();
  const client: PoolClient = await t.pool.connect();
  onTestFinished(() => client.release(true));
  async function committed<Result>(work: (tx: PoolClient) => Promise<Result>): Promise<Result> {
    await client.query('BEGIN');
    return work(client).finally(() => client.query('COMMIT'));
  }
  return { ...t, committed };
}

test("an event's job settings win over its topic's and its route's, and make the job that queue.add makes", async () => {
  const t = await setUp();
  await t.route('t', ['q'], { options: { attempts: 4, priority: 9 } });
  const topics = [
    defineTopic('t', { job: { backoff: 5 } }),
    defineTopic('t', z.object({}), { job: { backoff: 5 } }),
  ] as const;
  const settings: JobSettings[] = [
    { name: 'welcome', priority: 1, attempts: 1 },
    { priority: 0, attempts: undefined, backoff: { type: 'exponential', delay: 50, jitter: 0.5 } },
    { name: 'é "quoted"', priority: 2_097_151, backoff: { type: 'own' } },
    {},
  ];
  const batch = settings.map((job) => ({ topic: topics[0], payload: {}, job }));
  const ids = await t.committed((tx) => emitMany(tx, batch));
  for (const job of settings) ids.push(await t.committed((tx) => emit(tx, { topic: topics[1], payload: {}, job })));
  await t.drain();

  async function stored(queue: string, id: string) {
    const { name, priority, opts } = await t.redis.hgetall(`bull:${queue}:${id}`);
    const { outdeck: _, idof: __, ...options } = JSON.parse(opts);
    return { name, priority, options, score: await t.redis.zscore(`bull:${queue}:prioritized`, id) };
  }
  for (const [queue, { Queue }] of Object.entries({ bullmq5, bullmq6 })) {
    const theirs = new Queue(queue, { connection: { url: t.env.REDIS_URL } });
    onTestFinished(() => theirs.close());
    for (const [index, id] of ids.entries()) {
      const { name = 't', attempts = 4, ...options } = settings[index % settings.length] as JobSettings;
      await theirs.add(name, {}, { priority: 9, backoff: 5, attempts, ...options, jobId: `${id}-1` });
      expect(await stored('q', `${id}-1`)).toEqual(await stored(queue, `${id}-1`));
    }
  }
  expect(eventOf(await t.queue('q').getJob(`${ids[0]}-1`)).topic).toBe('t');
  expect((await t.read('get', { id: '1' })).eventJob).toEqual({ ...settings[0], backoff: { type: 'fixed', delay: 5 } });

  for (const [job, refusal] of [
    ['[1]', 'job must be a JSON object'],
    ['{"delay": 5}', 'pass send_at'],
    ['{"atempts": 5}', 'job has no option "atempts"'],
    ['{"name": ""}', 'job.name must be'],
    ['{"name": 1}', 'job.name must be'],
    ['{"priority": "1"}', 'job.priority must be'],
    ['{"priority": 2097152}', 'job.priority must be'],
    ['{"attempts": 0}', 'job.attempts must be'],
    ['{"attempts": 1.5}', 'job.attempts must be'],
    ['{"backoff": "fixed"}', 'job.backoff must be'],
    ['{"backoff": -1}', 'job.backoff needs a delay'],
    ['{"backoff": {"type": "fixed"}}', 'job.backoff needs a delay'],
    ['{"backoff": {"type": "fixed", "delay": 1, "max": 2}}', 'takes only type, delay and jitter'],
    ['{"backoff": {"type": "fixed", "delay": 1, "jitter": 2}}', 'jitter must be'],
  ]) {
    const batch = `enqueue_many(ARRAY[('t', '{}', NULL, NULL, NULL, NULL, NULL, $1::jsonb, NULL, NULL)::outdeck.event])`;
    for (const call of [`enqueue('t', '{}', job => $1)`, batch])
      await expect(t.sql(`SELECT outdeck.${call}`, [job])).rejects.toThrow(refusal);
  }
  for (const job of [{ attempts: Number.NaN }, { jobId: 'x' }, { name: '\0' }, { backoff: () => 1 }, 5])
    await expect(t.committed((tx) => emit(tx, { topic: 't', payload: {}, job: job as never }))).rejects.toMatchObject({
      code: 'BAD_EVENT',
    });
});

test('order and fairness win over priority', async () => {
  const t = await setUp();
  await t.queues('set', { queue: 'ordered', ordered: true });
  await t.queues('set', { queue: 'fair', fair: true });
  for (const [topic, expected] of Object.entries({ plain: [3, 2, 1], ordered: [3, 1, 2], fair: [1, 2, 3] })) {
    const events = ['a', 'a', 'b'].map((key, index) => ({
      topic,
      key,
      payload: index + 1,
      job: { priority: 3 - index },
    }));
    await t.committed((tx) => emitMany(tx, events));
    await t.drain();
    const seen: number[] = [];
    t.consume(topic, async (job) => void seen.push(job.data));
    await expect.poll(() => seen).toEqual(expected);
  }
});

test("an event remembers its cause and its chain's first event, and actions keep them and its job settings", async () => {
  const t = await setUp();
  await installInbox(t.pool);
  const causes = async (topic: string): Promise<unknown[][]> =>
    (
      await t.sql('SELECT DISTINCT caused_by, root_event_id, caused_in FROM outdeck.messages WHERE topic = $1', [topic])
    ).map(Object.values);
  const first = await t.enqueue('first');
  await t.drain();
  const [job] = await t.jobs('first');
  const second = await withInbox({ db: t.pool }, async (_job, tx: PoolClient) => {
    await tx.query(`SELECT outdeck.enqueue('second', '{}')`);
    await emitMany(tx, [
      { topic: 'second', payload: {} },
      { topic: 'second', payload: {}, sendAt: new Date('2999-01-01') },
    ]);
    return emit(tx, { topic: 'second', payload: {} });
  })(job);
  expect(await causes('second')).toEqual([[first, first, 'first']]);

  // Neither a repeat that the inbox skips nor an earlier transaction on the connection is a cause.
  await t.committed((tx) => claimEvent(tx, job, 'another consumer'));
  await t.committed(async (tx) => (await claimEvent(tx, job)) || emit(tx, { topic: 'first', payload: {} }));
  // Nor is an event of the same transaction, once that has gone on to a job from `queue.add`.
  await t.committed(async (tx) => {
    await claimEvent(tx, job, 'a batch');
    await claimEvent(tx, await t.queue('plain').add('plain', {}), { allowPlainJobs: true });
    await emit(tx, { topic: 'first', payload: {} });
  });
  expect(await causes('first')).toEqual([[null, null, null]]);

  await t.sql(`UPDATE outdeck.sent SET outcome = 'completed'`);
  expect(await t.prune()).toBe(1);
  const settings = { name: 'named', attempts: 2, backoff: { type: 'fixed', delay: 0 } };
  await t.committed((tx) => emit(tx, { topic: 'third', payload: {}, causedBy: String(second), job: settings }));
  const [{ id }] = await t.sql(`SELECT id FROM outdeck.messages WHERE topic = 'third'`);
  await t.act('edit', { id, payload: '{"edited": true}', delivery: '1' });
  await t.act('redirect', { ids: [id], queue: 'moved' });
  const attempts: unknown[] = [];
  t.consume('moved', async ({ name, opts }) => {
    if (attempts.push([name, opts.attempts]) <= 2) throw new Error('Declined');
  });
  await t.drain();
  await expect.poll(() => sweepOnce(t.outbox).then(() => t.placesOf([id]))).toEqual(['consumer']);
  await t.act('retry', { ids: [id] });
  await t.drain();
  await expect.poll(() => attempts.length).toBe(3);
  await t.act('replay', { ids: [id] });
  await t.drain();
  await expect.poll(() => attempts).toEqual([2, 2, 1, 2].map((count) => ['named', count]));
  expect(await causes('third')).toEqual([[second, first, null]]);
});
