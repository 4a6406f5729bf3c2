import { call } from '@orpc/server';
import { expect, onTestFinished, test } from 'vitest';
import { audit } from '@/lib/operations/audit';
import { runs } from '@/lib/operations/runs';
import { advanceRuns, driveRun, expireRuns } from '@/lib/operations/runs/drive';
import { tokens } from '@/lib/operations/tokens';
import { Link } from '../../support/link';
import { testDatabase } from '../../support/outbox';
import { actionRig, counts, UNROUTED } from './rig';

const log = async (t, input, role) => call(audit.list, { outbox: 'default', ...input }, t.as(role));

test.each(['retry', 'purge', 'redirect'])('what a cancelled %s did not reach stays held', async (action) => {
  const t = await actionRig();
  await t.blockKey('orders', 12);
  const target = action === 'redirect' ? { queue: 'rescue' } : {};
  const { id } = await t.act(action, { q: 'cause:failed,blocked', reason: 'test', ratePerSecond: 20, ...target });
  await t.run('pause', { id });
  // Nor does another run free the rest of the key.
  await t.act('purge', { ids: ['12'], reason: 'test' }, 'operator');
  expect(await t.run('cancel', { id })).toMatchObject({ changed: 5, summary: expect.stringContaining('7 untouched') });
  expect(await t.drain()).toBe(action === 'purge' ? 0 : 5);
  expect(await t.places()).toMatchObject({ failed: 1, blocked: 5 });

  await t.act('retry', { q: 'cause:failed' });
  await t.drain();
  expect((await t.numbers('orders')).slice(-6)).toEqual([6, 7, 8, 9, 10, 11]);
});

test('a purge that is done with a key on one queue does not release it on another', async () => {
  const t = await actionRig();
  await t.route('order', ['emails', 'ledger'], { maxBytes: 1 });
  await t.enqueueMany('order', 2, { keys: 1 });
  await t.drain();
  await t.route('order', ['emails', 'ledger'], { maxBytes: null });
  const { id } = await t.act('purge', { q: 'cause:failed,blocked', reason: 'test', ratePerSecond: 12 });
  expect(await t.drain()).toBe(0);
  expect(await driveRun(t.outbox, id, 60_000)).toMatchObject({ status: 'done', changed: 4 });
});

test('a preview names all that will be sent', async () => {
  const t = await actionRig();
  await t.blockKey('orders', 40);
  const preview = (action, input) => t.act(action, { ids: ['1'], dryRun: true, ...input });
  for (const [action, input] of [
    ['retry'],
    ['purge'],
    ['redirect', { queue: 'rescue' }],
    ['purge', { ids: undefined, q: 'state:stuck' }],
  ]) {
    const run = await preview(action, input);
    expect([run.summary, counts(run.effects)]).toEqual([
      expect.stringContaining('39 more will be sent'),
      { released: 39 },
    ]);
  }
  expect((await preview('purge', { ids: ['2'] })).effects).toEqual([]);
  expect(await t.act('edit', { id: '1', payload: '{}', dryRun: true })).toMatchObject({ released: 39 });
  expect(await t.act('edit', { id: '2', payload: '{}', dryRun: true })).toMatchObject({ released: 0 });

  await t.enqueue('orders', {}, { sendAt: new Date(Date.now() + 86_400_000) });
  expect(counts((await preview('retry', { ids: ['41'] })).effects)).toEqual({ 'sent-early': 1 });

  await t.route('orders', ['new-one', 'new-two']);
  const rerouted = await preview('retry');
  expect(counts(rerouted.effects)).toEqual({ released: 39, rerouted: 40, 'fanned-out': 40 });
  await t.route('orders', ['elsewhere']);
  expect(counts((await t.run('start', { id: rerouted.id })).skipped)).toEqual({ 'routes-changed': 1 });
  expect(await t.drain()).toBe(0);
});

test('a retry skips what would be stuck again at once', async () => {
  const t = await actionRig();
  await t.route('orders', ['orders'], { maxBytes: 1 });
  await t.enqueueMany('orders', 1);
  await t.enqueueMany(UNROUTED, 2, { keys: 1 });
  await t.drain();
  const run = await t.act('retry', { q: '*' });
  expect([run.changed, counts(run.skipped)]).toEqual([0, { 'too-large': 1, unrouted: 1, 'behind-failed': 1 }]);
});

