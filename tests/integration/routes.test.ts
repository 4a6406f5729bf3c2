import { call } from '@orpc/server';
import { expect, test } from 'vitest';
import { drain } from '@/lib/operations/drain';
import { queues } from '@/lib/operations/queues';
import { retention } from '@/lib/operations/retention';
import { routes } from '@/lib/operations/routes';
import { settings } from '@/lib/operations/settings';
import { testOutbox } from '../support/outbox';

const outbox = 'default';

test("a pattern fans out with its options, and overlapping routes give a queue one job with the closest pattern's", async () => {
  const t = await testOutbox();
  await t.json('route', 'set', 'order_*', 'shipping', 'email', '--options', '{"attempts": 5}');
  await call(routes.set, { outbox, pattern: 'order_paid', queues: ['email'], options: { attempts: 9 } }, t.as());
  const eventId = await t.enqueue('order_paid');
  await t.enqueue('orderXpaid');
  expect(await drain(t.outbox)).toMatchObject({ sent: 3 });
  expect(await t.jobs('shipping')).toMatchObject([{ id: `${eventId}-1`, name: 'order_paid', opts: { attempts: 5 } }]);
  expect(await t.jobs('email')).toMatchObject([{ id: `${eventId}-1`, opts: { attempts: 9 } }]);
  expect(await t.jobs('orderXpaid')).toHaveLength(1);

  const changed = await call(routes.set, { outbox, pattern: 'order_*', queues: ['billing'] }, t.as());
  expect(changed).toMatchObject({ queues: ['billing'], options: { attempts: 5 } });
  await call(routes.delete, { outbox, pattern: 'order_*' }, t.as());
  expect((await t.json('route', 'list')).items).toMatchObject([{ pattern: 'order_paid' }]);
  const refused = await t.cli('route', 'set', 'a', 'b:c');
  expect(refused).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('contains a colon') });
});

test('a paused queue waits while others flow, and a pause with an end ends by itself', async () => {
  const t = await testOutbox();
  expect(await t.json('pause', 'a', '--reason', 'deploy')).toEqual({
    queue: 'a',
    until: null,
    warning: expect.stringContaining('no queue "a"'),
  });
  for (const topic of ['a', 'b']) await t.enqueue(topic);
  expect(await drain(t.outbox)).toMatchObject({ sent: 1 });
  expect(await t.json('resume', 'a')).toEqual({ queue: 'a', wasPaused: true });
  expect(await call(queues.resume, { outbox, queue: 'a' }, t.as())).toMatchObject({ wasPaused: false });
  await call(queues.pause, { outbox, queue: 'a', for: '300ms' }, t.as());
  await expect.poll(async () => (await drain(t.outbox)).sent).toBe(1);
});

test('back-pressure keeps a queue at its limit, and everything arrives in order', async () => {
  const t = await testOutbox();
  await call(queues.limit, { outbox, queue: 'q', maxDepth: 10 }, t.as());
  await t.enqueueMany('q', 35);
  expect(await drain(t.outbox)).toMatchObject({ sent: 10 });
  expect(await t.sql('SELECT throttled_until > now() AS is_held FROM outdeck.queues')).toEqual([{ is_held: true }]);
  t.cli('worker');
  const seen = [];
  t.consume('q', async (job) => {
    seen.push({ n: job.data.n, isWithinLimit: (await t.redis.llen('bull:q:wait')) <= 10 });
  });
  await expect
    .poll(() => seen)
    .toEqual(Array.from({ length: 35 }, (_, index) => ({ n: index + 1, isWithinLimit: true })));
});

test('a route takes a topic from its own queue only with keep or replace', async () => {
  const t = await testOutbox();
  const set = (pattern, choice) => call(routes.set, { outbox, pattern, queues: ['analytics'], ...choice }, t.as());
  const queuesOf = async (topic) =>
    (await call(routes.resolve, { outbox, topic }, t.as())).items.map(({ queue }) => queue);
  // Postgres knows the first. Redis alone knows the others: one has had a job, and one has only a consumer.
  await t.enqueue('order-paid');
  await t.queue('order-monthly').add('old', {});
  t.consume('order-new', async () => {});
  await expect.poll(() => t.redis.exists('bull:order-new:stalled-check')).toBe(1);
  await t.enqueue('order-bad:name');
  await call(routes.set, { outbox, pattern: 'signup', queues: ['order-mail'] }, t.as());
  await t.queue('order-mail').add('routed', {});

  const takenTopics = ['order-monthly', 'order-new', 'order-paid'];
  for (const pattern of ['order-*', '*'])
    await expect(set(pattern)).rejects.toMatchObject({ code: 'CONFLICT', detail: { seen: { takenTopics } } });
  expect(await t.cli('route', 'set', 'order-new', 'analytics')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/order-new from its own queue.*--keep.*--replace/),
  });
  await expect(set('order-*', { keep: true, replace: true })).rejects.toThrow('not both');
  const seen = { route: null, takenTopics: ['order-paid'] };
  await expect(set('order-*', { replace: true, seen })).rejects.toThrow('order-monthly');
  expect(await queuesOf('order-paid')).toEqual(['order-paid']);

  await set('order-new', { keep: true });
  await set('order-m*', { replace: true });
  await set('order-*', { keep: true });
  await set('*');
  expect(await Promise.all(takenTopics.map(queuesOf))).toEqual([
    ['analytics'],
    ['analytics', 'order-new'],
    ['analytics', 'order-paid'],
  ]);
});

