import { expect, test } from 'vitest';
import { promoteAllDue } from '@/lib/operations/drain';
import { relayTurn } from '@/lib/operations/relay/turn';
import { findDueQueues } from '@/lib/store/relay/lanes';
import { numbers, testScene } from './scene';

const EMIT = `SELECT outdeck.enqueue('orders', json_build_object('n', $1::integer), $2)`;

test('a lower id that commits late is delivered, and an id that rolls back stalls nothing', async () => {
  const { begin, sql, enqueueMany, worker, waiting, untilSent, count } = await testScene();
  const [late, abandoned] = [await begin(), await begin()];
  await late.query(EMIT, [0, 'late']);
  await abandoned.query(EMIT, [-1, 'abandoned']);
  worker();
  for (const from of [1, 1_501]) {
    await enqueueMany('orders', 1_500, { keys: 5, from });
    await untilSent(from + 1_499);
  }

  await abandoned.query('ROLLBACK');
  await sql(EMIT, [3_001, 'abandoned']);
  await untilSent(3_001);
  await late.query('COMMIT');

  await untilSent(3_002);
  expect(await waiting('orders')).toEqual([...numbers(1, 3_001), 0]);
  expect(await count('messages')).toBe(3_002);
});

test('with statistics that say the outbox is empty, a claim of 100 takes exactly 100', async () => {
  const { sql, enqueueMany, json, waiting } = await testScene();
  await sql('ALTER TABLE outdeck.ready SET (autovacuum_enabled = false); ANALYZE');
  await enqueueMany('orders', 5_000, { keys: 7 });

  expect(await json('drain', '--limit', '100')).toMatchObject({ sent: 100 });
  expect(await waiting('orders')).toEqual(numbers(1, 100));
});

test("a scheduled message joins the end of its key's order when it becomes due", async () => {
  const { enqueue, sql, json, waiting } = await testScene();
  await enqueue('orders', { n: 2 }, { key: 'a', sendAt: new Date(Date.now() + 3_600_000) });
  await enqueue('orders', { n: 1 }, { key: 'a' });
  await sql('UPDATE outdeck.held SET until = clock_timestamp()');
  await enqueue('orders', { n: 3 }, { key: 'a' });

  await json('drain');

  expect(await waiting('orders')).toEqual([1, 2, 3]);
});

test('a backlog of scheduled messages that takes several promotions is sent in order of time among the others', async () => {
  const { enqueueMany, sql, outbox, waiting } = await testScene();
  await enqueueMany('orders', 12_000, { keys: 10 });
  // Message n was written at millisecond n, and all but every tenth are scheduled for some time after that.
  const dueAt = (n) => (n % 10 === 0 ? n : n + ((n * 7919) % 1000) + 0.5);
  await sql(`
    UPDATE outdeck.messages SET created_at = now() - interval '30 s' + id * interval '1 ms';
    UPDATE outdeck.ready SET due_at = now() - interval '30 s' + id * interval '1 ms';
    WITH taken AS (DELETE FROM outdeck.ready WHERE id % 10 > 0 RETURNING *)
    INSERT INTO outdeck.held (id, hold, until, queue, key, position)
    SELECT id, 'scheduled', due_at + (id * 7919 % 1000 + 0.5) * interval '1 ms', queue, 'k' || id % 10, position FROM taken`);

  await findDueQueues(outbox.db);
  const limits = { maxMessages: Number.POSITIVE_INFINITY, upTo: 'Infinity' };
  while ((await relayTurn(outbox, 'orders', limits)).ended === 'more');

  expect(await waiting('orders')).toEqual(numbers(1, 12_000).sort((a, b) => dueAt(a) - dueAt(b)));
});

test('a scheduled message goes ahead of a later event whose transaction is open while it gets its place', async () => {
  const { enqueue, sql, json, waiting, pool, outbox } = await testScene();
  await enqueue('orders', { n: 1 }, { key: 'a', sendAt: new Date(Date.now() + 3_600_000) });
  await sql('UPDATE outdeck.held SET until = clock_timestamp()');
  const producer = await pool.connect();
  await producer.query(`BEGIN; SELECT outdeck.enqueue('orders', '{"n":2}', 'a')`);
  await promoteAllDue(outbox, 'orders');
  await producer.query('COMMIT').finally(() => producer.release());

  await json('drain');

  expect(await waiting('orders')).toEqual([1, 2]);
});

