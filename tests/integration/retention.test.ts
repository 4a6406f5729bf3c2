import { call } from '@orpc/server';
import { expect, test } from 'vitest';
import { drain } from '@/lib/operations/relay/drain';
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
