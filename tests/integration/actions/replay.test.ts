import { expect, test } from 'vitest';
import { driveRun } from '@/lib/operations/runs/drive';
import { actionRig, counts } from './rig';

test('a replay runs while the old job exists, once per event and queue, behind what is pending', async () => {
  const t = await actionRig();
  await t.route('order', ['emails', 'ledger']);
  await t.enqueueMany('order', 2, { keys: 1 });
  await t.enqueue('audit', { n: 9 });
  await t.drain();
  await t.enqueue('order', { n: 3 }, { key: 'k0' });

  const preview = await t.act('replay', { q: 'topic:order', dryRun: true });
  expect([preview.remaining, counts(preview.skipped)]).toEqual([4, { 'not-sent': 2 }]);
  expect(Math.abs(Date.parse(preview.oldestKeptAt) - Date.now())).toBeLessThan(600_000);
  await t.run('start', { id: preview.id });
  await t.drain();
  expect(await t.numbers('ledger')).toEqual([1, 2, 3, 1, 2]);

  const again = await t.act('replay', { q: 'state:sent', queue: 'emails', mode: 'reprocess' });
  expect([again.changed, counts(again.skipped)]).toEqual([3, { 'same-event': 7, 'other-queue': 1 }]);
  expect(await t.drain()).toBe(3);
  const jobs = await t.jobs('emails');
  expect(jobs.map((job) => job.data.n)).toEqual([1, 2, 3, 1, 2, 1, 2, 3]);
  expect(jobs.map((job) => job.opts.outdeck.reprocess)).toEqual([
    ...Array(5),
    ...Array(3).fill(jobs[5].id.split('-').at(-1)),
  ]);
  expect(new Set([0, 3, 5].map((index) => jobs[index].id.slice(0, 36))).size).toBe(1);

  const [{ id }] = await t.sql('SELECT max(id) AS id FROM outdeck.messages');
  await t.act('replay', { ids: [id] });
  await t.drain();
  expect((await t.jobs('emails')).at(-1).opts.outdeck).toEqual({ key: 'k0' });
});

test('a replay keeps the order of a key whose events have several topics and queues', async () => {
  const t = await actionRig();
  await t.route('order-*', ['emails', 'ledger']);
  const numbers = Array.from({ length: 30 }, (_, n) => n);
  for (const n of numbers) await t.enqueue(n % 2 ? 'order-paid' : 'order-placed', { n }, { key: 'k0' });
  await t.drain();

  await t.act('replay', { q: 'state:sent' });
  await t.drain();
  for (const queue of ['emails', 'ledger']) expect(await t.numbers(queue)).toEqual([...numbers, ...numbers]);
});

test('a replay waits after its canary, and pauses itself when its consumer fails', async () => {
  const t = await actionRig();
  await t.route('emails', ['emails'], { options: { attempts: 1 } });
  await t.enqueueMany('emails', 1_000);
  await t.drain();
  await t.queue('emails').drain();
  t.consume('emails', async (job) => {
    if (job.data.n > 2) throw new Error('The consumer is broken');
  });
  t.cli('worker');

  const run = await t.act('replay', { q: 'state:sent', canary: 3, maxFailures: 2, ratePerSecond: 12 });
  const read = () => t.run('get', { id: run.id });
  await expect
    .poll(read)
    .toMatchObject({ status: 'canary', changed: 3, outcomes: { completed: 2, failed: 1, open: 0 } });

  await t.run('resume', { id: run.id });
  await expect
    .poll(read)
    .toMatchObject({ status: 'paused', note: expect.stringContaining('failed in their consumer') });
  expect((await read()).remaining).toBeGreaterThan(0);
});

test('a large replay keeps pace with its consumers, unless it is given a rate', async () => {
  const t = await actionRig();
  await t.enqueueMany('emails', 15_001);
  await t.drain();
  await t.queue('emails').drain();
  t.consume('emails', () => new Promise(() => {}));
  await expect.poll(() => t.queue('emails').getWorkersCount()).toBe(1);

  const { id } = await t.act('replay', { q: 'state:sent', canary: 10_001 });
  const finish = () => driveRun(t.outbox, id, 60_000);
  await finish();
  await t.drain();
  await t.run('resume', { id });
  expect(await t.run('get', { id })).toMatchObject({
    status: 'running',
    changed: 10_001,
    note: expect.stringContaining('keeps pace with the consumers of emails'),
  });

  await t.run('resume', { id, ratePerSecond: 100_000 });
  expect(await finish()).toMatchObject({ status: 'done', changed: 15_001, note: null });
});

test('a replay of large payloads works in smaller chunks', async () => {
  const t = await actionRig();
  await t.sql(`SELECT outdeck.enqueue('files', '"' || repeat('x', 7000000) || '"') FROM generate_series(1, 5)`);
  await t.drain();
  const preview = await t.act('replay', { q: '*', dryRun: true });
  expect(await t.sql('SELECT cardinality(ids) AS size FROM outdeck.run_chunks ORDER BY start')).toEqual([
    { size: 4 },
    { size: 1 },
  ]);
  expect(await t.json('run', 'start', preview.id, '--yes')).toMatchObject({ status: 'done', changed: 5 });
});
