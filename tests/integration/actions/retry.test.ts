import { expect, test } from 'vitest';
import { actionRig, counts, UNROUTED } from './rig';

test('a retry takes the new route, brings the blocked messages along and goes ahead of later ones', async () => {
  const t = await actionRig();
  await t.enqueueMany(UNROUTED, 6, { keys: 2 });
  await t.drain();
  expect(await t.places()).toEqual({ failed: 2, blocked: 4 });

  const behind = await t.act('retry', { q: 'cause:blocked' });
  expect(behind).toMatchObject({ status: 'done', changed: 0, summary: 'Nothing was retried.' });
  expect(counts(behind.skipped)).toEqual({ 'behind-failed': 4 });

  await t.route(UNROUTED, ['invoices', 'archive']);
  await t.enqueueMany(UNROUTED, 2, { keys: 2, from: 7 });
  const run = await t.act('retry', { q: 'cause:failed', reason: 'route added' });
  expect(run).toMatchObject({ status: 'done', matched: 2, changed: 2, remaining: 0, skipped: [] });
  expect(counts(run.effects)).toEqual({ released: 4, rerouted: 6, 'fanned-out': 6 });

  expect(await t.drain()).toBe(16);
  for (const queue of ['invoices', 'archive']) expect(await t.numbers(queue)).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
  expect(await t.sql(`SELECT actor, note FROM outdeck.steps WHERE kind = 'retried' AND message_id = 1`)).toEqual([
    { actor: 'admin@example.com', note: 'route added' },
  ]);
  expect((await t.sql('SELECT * FROM outdeck.audit ORDER BY id DESC'))[0]).toMatchObject({
    action: 'messages.retry',
    target: 'cause:failed',
    reason: 'route added',
    detail: { changed: 2 },
  });
});

test('a retry never gives an event a second message on a queue', async () => {
  const t = await actionRig();
  await t.route('order', ['emails']);
  await t.route('ord*', ['old-one', 'old-two'], { maxBytes: 1 });
  await t.enqueue('order', { n: 1 });
  await t.drain();
  await t.route('ord*', ['ledger'], { maxBytes: null });

  await t.act('retry', { q: 'state:stuck' });
  await t.drain();
  await t.act('retry', { q: 'state:stuck' });
  await t.drain();
  expect([await t.numbers('emails'), await t.numbers('ledger')]).toEqual([[1], [1]]);
});

test.each([
  ['retention', (t) => t.json('prune', '--older-than', '0s')],
  ['a purge', (t) => t.act('purge', { q: 'state:sent' })],
])('nor where %s has deleted the message that was sent there', async (_how, deleteSent) => {
  const t = await actionRig();
  await t.route('order', ['emails', 'texts']);
  await t.route('ord*', ['old'], { maxBytes: 1 });
  // One of the event's messages ends a window of retention, and the next begins one.
  await t.enqueueMany('filler', 9_999);
  await t.enqueue('order', { n: 1 });
  await t.drain();
  for (const queue of ['filler', 'emails', 'texts']) await t.queue(queue).drain();
  await deleteSent(t);
  expect(await t.places()).toEqual({ failed: 1 });

  await t.route('ord*', ['ledger'], { maxBytes: null });
  await t.act('retry', { q: 'state:stuck' });
  await t.drain();
  expect(await Promise.all(['emails', 'texts', 'ledger'].map(t.numbers))).toEqual([[], [], [1]]);
});

test('a retry sends a scheduled message now, and says why it leaves the others', async () => {
  const t = await actionRig();
  await t.enqueue('emails', { n: 1 });
  await t.drain();
  await t.enqueue('emails', { n: 2 }, { key: 'a', sendAt: new Date(Date.now() + 86_400_000) });
  await t.enqueue('emails', { n: 3 }, { key: 'a' });

  const run = await t.act('retry', { ids: ['1', 2, '02', '3', '99'] });
  expect(run).toMatchObject({ matched: 4, changed: 1, summary: '1 of 4 messages was retried.' });
  expect(counts(run.skipped)).toEqual({ sent: 1, 'already-due': 1, gone: 1 });
  await t.drain();
  expect(await t.numbers('emails')).toEqual([1, 3, 2]);
});

test('of two people who retry one message at once, one wins and the other is told', async () => {
  const t = await actionRig();
  await t.enqueue(UNROUTED, { n: 1 });
  await t.drain();
  await t.route(UNROUTED, ['invoices']);
  const previews = await Promise.all([1, 2].map(() => t.act('retry', { ids: ['1'], dryRun: true })));

  const runs = await Promise.all(previews.map(({ id }) => t.run('start', { id })));
  expect(runs.map((run) => [run.changed, run.skipped.length]).sort()).toEqual([
    [0, 1],
    [1, 0],
  ]);
  expect(await t.drain()).toBe(1);
});