test('a purge leaves alone what changed after the person saw it', async () => {
  const t = await actionRig();
  await t.blockKey('orders', 3);
  await t.enqueue('emails', {}, { sendAt: new Date(Date.now() + 86_400_000) });
  await t.enqueue('emails');
  const preview = await t.act('purge', { ids: ['1', '2', '3', '4', '5'], reason: 'test', dryRun: true });
  await t.act('edit', { id: '3', payload: '{"n":33}', delivery: '1' });
  await t.act('retry', { ids: ['4'] }, 'operator');
  await t.act('edit', { id: '5', payload: '{"n":55}', delivery: '1' });

  const run = await t.run('start', { id: preview.id });
  expect([run.changed, counts(run.skipped), counts(run.effects)]).toEqual([2, { changed: 3 }, { 'left-held': 1 }]);
  expect(await t.drain()).toBe(2);
  const stale = await t.act('purge', {
    ids: ['3', '4', '5'],
    seen: { 3: 'stuck', 4: 'stuck', 5: 'pending' },
    dryRun: true,
  });
  expect(stale).toMatchObject({ remaining: 1, historyToDelete: 0, needsReason: true });

  const blank = call(
    runs.start,
    { outbox: 'default', id: stale.id, reason: ' ' },
    { context: { fleet: t.fleet, actor: { kind: 'cli', name: 'me', role: 'admin' } } },
  );
  await expect(blank).rejects.toThrow('Give a reason');
});

test('a purge of sent messages removes waiting jobs, and spares running ones and held history', async () => {
  const t = await actionRig();
  await t.enqueueMany('emails', 4);
  await t.drain();
  t.consume('emails', () => new Promise(() => {}));
  await expect.poll(() => t.queue('emails').getActiveCount()).toBe(1);

  const preview = await t.act('purge', { ids: ['1', '2', '3'], dryRun: true });
  expect(counts(preview.effects)).toEqual({ 'history-deleted': 3, 'job-removed': 3 });
  const run = await t.run('start', { id: preview.id });
  expect([run.changed, counts(run.skipped)]).toEqual([2, { 'job-started': 1 }]);
  expect(await t.numbers('emails')).toEqual([4]);
  expect(await t.queue('emails').getJobCounts('active', 'delayed')).toEqual({ active: 1, delayed: 0 });

  const beforeHold = await t.act('purge', { ids: ['4'], dryRun: true });
  await t.sql(`UPDATE outdeck.retention SET held_until = 'infinity'`);
  for (const held of [await t.run('start', { id: beforeHold.id }), await t.act('purge', { ids: ['4'], dryRun: true })])
    expect([held.changed, held.remaining, counts(held.skipped)]).toEqual([0, 0, { 'on-hold': 1 }]);
  expect(await t.numbers('emails')).toEqual([4]);
});

test('a replay to one queue leaves out events that were purged from it or are stuck on it', async () => {
  const t = await actionRig();
  await t.route('order', ['ledger']);
  await t.route('ord*', ['emails'], { maxBytes: 1 });
  await t.enqueueMany('order', 3);
  await t.drain();
  const [first, second, third] = (await t.sql(`SELECT id FROM outdeck.held ORDER BY id`)).map(({ id }) => id);
  await t.route('ord*', ['emails'], { maxBytes: null });
  await t.act('purge', { ids: [first], reason: 'customer opted out' });
  await t.act('restore', { undo: (await t.act('purge', { ids: [third], reason: 'a slip' })).id });
  await t.drain();
  const replay = () => t.act('replay', { q: 'queue:ledger', queue: 'emails', dryRun: true });
  expect(counts((await replay()).skipped)).toEqual({ 'purged-there': 1, 'undelivered-there': 1 });

  await t.act('retry', { ids: [second] });
  await t.drain();
  expect(await t.prune()).toBe(1);
  const preview = await replay();
  expect([preview.remaining, counts(preview.skipped)]).toEqual([2, { 'purged-there': 1 }]);
  await t.act('purge', { ids: [second] });
  expect(await t.run('start', { id: preview.id })).toMatchObject({ changed: 1 });
  await t.drain();
  expect(await t.numbers('emails')).toEqual([3, 3]);
});

test('a redirect says that it waits for back-pressure, and its rate can be removed', async () => {
  const t = await actionRig();
  await t.enqueueMany('rescue', 10_001);
  await t.enqueueMany('emails', 3);
  await t.sql(`
    INSERT INTO outdeck.workers (id, host, pid, version, seen_at) VALUES (gen_random_uuid(), 'a', 1, '1', now() + interval '1 h');
    INSERT INTO outdeck.queues (name, throttled_until) VALUES ('rescue', now() + interval '1 h')`);
  const { id } = await t.act('redirect', { q: 'queue:emails', queue: 'rescue ', ratePerSecond: 1 });
  await t.sql('UPDATE outdeck.runs SET next_at = now()');
  await advanceRuns(t.outbox);
  expect(await t.run('get', { id })).toMatchObject({
    changed: 1,
    note: expect.stringContaining('back-pressure on rescue'),
  });

  await t.sql('DELETE FROM outdeck.workers');
  await t.run('pause', { id }, 'operator');
  await expect(t.run('resume', { id, status: 'running', ratePerSecond: 5 })).rejects.toThrow('Paused by operator');
  const run = await t.run('resume', { id, ratePerSecond: null });
  expect([run.status, run.options.ratePerSecond]).toEqual(['done', undefined]);
});

