import { call } from '@orpc/server';
import { expect, test } from 'vitest';
import { drain } from '@/lib/operations/drain';
import { retention } from '@/lib/operations/retention';
import { testOutbox } from '../support/outbox';

const outbox = 'default';
const topics = async (t) =>
  (await t.sql('SELECT DISTINCT topic FROM outdeck.messages ORDER BY 1')).map((row) => row.topic);
const age = (t, days) =>
  t.pool.query(`UPDATE outdeck.messages SET created_at = created_at - interval '${days} days';
    UPDATE outdeck.sent SET sent_at = sent_at - interval '${days} days';
    UPDATE outdeck.held SET since = since - interval '${days} days'`);

test('retention removes old settled and discarded rows, and keeps pending, stuck, unsettled and recent ones', async () => {
  const t = await testOutbox();
  await t.enqueueMany('done', 10_500);
  for (const topic of ['waiting', 'stuck:', 'purged:']) await t.enqueue(topic);
  await drain(t.outbox);
  await t.queue('done').drain();
  await t.sql(`UPDATE outdeck.held SET hold = 'discarded' WHERE queue = 'purged:'`);
  await t.enqueue('sent late');
  await age(t, 8);
  await drain(t.outbox);
  await t.queue('sent late').drain();
  await t.enqueue('pending');
  await t.sql(`UPDATE outdeck.messages SET created_at = now() - interval '8 days' WHERE topic = 'pending'`);

  expect(await t.json('prune', '--dry-run')).toEqual({ deleted: 10_501, keptUnsettled: 1 });
  expect(await t.json('prune')).toEqual({ deleted: 10_501, keptUnsettled: 1 });
  expect(await topics(t)).toEqual(['pending', 'sent late', 'stuck:', 'waiting']);
  expect(await t.sql('SELECT count(*)::int FROM outdeck.steps')).toEqual([{ count: 1 }]);
  expect(await call(retention.get, { outbox }, t.as())).toMatchObject({
    sent: 2,
    discarded: 0,
    lastPass: { deleted: 10_501 },
  });
  expect(await t.json('prune', '--older-than', '0s')).toEqual({ deleted: 1, keptUnsettled: 1 });
});

test('a topic can have its own period, a hold stops everything, and the worker prunes by itself', async () => {
  const t = await testOutbox();
  const names = ['audit-login', 'audit-noise', 'order', 'tick'];
  for (const topic of names) await t.enqueue(topic);
  await drain(t.outbox);
  await t.sql(`UPDATE outdeck.sent SET outcome = 'completed'`);
  for (const [pattern, keep] of [
    ['audit-*', '30d'],
    ['audit-noise', '1h'],
    ['tick', '1 Day'],
  ]) {
    await call(retention.set, { outbox, pattern, keep }, t.as());
  }
  await age(t, 2);

  await call(retention.hold, { outbox, reason: 'incident' }, t.as());
  await expect(call(retention.prune, { outbox }, t.as())).rejects.toThrow('on hold (incident)');
  const held = t.cli('worker');
  await expect.poll(async () => (await call(retention.get, { outbox }, t.as())).lastPass).toMatchObject({ deleted: 0 });
  held.kill();
  await held;
  await call(retention.release, { outbox }, t.as());
  await call(retention.prune, { outbox }, t.as());
  expect(await topics(t)).toEqual(['audit-login', 'order']);

  await age(t, 6);
  t.cli('worker');
  await expect.poll(() => topics(t)).toEqual(['audit-login']);
});

/** Commits events whose jobs have been sent and have completed. */
async function addHistory(t, topic, count) {
  await t.enqueueMany(topic, count);
  await t.sql(
    `WITH moved AS (DELETE FROM outdeck.ready WHERE queue = $1 RETURNING id, queue, position)
     INSERT INTO outdeck.sent (id, queue, position, sent_at, batch, outcome)
     SELECT id, queue, position, now(), 0, 'completed' FROM moved`,
    [topic],
  );
}

test('prune deletes what its dry run counted, and nothing that expired or was settled since', async () => {
  const t = await testOutbox();
  const prune = (input) => call(retention.prune, { outbox, olderThan: '0s', ...input }, t.as());
  await addHistory(t, 'counted', 3);
  await t.enqueue('running');
  await drain(t.outbox);
  const { seen, ...counted } = await prune({ dryRun: true });
  expect(counted).toEqual({ deleted: 3, keptUnsettled: 1 });

  await addHistory(t, 'later', 2);
  await t.sql(`UPDATE outdeck.sent SET outcome = 'completed' WHERE outcome IS NULL`);
  await expect(prune({ seen, olderThan: '1s' })).rejects.toThrow('not those that the count used');
  await expect(prune({ seen: { ...seen, deleted: 2 } })).rejects.toThrow('more than was counted');
  expect(await prune({ seen })).toMatchObject({ deleted: 3 });
  expect(await topics(t)).toEqual(['later', 'running']);
});

