import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { context, trace } from '@opentelemetry/api';
import { NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { BullMQOtel } from 'bullmq-otel';
import { Kysely, PostgresDialect } from 'kysely';
import { defineTopic, emit, emitMany, eventOf, fromKysely, rawJson } from 'outdeck-sdk';
import { emittedEvents, recordingTransaction } from 'outdeck-sdk/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { testOutbox } from '../../support/outbox';
import { testShop } from '../../support/shop';

const data = { sku: 'teapot', quantity: 1, cents: 1, email: 'customer@example.com' };
const event = { topic: 'orders', payload: {} };

async function setUp(options) {
  const t = await testOutbox(options);
  const prisma = await testShop(t.env.DATABASE_URL);
  const counts = async () => ({ orders: await prisma.order.count(), events: (await emittedEvents(t.pool)).length });
  return { t, prisma, counts };
}

test('a committed order gives one job with the exact text, and a rolled-back one gives nothing', async () => {
  const { t, prisma, counts } = await setUp();
  const text = '{"id": 9007199254740993, "price": 1.10, "nul": "\\u0000"}';
  const beside = { key: '1', tenant: 'shop', headers: { source: 'web' } };
  const place = (end) =>
    prisma.$transaction(async (tx) => {
      await tx.order.create({ data });
      return end(await emit(tx, { topic: 'orders', payload: rawJson(text), ...beside }));
    });

  await expect(place(() => Promise.reject(new Error('card declined')))).rejects.toThrow('card declined');
  expect(await counts()).toEqual({ orders: 0, events: 0 });
  const id = await place((eventId) => eventId);
  expect(await t.json('drain')).toMatchObject({ sent: 1 });

  const [job, ...others] = await t.jobs('orders');
  expect(others).toEqual([]);
  expect(eventOf(job)).toEqual({ id, topic: 'orders', ...beside, reprocess: null });
  expect(await t.redis.hget(`bull:orders:${job.id}`, 'data')).toBe(text);
});

test('a Prisma transaction that times out between its two writes keeps neither', async () => {
  const { prisma, counts } = await setUp();
  const slow = async (tx) => {
    await tx.order.create({ data });
    await sleep(100);
    await emit(tx, event);
  };
  await expect(prisma.$transaction(slow, { timeout: 50 })).rejects.toThrow(/expired|closed/);
  expect(await counts()).toEqual({ orders: 0, events: 0 });
});

test("Prisma's array transaction is atomic and in order, also with slow validation and extensions", async () => {
  const { t, prisma: plain, counts } = await setUp();
  const prisma = plain.$extends({ query: { $allOperations: async ({ args, query }) => query(args) } });
  const slow = defineTopic(
    'orders',
    z.int().refine((n) => sleep(20, n > 0)),
  );
  const order = () => prisma.order.create({ data });

  const missingProduct = prisma.order.create({ data: { ...data, sku: 'none' } });
  await expect(prisma.$transaction([emit(prisma, event), missingProduct])).rejects.toThrow(/foreign key/i);
  await expect(prisma.$transaction([order(), emit(prisma, { topic: slow, payload: -1 })])).rejects.toThrow('not fit');
  const tooLong = { ...event, key: 'k'.repeat(2_000) };
  await expect(prisma.$transaction([order(), emit(prisma, tooLong)])).rejects.toThrow('longer than 1024 bytes');
  expect(await counts()).toEqual({ orders: 0, events: 0 });

  const rest = [2, 3].map((payload) => ({ topic: 'orders', payload }));
  const [, first, more] = await prisma.$transaction([
    order(),
    emit(prisma, { topic: slow, payload: 1 }),
    emitMany(prisma, rest),
  ]);
  expect(await emittedEvents(prisma)).toMatchObject([first, ...more].map((id, at) => ({ id, payload: at + 1 })));
  const writers = await t.sql('SELECT xmin::text FROM outdeck.messages UNION SELECT xmin::text FROM mugshop.orders');
  expect(writers).toHaveLength(1);
});

test('whatever would commit by itself is refused, with the fix, and writes nothing', async () => {
  const { t, prisma, counts } = await setUp();
  const client = await t.pool.connect();
  onTestFinished(() => client.release());
  const olderPg = { connect() {}, query: (...args) => client.query(...args) };
  const kysely = new Kysely({ dialect: new PostgresDialect({ pool: t.pool }) });

  emit(prisma, event);
  for (const [wrong, fix] of [
    [prisma, 'prisma.$transaction(async (tx)'],
    [prisma.$extends({}), 'the root Prisma client'],
    [t.pool, 'pool.connect()'],
    [client, "client.query('BEGIN')"],
    [olderPg, "client.query('BEGIN')"],
    [fromKysely(kysely), 'Pass the transaction'],
    [kysely, 'fromKysely(trx)'],
    [undefined, 'must come from Prisma or pg'],
  ]) {
    await expect(Promise.resolve(emit(wrong, event))).rejects.toThrow(fix);
    await expect(Promise.all([emitMany(wrong, [event, event])])).rejects.toThrow(fix);
  }
  await expect(prisma.$transaction(() => emit(prisma, event))).rejects.toThrow('the root Prisma client');
  expect(await counts()).toEqual({ orders: 0, events: 0 });

  await client.query('BEGIN');
  await emit(olderPg, event);
  await client.query('COMMIT');
  await expect(emit(client, event)).rejects.toThrow('not in a transaction');
  expect(await counts()).toEqual({ orders: 0, events: 1 });
});

test('an emit that is under way when its transaction is rolled back writes nothing, and emits keep their order', async () => {
  const t = await testOutbox();
  const client = await t.pool.connect();
  onTestFinished(() => client.release());
  const olderPg = { connect() {}, query: (...args) => client.query(...args) };
  const adapter = { inTransaction: true, run: async ({ text, values }) => (await client.query(text, values)).rows };
  const checked = defineTopic('q', z.number());
  const checkedLater = defineTopic(
    'q',
    z.number().refine(() => setImmediate(true)),
  );
  const payloads = async () =>
    (await t.sql('SELECT payload::int FROM outdeck.messages ORDER BY id')).map((row) => row.payload);

  for (const tx of [client, olderPg, adapter]) {
    for (const topic of ['q', checked, checkedLater]) {
      await client.query('BEGIN');
      await Promise.allSettled([emit(tx, { topic, payload: 0 }), client.query('ROLLBACK')]);
    }
  }
  expect(await payloads()).toEqual([]);

  await client.query('BEGIN');
  await Promise.all([checked, 'q', checked].map((topic, payload) => emit(client, { topic, payload })));
  await emit(client, { topic: checkedLater, payload: 3 });
  await expect(emit(client, { topic: checkedLater, payload: 'x' })).rejects.toMatchObject({ code: 'BAD_PAYLOAD' });
  await client.query('COMMIT');
  expect(await payloads()).toEqual([0, 1, 2, 3]);

  const recorder = recordingTransaction();
  await emit(recorder, { topic: checkedLater, payload: 4 });
  expect(recorder.events).toMatchObject([{ payload: 4 }]);
});

test('with Prisma, an emit whose check outlasts its transaction writes nothing', async () => {
  const t = await testOutbox();
  const prisma = await testShop(t.env.DATABASE_URL);
  const slow = defineTopic(
    'q',
    z.number().refine(() => sleep(50, true)),
  );
  const emits = [];
  const rolledBack = prisma.$transaction(async (tx) => {
    emits.push(emit(tx, { topic: slow, payload: 1 }).catch((error) => error));
    throw new Error('Out of stock');
  });
  await expect(rolledBack).rejects.toThrow('Out of stock');
  await Promise.all(emits);
  expect(await t.sql('SELECT FROM outdeck.messages')).toEqual([]);
});

test('with pg, each form is one statement, a batch keeps its order, and a repeat gives the first id', async () => {
  const t = await testOutbox();
  const client = await t.pool.connect();
  onTestFinished(() => client.release());
  const sendAt = new Date('2100-01-01T00:00:00.123Z');
  const full = { topic: 'later', payload: "it's \\ 😀\0", key: 'k', tenant: 't', headers: { a: '"' }, sendAt };
  const numbers = Array.from({ length: 2_000 }, (_, n) => (n * 7_919) % 2_000);

  await client.query('BEGIN');
  const statements = vi.spyOn(client, 'query');
  const id = await emit(client, { ...full, idempotencyKey: 1 });
  const ids = await emitMany(client, [
    { ...full, idempotencyKey: 1 },
    full,
    ...numbers.map((payload) => ({ topic: 'orders', payload })),
  ]);
  expect(statements).toHaveBeenCalledTimes(2);
  expect(await emitMany(client, [])).toEqual([]);
  await client.query('COMMIT');

  expect(ids[0]).toBe(id);
  expect(await emittedEvents(t.pool, { key: 'k' })).toEqual([id, ids[1]].map((each) => ({ ...full, id: each })));
  const stored = await emittedEvents(t.pool, { topic: 'orders' });
  expect(stored.map((each) => [each.id, each.payload])).toEqual(numbers.map((n, at) => [ids[at + 2], n]));
});

test('a Kysely transaction commits or rolls back its event', async () => {
  const { t, counts } = await setUp();
  const db = new Kysely({ dialect: new PostgresDialect({ pool: t.pool }) });
  const place = (end) =>
    db.transaction().execute(async (trx) => {
      await trx.insertInto('mugshop.orders').values(data).execute();
      return end(await emit(fromKysely(trx), event));
    });
  await expect(place(() => Promise.reject(new Error('card declined')))).rejects.toThrow('card declined');
  const id = await place((eventId) => eventId);
  expect(await counts()).toEqual({ orders: 1, events: 1 });
  expect(await emittedEvents(fromKysely(db))).toMatchObject([{ id }]);
});

test('a database with no outbox is reported with the command to run', async () => {
  const { prisma } = await setUp({ migrated: false });
  await expect(prisma.$transaction((tx) => emit(tx, event))).rejects.toThrow('outdeck migrate');
});

test('the active trace continues in the consumer', async () => {
  const { t, prisma } = await setUp();
  new NodeTracerProvider().register();
  onTestFinished(() => [trace, context].forEach((api) => void api.disable()));

  const checkout = await trace.getTracer('shop').startActiveSpan('checkout', async (span) => {
    await prisma.$transaction((tx) => emit(tx, event));
    await prisma.$transaction([emit(prisma, event)]);
    span.end();
    return span.spanContext();
  });
  await t.json('drain');

  const parents = [];
  t.consume('orders', async () => parents.push(trace.getActiveSpan().parentSpanContext), {
    telemetry: new BullMQOtel({ tracerName: 'consumer' }),
  });
  const { traceId, spanId } = checkout;
  await expect
    .poll(() => parents)
    .toMatchObject([
      { traceId, spanId },
      { traceId, spanId },
    ]);
});
