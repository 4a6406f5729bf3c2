import { expect, test } from 'vitest';
import { drain } from '@/lib/operations/drain';
import { testOutbox } from '../support/outbox';

const numbers = async (t, queue) => (await t.jobs(queue)).map((job) => job.data.n);
const holds = async (t) => (await t.sql('SELECT hold FROM outdeck.held ORDER BY id')).map((row) => row.hold);

test("a committed order gives one job with the payload's exact text, and a rolled-back one gives nothing", async () => {
  const t = await testOutbox();
  const payload = '{"z": 9007199254740993,  "a": 1.10, "s": "\\u0000 \\ud800 🦆"}';
  await t.sql('CREATE TABLE orders (id int)');
  const place = (id, end) =>
    t.pool.query(
      `BEGIN; INSERT INTO orders VALUES (${id}); SELECT outdeck.enqueue('order-placed', '${payload}', key => '${id}', tenant => 'mugshop', headers => '{"a":"b"}'); ${end}`,
    );
  const eventId = (await place(1, 'COMMIT'))[2].rows[0].enqueue;
  await place(2, 'ROLLBACK');

  expect(await t.json('drain')).toEqual({ sent: 1 });
  expect(await t.sql('SELECT id FROM orders')).toEqual([{ id: 1 }]);
  expect(await t.sql('SELECT key FROM outdeck.messages')).toEqual([{ key: '1' }]);
  const [job, ...others] = await t.jobs('order-placed');
  expect(others).toEqual([]);
  expect(job).toMatchObject({ id: `${eventId}-1`, name: 'order-placed' });
  expect(job.opts.outdeck).toEqual({ key: '1', tenant: 'mugshop', headers: { a: 'b' } });
  expect(await t.redis.hget(`bull:order-placed:${job.id}`, 'data')).toBe(payload);
});

test('drain --limit sends the oldest first, across queues', async () => {
  const t = await testOutbox();
  for (const [n, topic] of ['b', 'a', 'b'].entries()) await t.enqueue(topic, { n });
  expect(await t.json('drain', '--limit', '2')).toEqual({ sent: 2 });
  expect([await numbers(t, 'a'), await numbers(t, 'b')]).toEqual([[1], [0]]);
  expect(await t.json('drain', '--limit', '2')).toEqual({ sent: 1 });
  expect(await t.json('drain', '--limit', '2')).toEqual({ sent: 0 });
  expect(await numbers(t, 'b')).toEqual([0, 2]);
});

test('enqueue refuses bad events with the cause, and takes json, jsonb and literals', async () => {
  const t = await testOutbox();
  await expect(t.enqueue(' ')).rejects.toThrow('the topic is empty');
  await expect(t.enqueue('a', '{nope')).rejects.toThrow('invalid input syntax for type json');
  await expect(t.enqueue('a', `"${'x'.repeat(8 << 20)}"`)).rejects.toThrow('over the limit of 8388608 bytes');
  await expect(t.enqueue('a', {}, { headers: '[]' })).rejects.toThrow('must be a JSON object');
  await expect(t.sql(`SELECT outdeck.enqueue('a', NULL)`)).rejects.toThrow('SQL NULL');
  await t.sql(
    `SELECT outdeck.enqueue('a', '{"n":1}'), outdeck.enqueue('a', '{"n":2}'::json), outdeck.enqueue('a', '{"n":3}'::jsonb)`,
  );
  await drain(t.outbox);
  expect(await numbers(t, 'a')).toEqual([1, 2, 3]);
});

test('an idempotency key gives the first id, per topic and tenant, also after sending, until its window ends', async () => {
  const t = await testOutbox();
  const first = await t.enqueue('a', {}, { idempotencyKey: 'x' });
  await drain(t.outbox);
  expect(await t.enqueue('a', {}, { idempotencyKey: 'x' })).toBe(first);
  expect(await t.enqueue('b', {}, { idempotencyKey: 'x' })).not.toBe(first);
  expect(await t.enqueue('a', {}, { idempotencyKey: 'x', tenant: 't' })).not.toBe(first);
  await t.sql('UPDATE outdeck.idempotency_keys SET expires_at = now()');
  expect(await t.enqueue('a', {}, { idempotencyKey: 'x' })).not.toBe(first);
  expect(await drain(t.outbox)).toMatchObject({ sent: 3 });
});

