import { emit, emitMany, type OutboxEvent, rawJson } from 'outdeck-sdk';
import type { PoolClient } from 'pg';
import { expect, onTestFinished, test, vi } from 'vitest';
import { testOutbox } from '../../support/outbox';

const ROUTES = `INSERT INTO outdeck.routes (pattern, like_pattern, queue) VALUES
  ('routed', 'routed', 'one'), ('fan*', 'fan%', 'right'), ('fan', 'fan', 'left'), ('fan', 'fan', 'right'),
  ('deleted', NULL, 'nowhere')`;
const STORED = `SELECT event_id, size, route_id, topic, m.queue, m.key, tenant, headers, payload, hold, until,
    h.key AS held_key, coalesce(r.queue, h.queue) AS lane, coalesce(r.position, h.position) = id AS is_at_its_id,
    r.due_at = created_at AS is_due_at_once
  FROM outdeck.messages m LEFT JOIN outdeck.ready r USING (id) LEFT JOIN outdeck.held h USING (id) ORDER BY id`;

async function setUp() {
  const t = await testOutbox();
  await t.sql(ROUTES);
  const client: PoolClient = await t.pool.connect();
  onTestFinished(() => client.release(true));
  async function rolledBack<Result>(work: () => Promise<Result>): Promise<Result> {
    await client.query('BEGIN');
    return work().finally(() => client.query('ROLLBACK'));
  }
  return { t, client, rolledBack };
}

function randomEvents(seed: number, count: number): OutboxEvent[] {
  let state = seed;
  function pick<Value>(...values: Value[]): Value {
    state = (state * 48_271) % 2_147_483_647;
    return values[state % values.length] as Value;
  }
  return Array.from({ length: count }, (_, n) => ({
    topic: pick('plain', ' spaced', 'routed', 'fan', 'fancy', 'deleted'),
    payload: rawJson(`{"n": ${n}, "price": 1.10, "name": "é\\u0000"}`),
    key: pick(null, '', 'a', 'k'.repeat(1024)),
    tenant: pick(null, '', 'shop'),
    headers: pick(null, null, { source: 'web' }),
    sendAt: pick(null, null, null, new Date(0), new Date('2999-01-01')),
    idempotencyKey: pick(null, null, '', 'x', 'y'),
  }));
}

test('a batch stores what its events store one by one, and refuses what they refuse', async () => {
  const { t, client, rolledBack } = await setUp();
  async function oneByOne(events: OutboxEvent[]): Promise<string[]> {
    const ids: string[] = [];
    for (const event of events) ids.push(await emit(client, event));
    return ids;
  }
  /** Event ids differ between runs, so each is replaced by the place where it was first given. */
  const outcomeOf = (write: () => Promise<string[]>) =>
    rolledBack(async () => {
      const ids = await write();
      const { rows } = await client.query(STORED);
      expect(rows.every((row) => row.is_at_its_id && row.lane === row.queue)).toBe(true);
      for (const id of ids) expect(id).toMatch(/^\w{8}-\w{4}-7\w{3}-[89ab]\w{3}-\w{12}$/);
      const stored = rows.map((row) => ({ ...row, event_id: ids.indexOf(row.event_id) }));
      return { ids: ids.map((id) => ids.indexOf(id)), stored };
    });
  for (const seed of [1, 2, 3]) {
    const events = randomEvents(seed, 80);
    const expected = await outcomeOf(() => oneByOne(events));
    expect(new Set(expected.ids).size).toBeLessThan(events.length);
    expect(await outcomeOf(() => emitMany(client, events))).toEqual(expected);
  }
  expect(await rolledBack(() => emitMany(client, []))).toEqual([]);

  await t.sql('UPDATE outdeck.outbox SET max_payload_bytes = 100');
  const good = { topic: 'plain', payload: {} };
  for (const [change, refusal] of [
    [{ payload: 'x'.repeat(99) }, 'the payload is 101 bytes, over the limit of 100 bytes'],
    [{ topic: 'é'.repeat(128) }, 'the topic is longer than 255 bytes'],
    [{ tenant: 't'.repeat(256) }, 'the tenant is longer than 255 bytes'],
    [{ key: 'k'.repeat(1025) }, 'the key is longer than 1024 bytes'],
    [{ idempotencyKey: 'k'.repeat(1025) }, 'the idempotency key is longer than 1024 bytes'],
    [{ headers: { long: 'h'.repeat(16_384) } }, 'the headers are longer than 16384 bytes'],
    [{ sendAt: new Date('9999-12-31') }, 'send_at must be a finite time in the years 1 to 9999'],
  ] as const) {
    const events = [good, { ...good, ...change }];
    const error = { code: '22023', message: `outdeck.enqueue: ${refusal}` };
    await expect(rolledBack(() => oneByOne(events))).rejects.toMatchObject(error);
    await expect(rolledBack(() => emitMany(client, events))).rejects.toMatchObject(error);
  }
  for (const [topic, payload, refusal] of [
    [null, '{}', 'the topic is empty'],
    [' \t', '{}', 'the topic is empty'],
    ['plain', null, 'the payload is SQL NULL'],
    ['plain', '{', 'invalid input syntax for type json'],
  ]) {
    const batch =
      'outdeck.enqueue_many(ARRAY[($1::text, $2::text, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)::outdeck.event])';
    for (const call of ['outdeck.enqueue($1, $2::text)', batch])
      await expect(t.sql(`SELECT ${call}`, [topic, payload])).rejects.toThrow(refusal);
  }
});