test('a consumer failure runs once more and leaves no failed job', async () => {
  const t = await actionRig();
  await t.failInConsumer('emails', 5);
  const queue = t.queue('emails');
  const failed = (await queue.getFailed()).sort((one, other) => one.data.n - other.data.n);
  await failed[1].retry();

  // A crash after the failed jobs are removed, and before the commit.
  await t.sql(`ALTER TABLE outdeck.steps ADD CONSTRAINT crash CHECK (kind <> 'retried')`);
  await expect(t.act('retry', { ids: ['3'] })).rejects.toThrow('crash');
  await t.sql('ALTER TABLE outdeck.steps DROP CONSTRAINT crash');
  expect(await t.places()).toEqual({ consumer: 5 });

  const run = await t.act('retry', { ids: ['1', '2', '3'] });
  expect(run.changed).toBe(2);
  expect(counts(run.skipped)).toEqual({ 'retried-elsewhere': 1 });
  await t.act('edit', { id: '4', payload: '{"n":44}', delivery: '1' });
  await t.act('restore', { undo: (await t.act('purge', { ids: ['5'], reason: 'wrong' })).id });
  await t.drain();

  expect(await queue.getFailedCount()).toBe(0);
  const jobs = await t.jobs('emails');
  expect(jobs.map((job) => [job.data.n, job.opts.attempts, failed.some(({ id }) => id === job.id)])).toEqual([
    [2, 2, true],
    [1, 1, false],
    [3, 1, false],
    [44, 1, false],
    [5, 2, false],
  ]);

  await t.act('replay', { ids: ['1'] });
  await t.drain();
  expect((await t.jobs('emails')).at(-1).opts.attempts).toBe(2);

  await t.sql(`
    WITH failed AS (DELETE FROM outdeck.sent WHERE id = 2 RETURNING *)
    INSERT INTO outdeck.held (id, hold, queue, position) SELECT id, 'consumer', queue, position FROM failed`);
  await t.redisServer.stop('SIGKILL');
  expect(counts((await t.act('retry', { ids: ['2'] })).skipped)).toEqual({ 'redis-unavailable': 1 });
});

test('a scheduled message that is due keeps its place through a retry and a restore, with no worker', async () => {
  const t = await actionRig();
  await t.enqueue('emails', { n: 3 }, { key: 'a' });
  await t.act('purge', { ids: ['1'], reason: 'wrong' });
  const scheduleDue = async (n) => {
    await t.enqueue('emails', { n }, { key: 'a', sendAt: new Date(Date.now() + 86_400_000) });
    await t.sql(`UPDATE outdeck.held SET until = clock_timestamp() WHERE hold = 'scheduled'`);
  };
  await scheduleDue(1);
  await t.enqueue('emails', { n: 2 }, { key: 'a' });
  expect(counts((await t.act('retry', { ids: ['2'] })).skipped)).toEqual({ 'already-due': 1 });
  await t.drain();

  await scheduleDue(2.5);
  await t.act('restore', { ids: ['1'] });
  await t.drain();
  expect(await t.numbers('emails')).toEqual([1, 2, 2.5, 3]);
});

test('a due message does not leave its queue ahead of the failed one with its key', async () => {
  const t = await actionRig();
  await t.route('order', ['old'], { maxBytes: 20 });
  await t.enqueue('order', { n: 1, padding: 'x'.repeat(50) }, { key: 'a' });
  await t.drain();
  await t.enqueue('order', { n: 2 }, { key: 'a' });
  await t.route('order', ['new'], { maxBytes: null });

  expect(counts((await t.act('retry', { q: 'state:pending' })).skipped)).toEqual({ 'behind-failed': 1 });
  await t.drain();
  await t.act('retry', { q: 'state:stuck' });
  await t.drain();
  expect(await t.numbers('new')).toEqual([1, 2]);
});

test("a retry leaves a redirected message where it was put, also on the queue with its topic's name", async () => {
  const t = await actionRig();
  await t.route('emails', ['mail-v2']);
  await t.enqueue('emails', { n: 1 });
  await t.act('redirect', { q: '*', queue: 'emails' });
  await t.act('retry', { q: '*' });
  await t.drain();
  expect([await t.numbers('emails'), await t.numbers('mail-v2')]).toEqual([[1], []]);
});