test('waiting messages keep the options and size limit of a route that is deleted, or that drops their queue', async () => {
  const t = await testOutbox();
  const route = { outbox, pattern: 'order', options: { attempts: 7 }, maxBytes: '20 B' };
  await call(routes.set, { ...route, queues: ['a', 'b'] }, t.as());
  await t.enqueue('order');
  await t.enqueue('order', { text: 'more than twenty bytes' });
  await call(routes.set, { ...route, queues: ['a'] }, t.as());
  await call(routes.delete, { outbox, pattern: 'order' }, t.as());
  await t.enqueue('order');
  const pruneLater = async () => {
    await t.sql(`UPDATE outdeck.routes SET updated_at = now() - interval '2 days'`);
    await call(retention.prune, { outbox }, t.as());
  };
  await pruneLater();

  expect(await drain(t.outbox)).toMatchObject({ sent: 3 });
  for (const queue of ['a', 'b']) expect(await t.jobs(queue)).toMatchObject([{ opts: { attempts: 7 } }]);
  expect(await t.jobs('order')).toMatchObject([{ opts: { attempts: 3 } }]);
  expect(await call(routes.list, { outbox }, t.as())).toEqual({ items: [] });

  await t.sql('DELETE FROM outdeck.held');
  await t.sql(`UPDATE outdeck.sent SET outcome = 'completed'`);
  await pruneLater();
  expect(await t.sql('SELECT FROM outdeck.routes')).toEqual([]);
});

test("no setting is saved over a colleague's change, and each change records its reason", async () => {
  const t = await testOutbox();
  const run = (operation, input) => call(operation, { outbox, ...input }, t.as());
  const route = await run(routes.set, { pattern: 'p', queues: ['q'], options: { attempts: 2, priority: 1 } });
  const policy = await run(retention.set, { pattern: 'p', keep: '1y' });
  // Each is a change by two people who saw the same state.
  const races = [
    [routes.set, { pattern: 'new', seen: { route: null } }, { queues: ['a'] }, { queues: ['b'] }],
    [routes.set, { pattern: 'p', seen: { route } }, { queues: ['q', 'a'] }, { queues: ['q'], maxBytes: '8 MiB' }],
    [queues.pause, { queue: 'q', seen: null }, {}, { for: '1h30m' }],
    [queues.limit, { queue: 'q', seen: null }, { maxDepth: 1 }, { maxDepth: 2 }],
    [retention.set, { pattern: 'p', seen: policy }, { keep: '2y' }, { keep: '18 months' }],
    [retention.hold, { seen: null }, {}, { for: '1d' }],
    [settings.set, { seen: { overdueSeconds: 60 } }, { overdueAfter: '2m' }, { overdueAfter: '3m' }],
  ];
  for (const [operation, shared, ...changes] of races) {
    const results = await Promise.allSettled(
      changes.map((own) => run(operation, { ...shared, ...own, reason: 'Why' })),
    );
    expect(results.map(({ reason }) => reason?.code ?? 'saved').sort()).toEqual(['CONFLICT', 'saved']);
  }
  const stop = { by: 'ana', reason: null, until: null };
  for (const [operation, input] of [
    [routes.delete, { pattern: 'p', seen: { route } }],
    [queues.resume, { queue: 'q', seen: stop }],
    [retention.unset, { pattern: 'p', seen: policy }],
    [retention.release, { seen: stop }],
  ])
    await expect(run(operation, input)).rejects.toThrow(/meanwhile.*Nothing was changed/i);
  expect(await t.sql(`SELECT FROM outdeck.audit WHERE reason = 'Why'`)).toHaveLength(races.length);
});

test('a pause or a hold is cut short only by someone who has seen it', async () => {
  const t = await testOutbox();
  for (const operation of [queues.pause, retention.hold]) {
    const stop = (input) => call(operation, { outbox, queue: 'q', ...input }, t.as());
    for (const input of [{ for: '0d' }, { reason: '  ' }]) await expect(stop(input)).rejects.toThrow('validation');
    for (const input of [{ for: '1h' }, { for: '2h' }, { reason: 'Incident' }]) await stop(input);
    const refusal = await stop({ for: '5m' }).catch((error) => error);
    expect(refusal.message).toMatch('(Incident) with no end. Yours would end sooner. Nothing was changed.');
    await stop({ for: '1h', seen: refusal.detail.seen });
    await expect(stop({ for: '5m' })).rejects.toThrow('would end sooner');
  }
  expect((await t.cli('pause', 'q', '--for', '5m')).stderr).toMatch('pass --yes');
  expect(await t.json('pause', 'q', '--for', '5m', '--yes')).toMatchObject({ until: expect.any(String) });
});

test('a queue whose name really ends in a space can be paused, limited and resumed', async () => {
  const t = await testOutbox();
  const input = { outbox, queue: 'email ' };
  await t.enqueueMany('email ', 2);
  await call(queues.pause, input, t.as());
  expect(await drain(t.outbox)).toMatchObject({ sent: 0 });
  await call(queues.limit, { ...input, maxDepth: 1 }, t.as());
  await call(queues.resume, input, t.as());
  expect(await drain(t.outbox)).toMatchObject({ sent: 1 });
});

test('a route can replace the queues of a topic with an id in its name, although new ones keep coming', async () => {
  const t = await testOutbox();
  const set = (answer) => call(routes.set, { outbox, pattern: 'order-*', queues: ['orders'], ...answer }, t.as());
  await t.sql(`SELECT count(outdeck.enqueue('order-' || n, '{}')) FROM generate_series(1, 200) n`);
  const { detail } = await set().catch((error) => error);
  await t.enqueue('order-201');
  expect(await set({ replace: true, seen: detail.seen })).toMatchObject({ queues: ['orders'] });
});