test('a shorter period is counted first, however it comes about, and a hold allows counting', async () => {
  const t = await testOutbox();
  const run = (verb, input) => call(retention[verb], { outbox, ...input }, t.as());
  const shortening = async (verb, input) => (await run(verb, { ...input, dryRun: true })).shortening;
  await run('set', { pattern: 'audit-*', keep: '365d' });
  await addHistory(t, 'audit-login', 3);
  await addHistory(t, 'order', 2);
  await age(t, 5);
  await run('hold', {});

  const cuts = [{ pattern: 'audit-*', fromSeconds: 365 * 86_400 }];
  expect(await shortening('set', { pattern: 'audit-*', keep: '1d' })).toMatchObject({ cuts, deleted: 3 });
  expect(await shortening('set', { pattern: 'audit-l*', keep: '1d' })).toMatchObject({ cuts, deleted: 3 });
  expect(await shortening('set', { pattern: '*-export', keep: '30d' })).toMatchObject({ cuts, deleted: 0 });
  expect(await shortening('unset', { pattern: 'audit-*' })).toMatchObject({ cuts, deleted: 0 });
  expect(await shortening('set', { keep: '1d' })).toMatchObject({ cuts: [{ pattern: null }], deleted: 2 });
  expect(await shortening('set', { pattern: 'order*', keep: '30d' })).toBeUndefined();
  expect(await run('prune', { olderThan: '1d', dryRun: true })).toMatchObject({ deleted: 5, hold: { until: null } });
  expect(await run('get')).toMatchObject({ keepSeconds: 7 * 86_400, rules: [{ pattern: 'audit-*' }], sent: 5 });

  const warning = 'for 7 d would be kept for 1 d. The next pass would delete 2';
  await expect(run('set', { keep: '1d' })).rejects.toThrow(warning);
  expect((await t.cli('retention', 'set', '1d')).stderr).toMatch(new RegExp(`${warning}.*pass --yes`));
  expect(await run('get')).toMatchObject({ keepSeconds: 7 * 86_400 });
  expect((await t.cli('retention', 'set', '1d', '--yes')).stderr).toMatch(warning);
  expect(await run('get')).toMatchObject({ keepSeconds: 86_400 });
});

test('prune goes around locked rows and says so, and stops at a locked table', async () => {
  const t = await testOutbox();
  const prune = () => call(retention.prune, { outbox, olderThan: '0s' }, t.as());
  await addHistory(t, 'done', 5);
  const other = await t.pool.connect();
  try {
    await other.query(`BEGIN; SELECT FROM outdeck.sent WHERE id = 1 FOR UPDATE;
      SELECT FROM outdeck.messages WHERE id = 2 FOR UPDATE`);
    expect(await prune()).toEqual({ deleted: 3, keptUnsettled: 0, keptLocked: 2 });
    await other.query('LOCK outdeck.steps IN SHARE MODE');
    await expect(prune()).rejects.toThrow('another transaction has locked');
    await other.query('ROLLBACK');
  } finally {
    other.release();
  }
  expect(await prune()).toEqual({ deleted: 2, keptUnsettled: 0 });
});

// Retention looks for siblings in one way while few messages are unfinished, and in another while many are.
test.each([0, 100])(
  "a deleted message is noted on its event's far-away sibling, beside %i pending",
  async (pending) => {
    const t = await testOutbox();
    await addHistory(t, 'done', 100);
    await t.sql(`SELECT setval('outdeck.messages_id_seq', 1000000)`);
    await t.enqueue('far');
    await t.sql(
      `UPDATE outdeck.messages SET event_id = (SELECT event_id FROM outdeck.messages WHERE id = 1) WHERE topic = 'far'`,
    );
    await t.enqueueMany('pending', pending);
    await t.sql(`UPDATE outdeck.messages SET created_at = created_at - interval '8 days' WHERE topic = 'done'`);
    await t.sql(`UPDATE outdeck.sent SET sent_at = sent_at - interval '8 days'`);
    expect(await call(retention.prune, { outbox }, t.as())).toMatchObject({ deleted: 100 });
    expect(await t.sql('SELECT message_id, kind, detail FROM outdeck.steps')).toEqual([
      { message_id: '1000001', kind: 'sibling-deleted', detail: { queue: 'done' } },
    ]);
  },
);