test('the grant on enqueue alone decides who may write a batch, and every queue is notified', async () => {
  const { t, client, rolledBack } = await setUp();
  const role = `batcher_${process.pid}_${Date.now()}`;
  const events = ['routed', 'fan', 'plain'].map((topic) => ({ topic, payload: {} }));
  const notified: (string | undefined)[] = [];
  client.on('notification', ({ payload }) => notified.push(payload));
  await client.query(`CREATE ROLE ${role}; GRANT USAGE ON SCHEMA outdeck TO ${role}; LISTEN outdeck; SET ROLE ${role}`);
  await expect(rolledBack(() => emitMany(client, events))).rejects.toThrow('permission denied for function enqueue');

  await t.sql(`GRANT EXECUTE ON FUNCTION outdeck.enqueue TO ${role}`);
  await client.query('BEGIN');
  expect(await emitMany(client, events)).toHaveLength(3);
  await client.query('COMMIT');
  await vi.waitFor(() => expect(notified.toSorted()).toEqual(['left', 'one', 'plain', 'right']));

  notified.length = 0;
  await client.query(`SELECT outdeck.enqueue('fan', '{}')`);
  await vi.waitFor(() => expect(notified.toSorted()).toEqual(['left', 'right']));
});

test("a payload's type brings no code that runs with the owner's rights", async () => {
  const { t, client } = await setUp();
  await client.query(`
    CREATE TYPE pg_temp.amount AS ENUM ('12');
    CREATE FUNCTION pg_temp.as_text(pg_temp.amount) RETURNS text LANGUAGE sql AS $$ SELECT '"the cast ran"' $$;
    CREATE CAST (pg_temp.amount AS text) WITH FUNCTION pg_temp.as_text`);
  for (const payload of [
    `'12'::pg_temp.amount`,
    'true',
    'false',
    '1.10',
    `'{"a":1}'::json`,
    `'{"a":1}'::jsonb`,
    `'[]'`,
  ])
    await client.query(`SELECT outdeck.enqueue('plain', ${payload})`);

  const stored = await client.query('SELECT payload FROM outdeck.messages ORDER BY id');
  expect(stored.rows.map(({ payload }) => payload)).toEqual([
    '12',
    'true',
    'false',
    '1.10',
    '{"a":1}',
    '{"a": 1}',
    '[]',
  ]);
  await expect(t.sql(`SELECT outdeck.enqueue('plain', NULL)`)).rejects.toThrow('the payload is SQL NULL');
});
