import { call } from '@orpc/server';
import { DelayedError } from 'bullmq';
import sql from 'sql-template-tag';
import { expect, test } from 'vitest';
import { router } from '@/lib/operations/router';
import { readAuditLog } from '@/lib/store/audit';
import { actionRig } from '../actions/rig';
import { searchWorld } from './world';

test('a timeline follows an event from its commit to its job, across queues and replays', async () => {
  const { enqueue, read, as, cli, json, consume, redisServer, idsOf } = await searchWorld();
  await call(router.routes.set, { outbox: 'default', pattern: 'order-*', queues: ['ledger', 'mail'] }, as());
  const eventId = await enqueue('order-paid', '{"total": 1.10}', { key: '93' });
  await enqueue('order-sent', {}, { key: '93' });
  const detail = (id) => read('get', { id });
  const kinds = async (id) => (await detail(id)).timeline.map(({ kind }) => kind);

  expect(await detail('1')).toMatchObject({
    state: 'pending',
    job: null,
    timeline: [{ kind: 'committed' }],
    related: [{ id: '2', queue: 'mail' }],
    keyEvents: [{ id: '1' }, { id: '2' }, { id: '3' }, { id: '4' }],
  });
  expect(await idsOf(`${eventId}-1`)).toEqual([1, 2]);

  await json('drain');
  expect((await detail('1')).job).toMatchObject({
    id: `${eventId}-1`,
    state: 'waiting',
    attemptsMade: 0,
    attemptsAllowed: 3,
  });
  expect(await kinds('1')).toEqual(['committed', 'queued']);
  const consumer = consume('ledger', async () => {});
  await expect.poll(() => kinds('1')).toEqual(['committed', 'queued', 'completed']);
  expect((await detail('1')).job).toMatchObject({ attemptsMade: 1, finishedAt: expect.any(String) });
  await consumer.close();

  await json('replay', '--query', 'id:1', '--reason', 'Ledger bug', '--yes');
  expect((await detail('1')).related).toMatchObject([{ id: '2' }, { replayOf: '1' }]);
  const replay = (await detail('1')).related[1];
  expect((await detail(replay.id)).timeline).toContainEqual(
    expect.objectContaining({ kind: 'replayed', note: 'Ledger bug' }),
  );

  const [shown, log] = await Promise.all([cli('show', eventId), json('audit', '--search', 'ledger BUG')]);
  expect(shown.stdout).toMatch(/^Message 1\n.*completed.*\{"total": 1\.10\}$/s);
  expect(log.items).toContainEqual(expect.objectContaining({ action: 'messages.replay', reason: 'Ledger bug' }));

  await redisServer.stop('SIGKILL');
  expect(await detail('2')).toMatchObject({
    state: 'sent',
    job: { state: 'unknown', problem: expect.stringContaining('Redis') },
  });
  await expect(detail('99')).rejects.toThrow('There is no message 99');
});

test('a job that its consumer postponed says when it is due', async () => {
  const { enqueue, read, cli, json, consume } = await searchWorld();
  await enqueue('later', {});
  await json('drain');
  const job = async () => (await read('get', { id: '1' })).job;
  expect(await job()).toMatchObject({ state: 'waiting', delayedUntil: null });

  const due = Date.now() + 3_600_000;
  consume('later', async (running, token) => {
    await running.moveToDelayed(due, token);
    throw new DelayedError();
  });
  await expect.poll(async () => (await job()).state).toBe('delayed');
  const { delayedUntil } = await job();
  // BullMQ turns the time into a delay and back, and reads its clock twice for that.
  expect(Math.abs(Date.parse(delayedUntil) - due)).toBeLessThan(1_000);
  expect((await cli('show', '1')).stdout).toContain(`Job due  ${delayedUntil}`);
});

test('the audit log pages from the newest, and keeps entries about access for admins', async () => {
  const { as } = await searchWorld();
  await call(router.tokens.create, { name: 'deploy', role: 'viewer' }, as());
  for (const queue of ['a', 'b']) await call(router.queues.pause, { outbox: 'default', queue }, as());
  const list = (role, input) => call(router.audit.list, { outbox: 'default', ...input }, as(role));

  const first = await list('admin', { limit: 2 });
  expect(first.items).toMatchObject([{ target: 'b', actor: 'admin@example.com' }, { target: 'a' }]);
  expect(await list('admin', { cursor: first.nextCursor })).toMatchObject({
    items: [{ target: 'deploy' }],
    nextCursor: null,
  });
  expect((await list('operator')).items).toMatchObject([{ target: 'b' }, { target: 'a' }]);
});

test('a page of a long audit log reads few of its entries', async () => {
  const t = await actionRig();
  await t.sql(`INSERT INTO outdeck.audit (actor, actor_kind, action, target)
               SELECT 'ana', 'person', 'queue.pause', n FROM generate_series(1, 5000) n; ANALYZE outdeck.audit`);

  const { items, rowsRead } = await t.outbox.db.transaction(async (tx) => {
    const page = await readAuditLog(tx, [], { search: '', about: 'all', limit: 2 });
    const [counted] = await tx.query(sql`
      SELECT sum(pg_stat_get_xact_tuples_returned(oid))::int AS "rowsRead" FROM pg_class WHERE relname LIKE 'audit%'`);
    return { ...page, ...counted };
  });

  expect(items).toMatchObject([{ target: '5000' }, { target: '4999' }]);
  expect(rowsRead).toBeLessThan(100);
});

test('a timeline has one "queued" for each job', async () => {
  const t = await actionRig();
  await t.failInConsumer('emails', 1);
  const kinds = async () => (await t.json('show', '1')).timeline.map(({ kind }) => kind);
  expect(await kinds()).toEqual(['committed', 'queued', 'consumer-attempt-failed', 'consumer-failed']);
  await t.act('retry', { ids: ['1'] });
  await t.drain();
  expect(await kinds()).toEqual([
    'committed',
    'queued',
    'consumer-attempt-failed',
    'consumer-failed',
    'retried',
    'queued',
  ]);
});
