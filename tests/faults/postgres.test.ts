import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startPostgres } from '@/lib/demo/services/postgres';
import { scratchDirectory } from '../support/scratch';
import { numbers, sized, testScene } from './scene';

test('the loops resume after killed connections and after a crash of Postgres', async () => {
  const directory = scratchDirectory('restart');
  const postgres = await startPostgres({ directory: join(directory, 'data'), settings: { fsync: 'off' } });
  onTestFinished(() => postgres.stop('SIGQUIT').then(() => rm(directory, { recursive: true })));
  const { json, worker, enqueueMany, sql, receive, count } = await testScene({ env: { DATABASE_URL: postgres.url } });
  await json('migrate');
  const received = receive('orders');
  const relayAndSettle = async (from) => {
    await enqueueMany('orders', 100, { keys: 1, from });
    await expect.poll(() => count('sent WHERE outcome IS NOT NULL')).toBe(from + 99);
  };

  await postgres.stop();
  const { output } = worker();
  await expect.poll(output).toContain('Cannot use Postgres');
  await postgres.start();
  await relayAndSettle(1);

  await sql(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'outdeck'`);
  await relayAndSettle(101);

  await postgres.stop('SIGQUIT');
  await postgres.start();
  const [{ restartedAt }] = await sql('SELECT now()::text AS "restartedAt"');
  await relayAndSettle(201);

  expect(received).toEqual(numbers(1, 300));
  await expect.poll(() => count(`workers WHERE seen_at > '${restartedAt}'`)).toBe(1);
});

const HISTORY = sized(20_000, 2_000_000);

test(`two workers prune ${HISTORY} rows during traffic and a replay, and keep all that is not sent and settled`, {
  timeout: sized(120_000, 1_200_000),
}, async () => {
  const { sql, enqueue, enqueueMany, json, worker, waiting, count, cli } = await testScene();
  await enqueueMany('unsettled', 200, { keys: 5 });
  await json('drain');
  await enqueueMany('history', HISTORY, { keys: 1_000 });
  await sql(`
    WITH moved AS (DELETE FROM outdeck.ready RETURNING id, queue, position)
    INSERT INTO outdeck.sent (id, queue, position, sent_at, batch, outcome)
    SELECT id, queue, position, now(), 0, 'completed' FROM moved`);
  await json('pause', 'paused');
  await enqueueMany('paused', 100);
  await enqueue('not:a:queue');
  await enqueue('orders', { n: 0 }, { sendAt: new Date(Date.now() + 3_480_000) });
  await sql(`
    UPDATE outdeck.messages SET created_at = created_at - interval '30 days';
    UPDATE outdeck.sent SET sent_at = sent_at - interval '30 days'`);

  const replays = ['queue:history key:k7', 'queue:unsettled'].map((query) => json('replay', '--query', query, '--yes'));
  const workers = [worker(), worker()];
  const pruning = cli('prune', '--yes');
  for (let from = 1; from < 1_000; from += 100) await enqueueMany('orders', 100, { keys: 5, from });
  await Promise.all(replays);
  expect((await pruning).exitCode).toBe(0);

  await expect.poll(() => count('sent WHERE outcome IS NOT NULL'), { timeout: sized(45_000, 480_000) }).toBe(0);
  await expect.poll(() => waiting('orders')).toEqual(numbers(1, 1_000));
  await expect.poll(() => waiting('unsettled')).toEqual([...numbers(1, 200), ...numbers(1, 200)]);
  await expect.poll(() => count(`ready WHERE queue <> 'paused'`)).toBe(0);
  const replayed = await count(`messages WHERE queue = 'history'`);
  expect(await waiting('history')).toHaveLength(replayed);
  expect([await count('ready'), await count('held')]).toEqual([100, 2]);
  expect(await count('messages')).toBe(1_502 + replayed);
  expect(workers.map(({ output }) => output()).join()).not.toContain('deadlock');
});

test('in a database far from UTC, the times that Outdeck reports agree with SQL', async () => {
  const { sql, enqueue, json, jobs } = await testScene();
  expect(await sql('SHOW TimeZone')).toEqual([{ TimeZone: 'Asia/Kolkata' }]);
  const clock = async () => Number((await sql('SELECT extract(epoch FROM clock_timestamp()) * 1000 AS ms'))[0].ms);
  const began = await clock();
  await enqueue('orders');
  await enqueue('orders', {}, { sendAt: new Date(Date.now() + 3_480_000) });
  await sql(`UPDATE outdeck.ready SET due_at = now() - interval '100 s'`);

  const { lagSeconds } = await json('status');
  expect(await json('drain')).toMatchObject({ sent: 1 });
  await json('pause', 'orders', '--reason', 'maintenance');
  const reports = JSON.stringify([await json('list'), await json('audit')]);
  const times = reports.match(/\d{4}-\d\d-\d\dT[\d:.]+Z/g).map(Date.parse);
  const ended = await clock();

  expect(lagSeconds).toBeGreaterThanOrEqual(100);
  expect(lagSeconds).toBeLessThanOrEqual(101 + (ended - began) / 1000);
  for (const time of [...times, (await jobs('orders'))[0].timestamp]) {
    expect(Math.abs(time - began)).toBeLessThan(3_480_000 + (ended - began) + 1_000);
  }
});

test('a producer role can call enqueue and do nothing else', async () => {
  const { sql, begin, json, waiting } = await testScene();
  const role = `producer_${process.pid}_${Date.now()}`;
  await sql(`CREATE ROLE ${role}; GRANT USAGE ON SCHEMA outdeck TO ${role}`);
  const producer = await begin(`SET ROLE ${role}`);
  const emit = (n) => producer.query(`SELECT outdeck.enqueue('orders', '{"n": ${n}}', idempotency_key => 'once')`);
  await expect(emit(0)).rejects.toThrow('permission denied for function enqueue');

  await sql(`GRANT EXECUTE ON FUNCTION outdeck.enqueue TO ${role}`);
  expect((await emit(1)).rows).toEqual((await emit(2)).rows);
  await json('drain');

  expect(await waiting('orders')).toEqual([1]);
  await expect(producer.query('SELECT payload FROM outdeck.messages')).rejects.toThrow('permission denied');
  const reachable = await producer.query(`
    SELECT relname AS name FROM pg_class WHERE relnamespace = 'outdeck'::regnamespace AND relkind IN ('r', 'p', 'v', 'S')
      AND has_table_privilege(oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE')
    UNION ALL
    SELECT proname FROM pg_proc WHERE pronamespace = 'outdeck'::regnamespace AND prosecdef
      AND has_function_privilege(oid, 'EXECUTE')`);
  expect(reachable.rows).toEqual([{ name: 'enqueue' }]);
});
