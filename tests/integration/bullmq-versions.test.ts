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
