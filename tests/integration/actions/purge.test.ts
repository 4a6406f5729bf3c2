import { expect, test } from 'vitest';
import { actionRig, counts, UNROUTED } from './rig';

test('a bulk purge spares healthy messages unless the query names their cause, and releases the key', async () => {
  const t = await actionRig();
  await t.enqueueMany(UNROUTED, 3, { keys: 1 });
  await t.drain();
  await t.enqueue('emails');
  await t.sql(`UPDATE outdeck.ready SET due_at = now() - interval '5 minutes'`);

  await expect(t.act('purge', { q: 'state:stuck', reason: ' ' })).rejects.toThrow('Give a reason');
  const negated = await t.act('purge', { q: 'state:stuck -cause:consumer', dryRun: true });
  expect(negated).toMatchObject({ status: 'preview', remaining: 1, needsReason: true });

  const run = await t.act('purge', { q: 'state:stuck', reason: 'poison' });
  expect(run).toMatchObject({ matched: 4, changed: 1 });
  expect(counts(run.skipped)).toEqual({ blocked: 2, overdue: 1 });
  expect(counts(run.effects)).toEqual({ released: 2 });
  expect(await t.places()).toEqual({ discarded: 1, ready: 3 });

  expect((await t.act('purge', { q: 'cause:overdue', reason: 'stale' })).changed).toBe(1);
  expect(await t.sql(`SELECT reason FROM outdeck.held ORDER BY id`)).toEqual([
    { reason: 'poison' },
    { reason: 'stale' },
  ]);
});

test("undoing a purge brings back only its messages, at the end of their key's order or at their time", async () => {
  const t = await actionRig();
  await t.enqueueMany('emails', 4, { keys: 1 });
  const sendAt = new Date(Date.now() + 86_400_000);
  await t.enqueue('emails', { n: 5 }, { sendAt });
  const preview = await t.act('purge', { ids: ['1', '2', '4', '5'], dryRun: true });
  await t.act('purge', { ids: ['4'], reason: 'for good' });
  await t.run('start', { id: preview.id, reason: 'a slip' });

  const undo = await t.act('restore', { undo: preview.id });
  expect(undo).toMatchObject({ matched: 3, changed: 3 });
  await t.drain();
  expect(await t.numbers('emails')).toEqual([3, 1, 2]);
  expect(await t.sql(`SELECT until FROM outdeck.held WHERE hold = 'scheduled'`)).toEqual([{ until: sendAt }]);
  expect(counts((await t.act('restore', { undo: preview.id })).skipped)).toEqual({ 'not-discarded': 3 });
});

test('a purge deletes history only where its preview said so', async () => {
  const t = await actionRig();
  await t.enqueue(UNROUTED);
  await t.drain();
  const stale = await t.act('purge', { q: '*', dryRun: true });
  await t.route(UNROUTED, ['invoices']);
  await t.act('retry', { q: '*' });
  await t.drain();
  expect(counts((await t.run('start', { id: stale.id, reason: 'late' })).skipped)).toEqual({ sent: 1 });

  const preview = await t.act('purge', { q: '*', dryRun: true });
  expect(preview).toMatchObject({ historyToDelete: 1, needsReason: false });
  expect(counts((await t.run('start', { id: preview.id })).effects)).toEqual({
    'history-deleted': 1,
    'job-removed': 1,
  });
  expect(await t.sql('SELECT id FROM outdeck.messages UNION SELECT id FROM outdeck.steps')).toEqual([]);
  expect(await t.places()).toEqual({});
});

test('a pending message that already has its job is settled first, or reported where Redis cannot be asked', async () => {
  const t = await actionRig();
  const actions = [
    async (id) => expect(counts((await t.act('purge', { ids: [id], reason: 'late' })).skipped)).toEqual({ sent: 1 }),
    async (id) => expect(counts((await t.act('redirect', { ids: [id], queue: 'other' })).skipped)).toEqual({ sent: 1 }),
    (id) => expect(t.act('edit', { id, payload: '{"n":9}', delivery: '1' })).rejects.toThrow('has been sent'),
  ];
  for (const [index, action] of actions.entries()) {
    await t.enqueue('emails', { n: index + 1 });
    await t.sendWithoutMarking();
    await action(String(index + 1));
  }
  await t.drain();
  expect(await t.numbers('emails')).toEqual([1, 2, 3]);

  await t.enqueue('emails', { n: 4 });
  await t.redisServer.stop('SIGKILL');
  const refused = { code: 'REDIS_UNAVAILABLE' };
  await expect(t.act('edit', { id: '4', payload: '{}', delivery: '1' })).rejects.toMatchObject(refused);
  await expect(t.act('redirect', { ids: ['4'], queue: 'other' })).rejects.toMatchObject(refused);
  expect((await t.run('list', {})).items.every((run) => run.status === 'done')).toBe(true);
  const run = await t.act('purge', { ids: ['4'], reason: 'unwanted' });
  expect(run.effects).toMatchObject([{ count: 1, message: expect.stringContaining('may have been delivered') }]);
});

test('a purge releases the key of a message that failed after its preview', async () => {
  const t = await actionRig();
  await t.enqueueMany(UNROUTED, 2, { keys: 1 });
  const preview = await t.act('purge', { ids: ['1'], dryRun: true });
  await t.drain();
  await t.run('start', { id: preview.id, reason: 'poison' });
  expect(await t.places()).toEqual({ discarded: 1, ready: 1 });
});

test("a purge releases a key though the last of the key's selected messages was deleted after the preview", async () => {
  const t = await actionRig();
  await t.route('emails', ['emails'], { maxBytes: 20 });
  await t.enqueue('emails', { n: 1, padding: 'x'.repeat(50) }, { key: 'a' });
  for (const n of [2, 3]) await t.enqueue('emails', { n }, { key: 'a' });
  await t.drain();
  const preview = await t.act('purge', { ids: ['1', '3'], reason: 'wrong', dryRun: true });
  await t.act('purge', { ids: ['3'], reason: 'wrong' });
  expect(await t.json('prune', '--older-than', '0s')).toMatchObject({ deleted: 1 });

  await t.run('start', { id: preview.id });
  await t.drain();
  expect(await t.numbers('emails')).toEqual([2]);
});

test('a consumer failure is not purged while its failed job cannot be removed', async () => {
  const t = await actionRig();
  await t.failInConsumer('emails', 1);
  await t.redisServer.stop('SIGKILL');
  const run = await t.act('purge', { q: 'cause:consumer', reason: 'wrong' });
  expect([run.changed, counts(run.skipped)]).toEqual([0, { 'redis-unavailable': 1 }]);
});