test('a running worker lets no event overtake a scheduled message that was due before it', async () => {
  const { sql, waiting, cli } = await testScene();
  const KEYS = 300;
  cli('worker');
  await sql(`SELECT outdeck.enqueue('warm-up', '{"n":0}')`);
  await expect.poll(() => waiting('warm-up')).toEqual([0]);
  const times = await sql(`
    SELECT n, at::text, outdeck.enqueue('orders', json_build_object('n', -n), 'k' || n, send_at => at)
    FROM generate_series(1, ${KEYS}) n, LATERAL (SELECT now() + interval '500 ms' + n * interval '7 ms') t (at)`);
  for (const { n, at } of times) {
    await sql(
      `SELECT outdeck.enqueue('orders', json_build_object('n', $1::int), 'k' || $1) FROM pg_sleep_until($2::timestamptz + '1 ms')`,
      [n, at],
    );
  }

  await expect.poll(() => waiting('orders')).toHaveLength(2 * KEYS);
  const sent = await waiting('orders');
  expect(numbers(1, KEYS).filter((n) => sent.indexOf(n) < sent.indexOf(-n))).toEqual([]);
});

/** A route that refuses payloads over 100 bytes. */
async function withSizeLimit() {
  const scene = await testScene();
  await scene.json('route', 'set', 'orders', 'orders', '--max-bytes', '100');
  return scene;
}
const oversized = (n) => ({ n, padding: 'x'.repeat(200) });

test("a key's failing message holds up only that key, and a retry or a purge releases the rest in order", async () => {
  const { enqueue, worker, json, waiting, untilSent } = await withSizeLimit();
  await enqueue('orders', oversized(10), { key: 'retried' });
  const purged = await enqueue('orders', oversized(20), { key: 'purged' });
  for (const n of [1, 2]) {
    await enqueue('orders', { n: 10 + n }, { key: 'retried' });
    await enqueue('orders', { n: 20 + n }, { key: 'purged' });
    await enqueue('orders', { n }, { key: 'healthy' });
  }
  await enqueue('mail', { n: 1 }, { key: 'retried' });
  worker();
  await untilSent(3);
  await enqueue('orders', { n: 13 }, { key: 'retried' });
  await expect.poll(() => json('status')).toMatchObject({ sent: 3, stuck: 7 });
  expect([await waiting('orders'), await waiting('mail')]).toEqual([[1, 2], [1]]);

  await json('purge', '--query', purged, '--reason', 'too large', '--yes');
  await untilSent(5);
  await json('route', 'set', 'orders', 'orders', '--max-bytes', '1000');
  await json('retry', '--query', 'cause:failed', '--yes');

  await expect.poll(() => waiting('orders')).toEqual([1, 2, 21, 22, 10, 11, 12, 13]);
});

test('1,000 bad messages ahead, and one in every 100 after them, do not delay the good', async () => {
  const { sql, json, waiting, count } = await withSizeLimit();
  const bad = (n) => n <= 1_000 || n % 100 === 0;
  await sql(
    `SELECT outdeck.enqueue('orders', json_build_object('n', n, 'padding', repeat('x', 200 * (n = ANY ($1))::integer)), 'k' || n)
     FROM generate_series(1, 2000) n`,
    [numbers(1, 2_000).filter(bad)],
  );

  expect(await json('drain')).toMatchObject({ sent: 990 });
  expect(await waiting('orders')).toEqual(numbers(1, 2_000).filter((n) => !bad(n)));
  expect(await count(`held WHERE hold = 'failed' AND error LIKE '%limit of 100 bytes%'`)).toBe(1_010);
});

test('when Redis refuses one job in mid-batch, it is retried, then stuck, and nothing of its key overtakes it', async () => {
  const { enqueueMany, sql, redis, worker, json, count, waiting, attemptsSpent } = await testScene();
  await enqueueMany('orders', 3_000, { keys: 2 });
  const [{ event_id }] = await sql(`SELECT event_id FROM outdeck.messages WHERE payload = '{"n":500}'`);
  await redis.set(`bull:orders:${event_id}-1`, 'the wrong type');
  worker();

  const hurryRetry = async () => {
    await sql(`UPDATE outdeck.held SET until = now() WHERE hold = 'retrying'`);
    return count(`held WHERE hold = 'failed'`);
  };
  await expect.poll(hurryRetry).toBe(1);
  await expect.poll(() => count('ready')).toBe(0);
  const isHeldUp = (n) => n >= 500 && n % 2 === 0;
  const flowed = numbers(1, 3_000).filter((n) => !isHeldUp(n));
  expect(await waiting('orders')).toEqual(flowed);
  expect(await attemptsSpent()).toBe(5);

  await redis.del(`bull:orders:${event_id}-1`);
  await json('retry', '--query', 'cause:failed', '--yes');
  await expect.poll(() => waiting('orders')).toEqual([...flowed, ...numbers(1, 3_000).filter(isHeldUp)]);
});