test('an undo reports what retention removed meanwhile, and the audit log ties it to its purge', async () => {
  const t = await actionRig();
  await t.enqueueMany('emails', 1_003);
  const purge = await t.act('purge', { q: '*', reason: 'a slip' });
  await t.sql(`UPDATE outdeck.messages SET created_at = now() - interval '9 days' WHERE id <= 2`);
  await t.sql(`UPDATE outdeck.held SET since = now() - interval '8 days' WHERE id <= 2`);
  expect(await t.prune(7 * 86_400)).toBe(2);

  const undo = await t.act('restore', { undo: purge.id });
  expect([undo.matched, undo.changed, counts(undo.skipped)]).toEqual([1_003, 1_001, { gone: 2 }]);
  expect(await t.run('get', { id: purge.id })).toMatchObject({ undoneBy: undo.id });
  expect((await log(t)).items[0]).toMatchObject({ target: `undo of run ${purge.id}`, detail: { undo: purge.id } });

  await t.sql(`UPDATE outdeck.runs SET finished_at = now() - interval '31 days'`);
  expect(await expireRuns(t.outbox)).toBe(true);
  const page = await t.run('messages', { id: undo.id }, 'viewer');
  const rest = await t.run('messages', { id: undo.id, cursor: page.nextCursor });
  expect([[...page.items, ...rest.items], rest.nextCursor]).toEqual([
    Array.from({ length: 1_001 }, (_, n) => String(n + 3)),
    null,
  ]);

  await t.sql(`UPDATE outdeck.run_messages SET at = now() - interval '366 days' WHERE run_id = ${purge.id}`);
  expect(await expireRuns(t.outbox)).toBe(true);
  expect(await t.sql('SELECT DISTINCT run_id FROM outdeck.run_messages')).toEqual([{ run_id: undo.id }]);
});

test('a redirect drops stray spaces around a name, unless a queue really has them', async () => {
  const t = await actionRig();
  await t.enqueueMany('emails', 2);
  await t.enqueue('billing ');
  await t.act('redirect', { ids: ['1'], queue: 'billing ' });
  await t.act('redirect', { ids: ['2'], queue: ' letters ' });
  await t.drain();
  expect([(await t.jobs('billing ')).length, (await t.jobs('letters')).length]).toEqual([2, 1]);
});

test('the audit log has a run that paused itself, and changes to people from a separate home database', async () => {
  const t = await actionRig({ env: { OUTDECK_HOME_DATABASE_URL: await testDatabase() } });
  await t.enqueueMany('emails', 2);
  const { id } = await t.act('purge', { q: '*', reason: '100% wrong', ratePerSecond: 1 });
  await call(tokens.create, { name: 'deploy', role: 'viewer' }, t.as());
  await t.sql(
    `ALTER TABLE outdeck.steps ADD CONSTRAINT broken CHECK (message_id < 2); UPDATE outdeck.runs SET next_at = now()`,
  );
  await advanceRuns(t.outbox);
  await t.run('cancel', { id, reason: ' ' });
  await call(tokens.revoke, { id: 'deploy', reason: 'leaked' }, t.as());

  const entries = [];
  for (let cursor = ''; cursor !== null; ) {
    const page = await log(t, { limit: 1, cursor });
    entries.push(...page.items);
    cursor = page.nextCursor;
  }
  expect(entries).toMatchObject([
    { action: 'token.revoke', reason: 'leaked' },
    { action: 'run.cancel', reason: null },
    { action: 'run.pause', actorKind: 'system', reason: expect.stringContaining('broken') },
    { action: 'token.create', target: 'deploy' },
    { action: 'messages.purge' },
  ]);
  expect((await log(t, {}, 'operator')).items).toHaveLength(3);
  expect((await log(t, { search: '% WRONG' })).items).toMatchObject([{ action: 'messages.purge' }]);
  expect((await log(t, { search: '_' })).items).toEqual([]);
});

test('a run goes on after Postgres outages, and changes each message once', async () => {
  const link = await Link.to(await testDatabase());
  onTestFinished(() => link.close());
  const t = await actionRig({ env: { DATABASE_URL: link.url } });
  await t.enqueueMany('emails', 9);
  await t.drain();
  const { id } = await t.act('replay', { q: '*', ratePerSecond: 12 });

  // The first commit never reaches Postgres. The second does, and its reply is lost.
  for (const [stage, changed] of [
    ['request', 3],
    ['reply', 6],
  ]) {
    const caught = link.catch('COMMIT\0', stage);
    const driving = expect(driveRun(t.outbox, id, 60_000)).rejects.toMatchObject({ code: 'POSTGRES_UNAVAILABLE' });
    await caught;
    link.sever();
    await driving;
    link.restore();
    await expect.poll(() => t.run('get', { id })).toMatchObject({ status: 'running', changed });
  }
  expect(await driveRun(t.outbox, id, 60_000)).toMatchObject({ status: 'done', changed: 9 });
  await t.drain();
  expect((await t.numbers('emails')).slice(9)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9]);
});
