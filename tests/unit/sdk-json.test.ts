import { Decimal } from '@prisma/client/runtime/client';
import fc from 'fast-check';
import { defineTopic, emit, emitMany, eventOf, rawJson } from 'outdeck-sdk';
import { serialize } from 'outdeck-sdk/json';
import { jobFor, recordingTransaction } from 'outdeck-sdk/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';

test('any JSON value comes back as it was', () => {
  const property = fc.property(fc.jsonValue({ stringUnit: 'binary' }), (value) => {
    expect(JSON.parse(serialize(value))).toEqual(value);
  });
  fc.assert(property, { seed: 5, numRuns: 500 });
});

test('values that JSON lacks keep every digit, as strings', () => {
  const shared = { n: 1 };
  const payload = {
    big: 9007199254740993n,
    price: new Decimal('0.1000000000000000000001'),
    at: new Date('2027-01-01T10:00:00.123Z'),
    absent: undefined,
    zero: -0,
    twice: [shared, shared],
    exact: rawJson('1.10'),
  };
  expect(serialize(payload)).toBe(
    '{"big":"9007199254740993","price":"0.1000000000000000000001","at":"2027-01-01T10:00:00.123Z","zero":-0,"twice":[{"n":1},{"n":1}],"exact":1.10}',
  );
});

const cycle = { lines: [] };
cycle.lines.push({ order: cycle });

test.each([
  [{ total: Number.NaN }, 'payload.total is NaN'],
  [[1, Number.POSITIVE_INFINITY], 'payload[1] is Infinity'],
  [undefined, 'payload is undefined'],
  [{ list: [undefined] }, 'payload.list[0] is undefined'],
  [new Array(1), 'payload[0] is undefined'],
  [cycle, 'payload.lines[0].order refers back'],
  [{ tags: new Set(['a']) }, 'payload.tags is of type Set'],
  [new Map(), 'payload is of type Map'],
  [{ error: new Error('x') }, 'is of type Error'],
  [{ at: new Date('never') }, 'payload.at is an invalid Date'],
  [{ file: Buffer.from('a') }, 'is binary data'],
  [{ user: Promise.resolve() }, 'Await it first'],
  [{ run() {} }, 'payload.run is a function'],
  [Array.from({ length: 5_000 }).reduce((inner) => [inner], []), 'nested more than 500 levels'],
])('what JSON would change is refused, with its place: %#', (payload, message) => {
  expect(() => serialize(payload)).toThrow(message);
});

test.each(['', '{"a":', '1,"admin":true', '"\ud800"', 7])('rawJson refuses %j', (text) => {
  expect(() => rawJson(text)).toThrow('rawJson needs valid JSON text');
});

test.each([
  [{ topic: ' ' }, 'topic is empty'],
  [{ topic: undefined }, 'topic must be a string'],
  [{ key: 'a\0' }, 'key holds a NUL'],
  [{ tenant: '\ud800' }, 'tenant holds a NUL character or half a surrogate pair'],
  [{ key: 2 ** 53 }, 'key must be a string'],
  [{ headers: { retries: 3 } }, 'header "retries" must be a string'],
  [{ headers: new Map() }, 'headers must be a plain object'],
  [{ sendAt: 'tomorrow' }, 'sendAt must be a valid Date'],
  [{ idempotency_key: 'a' }, 'no field "idempotency_key"'],
])('a bad event is refused before any SQL: %j', async (fields, message) => {
  const tx = recordingTransaction();
  const good = { topic: 'orders', payload: {} };
  await expect(emitMany(tx, [good, { ...good, ...fields }])).rejects.toThrow(message);
  expect(tx.events).toEqual([]);
});

test('a schema checks the payload as the consumer will see it, and changes nothing in it', async () => {
  const schema = z.object({ id: z.int().refine(async (id) => id > 0, 'must be positive'), at: z.coerce.date() });
  const paid = defineTopic('paid', schema);
  const tx = recordingTransaction();
  const at = new Date(0);
  await emit(tx, { topic: paid, payload: { id: 1, at, note: 'kept' } });
  expect(tx.events[0].payload).toEqual({ id: 1, at: at.toISOString(), note: 'kept' });
  expect(await paid.parse(tx.events[0].payload)).toEqual({ id: 1, at });

  await expect(emit(tx, { topic: paid, payload: { id: -1, at } })).rejects.toThrow('payload.id: must be positive');
  const neverReadable = defineTopic('dated', z.object({ at: z.date() }));
  await expect(emit(tx, { topic: neverReadable, payload: { at } })).rejects.toThrow('does not fit the topic "dated"');
});

test('a recording transaction lists events once per idempotency key, and each makes a job', async () => {
  const tx = recordingTransaction();
  const event = { topic: 'paid', payload: { id: 1 }, key: 7, tenant: 'shop', idempotencyKey: 'once' };
  const id = await emit(tx, event);
  expect(await emitMany(tx, [event, event])).toEqual([id, id]);
  const delivered = { id, topic: 'paid', key: '7', tenant: 'shop', headers: {} };
  expect(tx.events).toEqual([{ ...delivered, payload: { id: 1 }, sendAt: null }]);
  expect(eventOf(jobFor(tx.events[0]))).toEqual({ ...delivered, reprocess: null });
});