test('an undeliverable message is stuck with a reason, and holds up only its own key', async () => {
  const t = await testOutbox();
  await t.sql(`INSERT INTO outdeck.routes (pattern, like_pattern, queue, max_bytes) VALUES ('t', 't', 'q', 20)`);
  await t.enqueue('no:queue');
  await t.enqueue('t', { n: 1, big: 'x'.repeat(20) }, { key: 'a' });
  await t.enqueue('t', { n: 2 }, { key: 'a' });
  await t.enqueue('t', { n: 3 }, { key: 'b' });
  await drain(t.outbox);
  await t.enqueue('t', { n: 4 }, { key: 'a' });
  await t.enqueue('t', { n: 5 });
  await drain(t.outbox);

  expect(await numbers(t, 'q')).toEqual([3, 5]);
  expect(await holds(t)).toEqual(['failed', 'failed', 'blocked', 'blocked']);
  const [name, size] = await t.sql('SELECT error FROM outdeck.held ORDER BY id');
  expect(name.error).toContain('not a valid BullMQ queue name');
  expect(size.error).toContain("over its route's limit of 20 bytes");
});

test("a job that Redis refuses is retried, then stuck with its attempts, and its key's order is kept", async () => {
  const t = await testOutbox();
  await t.enqueue('q', { n: 1 }, { key: 'a' });
  const refused = await t.enqueue('q', { n: 2 }, { key: 'a' });
  await t.enqueue('q', { n: 3 }, { key: 'a' });
  await t.enqueue('q', { n: 4 }, { key: 'b' });
  await t.redis.set(`bull:q:${refused}-1`, 'in the way');
  const tryAgain = () =>
    t.sql('UPDATE outdeck.held SET until = now() WHERE until IS NOT NULL').then(() => drain(t.outbox));

  await drain(t.outbox);
  expect(await holds(t)).toEqual(['retrying', 'blocked']);
  for (let attempt = 2; attempt <= 5; attempt++) await tryAgain();
  expect(await holds(t)).toEqual(['failed', 'blocked']);
  expect(await t.sql(`SELECT count(*)::int FROM outdeck.steps WHERE kind = 'attempt-failed'`)).toEqual([{ count: 5 }]);
  expect(await numbers(t, 'q')).toEqual([1, 4]);

  await t.redis.del(`bull:q:${refused}-1`);
  await t.sql(`UPDATE outdeck.held SET hold = 'retrying', until = now() WHERE hold = 'failed'`);
  await drain(t.outbox);
  expect(await numbers(t, 'q')).toEqual([1, 4, 2, 3]);
});

test('a scheduled message joins its order when it becomes due, however late it is relayed', async () => {
  const t = await testOutbox();
  const inAnHour = new Date(Date.now() + 3_600_000);
  for (const n of [3, 2, 5]) await t.enqueue('q', { n }, { key: 'k', sendAt: inAnHour });
  await t.enqueue('q', { n: 1 }, { key: 'k' });
  for (const id of [2, 1]) await t.sql('UPDATE outdeck.held SET until = now() WHERE id = $1', [id]);
  await t.enqueue('q', { n: 4 }, { key: 'k' });
  await drain(t.outbox);
  expect(await numbers(t, 'q')).toEqual([1, 2, 3, 4]);
  expect(await holds(t)).toEqual(['scheduled']);
});

test('the worker relays a backlog and live commits in order, logs JSON and stops cleanly', async () => {
  const t = await testOutbox();
  await t.enqueueMany('q', 3_500, { keys: 7 });
  const worker = t.cli('worker');
  await expect.poll(() => t.redis.llen('bull:q:wait')).toBe(3_500);
  await t.enqueue('q', { n: 3_501 });
  await t.enqueue('fresh', { n: 1 }, { sendAt: new Date(Date.now() + 300) });
  await expect.poll(() => numbers(t, 'fresh')).toEqual([1]);
  expect(await numbers(t, 'q')).toEqual(Array.from({ length: 3_501 }, (_, index) => index + 1));

  worker.kill('SIGTERM');
  const { exitCode, stderr } = await worker;
  expect(exitCode).toBe(0);
  expect(stderr.split('\n').map((line) => JSON.parse(line).msg)).toEqual(['worker started', 'worker stopped']);
  expect(await t.sql('SELECT sent::int, stopped_at IS NOT NULL AS stopped FROM outdeck.workers')).toEqual([
    { sent: 3_502, stopped: true },
  ]);
  expect(await t.sql('SELECT sum(sent)::int AS sent, sum(arrived)::int AS arrived FROM outdeck.rollups')).toEqual([
    { sent: 3_502, arrived: 3_502 },
  ]);
});
