import { expect, test } from 'vitest';
import { actionRig, counts, UNROUTED } from './rig';

test('an edit is sent exactly as written, keeps the original and frees its key', async () => {
  const t = await actionRig();
  await t.route('orders', ['orders'], { maxBytes: 50 });
  await t.sql('UPDATE outdeck.outbox SET max_payload_bytes = 100');
  const original = `{"n": 1, "padding": "${'x'.repeat(50)}"}`;
  await t.enqueue('orders', original, { key: 'a' });
  await t.enqueue('orders', { n: 2 }, { key: 'a' });
  await t.drain();

  const edit = (payload, role) => t.act('edit', { id: '1', payload, delivery: '1', reason: 'too big' }, role);
  await expect(edit('{}', 'operator')).rejects.toMatchObject({ code: 'FORBIDDEN' });
  await expect(edit('{"n": 1,}')).rejects.toThrow('not valid JSON');
  await expect(edit(`"${'é'.repeat(50)}"`)).rejects.toThrow('102 bytes, over the limit of 100');
  await expect(t.act('edit', { id: '1', payload: '{}' })).rejects.toThrow('delivery number');
  expect(await edit(original)).toMatchObject({ edited: false, summary: expect.stringContaining('Nothing') });

  const payload = '{"n": 1, "id": 9007199254740993, "sum": 1.10}';
  expect(await edit(payload)).toMatchObject({ edited: true, summary: 'Message 1 was edited and retried.' });
  await t.drain();
  const jobs = await t.jobs('orders');
  expect(jobs.map((job) => job.data.n)).toEqual([1, 2]);
  expect(await t.redis.hget(`bull:orders:${jobs[0].id}`, 'data')).toBe(payload);
  expect(await t.sql(`SELECT note, detail FROM outdeck.steps WHERE kind = 'edited'`)).toEqual([
    { note: 'too big', detail: { original } },
  ]);
});

test('of two people who edit one message at once, one wins and the other is told', async () => {
  const t = await actionRig();
  await t.enqueue('emails', { n: 0 });
  const results = await Promise.allSettled(
    [1, 2].map((n) => t.act('edit', { id: '1', payload: `{"n":${n}}`, delivery: '1' })),
  );

  const winner = results.findIndex((result) => result.status === 'fulfilled');
  expect(results[1 - winner].reason).toMatchObject({
    code: 'CONFLICT',
    message: expect.stringContaining('admin@example.com'),
  });
  await t.drain();
  expect(await t.numbers('emails')).toEqual([winner + 1]);
});

test('a redirect moves a message once, keeps a schedule, frees the old key and outlasts a retry', async () => {
  const t = await actionRig();
  await t.enqueueMany(UNROUTED, 2, { keys: 1 });
  await t.enqueue('emails', { n: 3 }, { sendAt: new Date(Date.now() + 86_400_000) });
  await t.route('order', ['emails', 'rescue']);
  await t.enqueue('order', { n: 4 });
  await t.act('purge', { ids: ['5'], reason: 'unwanted' });
  await t.sql(`INSERT INTO outdeck.queues (name, paused_until) VALUES ('emails', 'infinity')`);
  await t.drain();

  await expect(t.act('redirect', { ids: ['1'], queue: 'a:b' })).rejects.toMatchObject({ code: 'BAD_REQUEST' });
  const run = await t.act('redirect', { ids: ['1', '3', '4'], queue: ' rescue ' });
  expect([run.changed, counts(run.skipped), counts(run.effects)]).toEqual([2, { 'already-there': 1 }, { released: 1 }]);
  await t.drain();
  expect(await t.numbers('rescue')).toEqual([1]);

  await t.act('retry', { ids: ['3'] });
  await t.drain();
  expect(await t.numbers('rescue')).toEqual([1, 3]);
  const [step] = await t.sql(`SELECT detail FROM outdeck.steps WHERE kind = 'redirected' AND message_id = 1`);
  expect(step.detail).toMatchObject({ from: UNROUTED, to: 'rescue' });
});
