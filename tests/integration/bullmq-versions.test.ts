import * as bullmq6 from 'bullmq';
import * as bullmq5 from 'bullmq-5';
import { describe, expect, onTestFinished, test } from 'vitest';
import { checkUp } from '@/lib/operations/health/status';
import { Sweeper } from '@/lib/operations/outcomes/sweep';
import { actionRig } from './actions/rig';

describe.each([
  [5, bullmq5],
  [6, bullmq6],
])('with an application on BullMQ %i', (_major, { Queue, Worker }) => {
  async function application() {
    const t = await actionRig();
    const connection = { url: t.env.REDIS_URL };
    const queue = new Queue('q', { connection });
    onTestFinished(() => queue.close());
    const consume = (processor) => {
      const worker = new Worker('q', processor, { connection });
      onTestFinished(() => worker.close(true));
    };
    return { t, queue, consume };
  }

  test.each([0, 1])('pausing a queue of %i jobs in BullMQ loses none that come meanwhile', async (before) => {
    const { t, queue, consume } = await application();
    await t.enqueueMany('q', before, { from: 0 });
    await t.drain();
    await queue.pause();
    await t.enqueueMany('q', 2);
    await t.drain();
    await queue.add('other', { n: 3 });
    await t.enqueue('q', { n: 4 });
    await t.drain();
    expect(await queue.count()).toBe(before + 4);
    expect((await checkUp(t.outbox)).seen.redis.queues.get('q')).toMatchObject({
      waiting: before + 4,
      paused: true,
      unattendedSince: expect.any(Date),
    });

    await queue.resume();
    const seen = [];
    consume(async (job) => void seen.push(job.data.n));
    await expect.poll(() => seen.at(-1)).toBe(4);
    expect(seen).toEqual([0, 1, 2, 3, 4].slice(1 - before));
  });

  test('relayed jobs and their events equal those of queue.add with the ledger as their parent', async () => {
    const t = await actionRig();
    const [{ id: outboxId }] = await t.sql('SELECT id FROM outdeck.outbox');
    const ledger = outboxId.slice(0, 8);
    const traceparent = '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01';
    const readers = {
      string: (key) => t.redis.get(key),
      list: (key) => t.redis.lrange(key, 0, -1),
      zset: (key) => t.redis.zrange(key, 0, -1, 'WITHSCORES'),
      set: async (key) => (await t.redis.smembers(key)).filter((member) => !member.endsWith('outdeck')).sort(),
      stream: async (key) => (await t.redis.xrange(key, '-', '+')).map(([, fields]) => fields),
      async hash(key) {
        const { timestamp, opts = '{}', parent = '{}', ...fields } = await t.redis.hgetall(key);
        const { parent: _, ...options } = JSON.parse(opts);
        return {
          ...fields,
          options,
          parent: JSON.parse(parent),
          isRecent: timestamp && Date.now() - timestamp < 120_000,
        };
      },
    };
    // It leaves the database empty, so that both sides can use one queue name.
    const contents = async () => {
      const keys = (await t.redis.keys('bull:q:*')).filter((key) => !/outdeck:\w+(:failed)?$/.test(key));
      const read = async (key) => [key, await readers[await t.redis.type(key)](key)];
      const found = Object.fromEntries(await Promise.all(keys.map(read)));
      await t.redis.flushall();
      return found;
    };
    const theirs = new Queue('q', { connection: { url: t.env.REDIS_URL }, skipMetasUpdate: true });
    onTestFinished(() => theirs.close());

    for (const options of [
      {},
      { attempts: 7, backoff: { type: 'fixed', delay: 50, jitter: 0.5 } },
      { priority: 5 },
      { removeOnComplete: true, removeOnFail: 10 },
      { removeOnComplete: { age: 60, count: 5 } },
    ]) {
      await t.route('t', ['q'], { options });
      const ids = [];
      for (const n of [1, 2, 3]) ids.push(await t.enqueue('t', { n }, { key: 'k', headers: { traceparent } }));
      await t.drain();
      await t.sql(`UPDATE outdeck.sent SET outcome = 'completed'`);
      // Each job gets a marker, to wake as many idle workers.
      expect(await t.redis.zrem('bull:q:marker', '2', '3')).toBe(2);
      const ours = await contents();

      await t.redis.hset(`bull:q:outdeck:${ledger}`, 'id', 1);
      for (const [index, id] of ids.entries()) {
        await theirs.add(
          't',
          { n: index + 1 },
          {
            attempts: 3,
            backoff: { type: 'exponential', delay: 1000 },
            ...options,
            jobId: `${id}-1`,
            parent: { id: ledger, queue: 'bull:q:outdeck' },
            ignoreDependencyOnFailure: true,
            telemetry: { metadata: JSON.stringify({ traceparent }) },
            outdeck: { key: 'k', headers: { traceparent } },
          },
        );
      }
      expect(ours).toEqual(await contents());
    }
  });

  test('outcomes are followed, and a failure can be retried', async () => {
    const { t, queue, consume } = await application();
    await t.route('q', ['q'], { options: { attempts: 1 } });
    await t.enqueueMany('q', 2, { keys: 1 });
    await t.drain();
    const seen = [];
    consume(async (job) => {
      if (seen.push([job.data.n, job.opts.outdeck.key]) === 2) throw new Error('Declined');
    });
    await expect.poll(() => queue.getFailedCount()).toBe(1);
    for await (const _ of new Sweeper(t.outbox).sweep());
    expect(await t.sql('SELECT error FROM outdeck.held')).toEqual([{ error: 'Declined' }]);

    await t.act('retry', { q: 'cause:consumer' });
    await t.drain();
    await expect.poll(() => queue.getJobCounts('completed', 'failed')).toEqual({ completed: 2, failed: 0 });
    expect(seen).toEqual([1, 2, 2].map((n) => [n, 'k0']));
  });
});

test('a queue that BullMQ 5 has paused loses no job though BullMQ 6 adds to it too', async () => {
  const t = await actionRig();
  const queue = new bullmq5.Queue('q', { connection: { url: t.env.REDIS_URL } });
  onTestFinished(() => queue.close());
  await queue.add('own', { n: 1 });
  await queue.pause();
  await t.queue('q').add('other', { n: 0 });
  await t.enqueue('q', { n: 2 });
  await t.drain();
  await queue.resume();
  expect(await t.numbers('q')).toEqual([1, 2]);
});
