import sql from 'sql-template-tag';
import { expect, test } from 'vitest';
import { advanceRuns, driveRun, expireRuns } from '@/lib/operations/runs/drive';
import { CHUNK_SIZE } from '@/lib/store/actions/freeze';
import { isKeptForRun } from '@/lib/store/actions/runs';
import { actionRig, counts, UNROUTED } from './rig';

const STUCK = Number(process.env.OUTDECK_TEST_RETRY_SIZE ?? 10_000);
const STUCK_TIMEOUT_MS = STUCK > 10_000 ? 480_000 : 120_000;

test('nothing means everything by accident', async () => {
  const t = await actionRig();
  await t.enqueue('emails');
  for (const input of [{}, { q: '' }, { q: ' \n' }, { q: '*', ids: ['1'] }])
    await expect(t.act('purge', { ...input, reason: 'test' })).rejects.toMatchObject({ code: 'BAD_INPUT' });
  await expect(t.act('purge', { q: '*', reason: 'test', dry_run: true })).rejects.toMatchObject({
    code: 'BAD_REQUEST',
  });
  await expect(t.act('purge', { q: 'stat:stuck' })).rejects.toMatchObject({ code: 'BAD_QUERY' });
  await expect(t.act('purge', { q: '*', reason: 'test' }, 'viewer')).rejects.toMatchObject({ code: 'FORBIDDEN' });
  expect(await t.act('purge', { ids: [] })).toMatchObject({ status: 'done', matched: 0 });
  expect(await t.places()).toEqual({ ready: 1 });
});

test('a preview freezes its selection, starts once however often it is asked, and expires', async () => {
  const t = await actionRig();
  await t.enqueueMany('emails', 3);
  await t.drain();
  const preview = await t.act('replay', { q: 'topic:emails', dryRun: true });
  expect(preview).toMatchObject({
    summary: '3 messages will be replayed.',
    sample: [{ id: '1' }, { id: '2' }, { id: '3' }],
  });
  await t.enqueue('emails');
  await t.drain();

  await Promise.all([1, 2, 3].map(() => t.run('start', { id: preview.id })));
  expect(await t.drain()).toBe(3);
  const twice = await Promise.all([1, 2].map(() => t.act('replay', { ids: ['1'], requestId: 'click' })));
  expect(twice[0].id).toBe(twice[1].id);
  expect(await t.drain()).toBe(1);

  const unstarted = await t.act('replay', { q: '*', dryRun: true });
  const first = await t.run('list', { limit: 1 });
  expect((await t.run('list', { cursor: first.nextCursor })).items).toMatchObject([{ id: preview.id }]);
  await t.sql(`UPDATE outdeck.runs SET created_at = now() - interval '2 hours'`);
  await t.sql(`UPDATE outdeck.runs SET finished_at = now() - interval '31 days' WHERE id = $1`, [preview.id]);
  await expect(t.run('start', { id: unstarted.id })).rejects.toMatchObject({ code: 'NOT_FOUND' });
  await expireRuns(t.outbox);
  expect(await t.sql('SELECT DISTINCT run_id FROM outdeck.run_chunks')).toEqual([{ run_id: twice[0].id }]);
});

test('a run keeps to its rate, pauses and resumes, and a cancel leaves the rest of a key held', async () => {
  const t = await actionRig();
  await t.enqueueMany(UNROUTED, 40, { keys: 1 });
  await t.drain();
  const isKept = async () => (await t.outbox.db.query(sql`SELECT ${isKeptForRun(sql`40::bigint`)} AS kept`))[0].kept;

  const { id, ...run } = await t.act('purge', { q: 'cause:failed,blocked', reason: 'test', ratePerSecond: 1 });
  expect(run).toMatchObject({ status: 'running', changed: 1, remaining: 39 });
  const [{ rest }] = await t.sql(`SELECT date_part('epoch', next_at - started_at) AS rest FROM outdeck.runs`);
  expect(rest).toBe(1);
  expect(await t.run('pause', { id })).toMatchObject({ status: 'paused', note: 'Paused by admin@example.com.' });
  expect(await advanceRuns(t.outbox)).toBeUndefined();
  expect(await t.places()).toEqual({ discarded: 1, blocked: 39 });
  expect(await isKept()).toBe(true);

  await t.run('resume', { id, ratePerSecond: 8 });
  await advanceRuns(t.outbox);
  expect(await t.run('cancel', { id })).toMatchObject({ status: 'cancelled', changed: 3, remaining: 37 });
  expect(await t.places()).toEqual({ discarded: 3, failed: 1, blocked: 36 });
  expect(await isKept()).toBe(false);
  await expect(t.run('resume', { id })).rejects.toThrow('is cancelled');
  const audited = await t.sql(`SELECT action FROM outdeck.audit WHERE detail ->> 'run' = $1 ORDER BY id`, [id]);
  expect(audited.map((row) => row.action)).toEqual(['messages.purge', 'run.pause', 'run.resume', 'run.cancel']);
});

test('a run feeds a queue no faster than a live worker empties it', async () => {
  const t = await actionRig();
  await t.enqueueMany('emails', CHUNK_SIZE + 500);
  await t.drain();
  await t.enqueueMany('emails', CHUNK_SIZE * 2 + 100);
  await t.sql(
    `INSERT INTO outdeck.workers (id, host, pid, version, seen_at) VALUES (gen_random_uuid(), 'a', 1, '1', 'infinity')`,
  );
  await t.sql(`UPDATE outdeck.lanes SET last_sent_at = now() + interval '1 hour'`);

  const { id, changed } = await t.act('replay', { q: 'state:sent', ratePerSecond: 1_000_000 });
  expect(await driveRun(t.outbox, id, 200)).toMatchObject({ status: 'running', changed });
  await t.sql('DELETE FROM outdeck.workers');
  expect(await driveRun(t.outbox, id, 60_000)).toMatchObject({ status: 'done', changed: CHUNK_SIZE + 500 });
});

test(`a retry of ${STUCK} stuck messages, with its worker killed, sends each once and in key order`, {
  timeout: STUCK_TIMEOUT_MS,
}, async () => {
  const t = await actionRig();
  await t.enqueueMany(UNROUTED, STUCK, { keys: 200 });
  await t.drain();
  await t.route(UNROUTED, ['invoices']);
  const sent = () => t.redis.llen('bull:invoices:wait');

  const { id } = await t.act('retry', { q: 'state:stuck', ratePerSecond: 1_000 });
  const doomed = t.cli('worker');
  await expect.poll(sent, { interval: 5 }).toBeGreaterThan(500);
  doomed.kill('SIGKILL');
  await doomed;
  expect((await t.run('get', { id })).status).toBe('running');

  await t.run('resume', { id, ratePerSecond: 1_000_000 });
  t.cli('worker');
  t.cli('worker');
  await expect.poll(t.places, { timeout: STUCK_TIMEOUT_MS, interval: 200 }).toEqual({ sent: STUCK });
  const run = await t.run('get', { id });
  expect([run.status, run.changed, counts(run.skipped)]).toEqual(['done', STUCK, {}]);
  const ids = (await t.redis.lrange('bull:invoices:wait', 0, -1)).reverse();
  const expected = await t.sql(`SELECT event_id || '-1' AS id FROM outdeck.messages m ORDER BY m.id`);
  expect(ids).toEqual(expected.map((row) => row.id));
  expect(await t.sql(`SELECT count(*)::int FROM outdeck.steps WHERE kind = 'retried'`)).toEqual([{ count: STUCK }]);
});

test('a request id stands for one selection and one set of options', async () => {
  const t = await actionRig();
  await t.enqueueMany('emails', 3);
  await t.drain();
  const request = { ids: ['1', '2'], requestId: 'click' };
  const preview = await t.act('replay', { ...request, dryRun: true });
  for (const other of [{ ids: ['3'] }, { canary: 1 }])
    await expect(t.act('replay', { ...request, ...other })).rejects.toMatchObject({ code: 'CONFLICT' });
  await expect(t.act('purge', request)).rejects.toMatchObject({ code: 'CONFLICT' });
  expect(await t.act('replay', request)).toMatchObject({ id: preview.id, changed: 2 });
});
