import fc from 'fast-check';
import { expect, test } from 'vitest';
import { mergeChoices } from '@/lib/domain/attach/choices';
import { proposeMapping } from '@/lib/domain/attach/propose';
import { folded, tableLabel, tablesNamed } from '@/lib/domain/attach/table';

function tableOf(kinds, extras = {}) {
  const columns = Object.entries(kinds).map(([name, kind]) => {
    const isId = folded(name) === 'id';
    const facts = {
      primary: isId,
      identifies: isId,
      nullable: !isId,
      serial: isId && kind === 'integer',
      hasDefault: false,
    };
    return { name, kind, type: kind, ...facts, labels: [], samples: [], ...extras[name] };
  });
  return { schema: 'public', name: 'outbox', columns, partitioned: false, databaseZone: 'UTC' };
}

const asked = (table, choices = {}) => proposeMapping(table, choices).questions.map(({ choice }) => choice);
const base = { id: 'integer', topic: 'text', payload: 'json' };

test('letter case, underscores and the order of columns change nothing', () => {
  const kinds = { id: 'integer', shop_id: 'text', topic: 'text', message: 'json', created_at: 'time', sent_at: 'time' };
  const spellings = [
    (name) => name,
    (name) => name.toUpperCase(),
    (name) => name.replace(/_(.)/, (_, next) => next.toUpperCase()),
  ];
  const columns = fc.shuffledSubarray(Object.entries(kinds), { minLength: 6 });
  fc.assert(
    fc.property(columns, fc.constantFrom(...spellings), (shuffled, spell) => {
      const { mapping } = proposeMapping(
        tableOf(Object.fromEntries(shuffled.map(([name, kind]) => [spell(name), kind]))),
        {},
      );
      expect(mapping).toMatchObject({
        order: spell('id'),
        tenant: spell('shop_id'),
        payload: spell('message'),
        created: spell('created_at'),
        marker: { kind: 'time', column: spell('sent_at') },
      });
    }),
    { seed: 7, numRuns: 50 },
  );
});

test("a table's label names it, among tables that differ in any way", () => {
  const name = fc.string({ unit: fc.constantFrom(...'aA_." '), minLength: 1, maxLength: 3 });
  const tables = fc.uniqueArray(fc.record({ schema: name, name }), { minLength: 1, selector: tableLabel });
  fc.assert(
    fc.property(tables, (all) => {
      for (const table of all) expect(tablesNamed(tableLabel(table), all)).toEqual([table]);
    }),
    { seed: 7 },
  );
});

test.each([
  ['two timestamps', { ...base, sent_at: 'time', processed_at: 'time' }, ['sentColumn']],
  ['a flag and a status', { ...base, sent: 'boolean', status: 'enum' }, ['sentColumn']],
  ['an unfamiliar marker', { ...base, shipped: 'boolean' }, ['sentColumn']],
  ['a numeric status', { ...base, status: 'integer' }, ['pendingValue', 'sentValue']],
  ['two keys', { ...base, key: 'text', aggregate_id: 'text', sent: 'boolean' }, ['keyColumn']],
  ['no topic', { id: 'integer', event: 'text', sent: 'boolean' }, ['topic']],
  ['an unfamiliar payload', { id: 'integer', topic: 'text', blob: 'json', sent: 'boolean' }, ['payloadColumn']],
])('%s is a question', (_, kinds, choices) => {
  expect(asked(tableOf(kinds))).toEqual(choices);
});

test('statuses are matched as people type them, and one that cannot be is refused', () => {
  const table = tableOf({ ...base, status: 'enum' }, { status: { labels: ['NEW', 'RETRY', 'SENT', 'DONE'] } });
  expect(asked(table)).toEqual(['sentValue']);
  const { marker } = proposeMapping(table, { pendingValue: 'new, Retry', sentValue: 'done' }).mapping;
  expect(marker).toMatchObject({ pending: ['NEW', 'RETRY'], sent: 'DONE' });
  expect(() => proposeMapping(table, { sentValue: 'gone' })).toThrow(
    '--sent-value with one of: NEW, RETRY, SENT, DONE',
  );
  expect(() => proposeMapping(table, { sentValue: 'new' })).toThrow('both unsent and sent');
});

test.each([
  ['event', ['hello', '{"a":1}'], 'text'],
  ['event', ['{"a":1}'], 'json'],
  ['event', [], 'text'],
  ['message', ['oops', '[1]'], 'json'],
  ['message', ['hello'], undefined],
])('text in %s such as %j is read as %s', (name, samples, format) => {
  const table = tableOf({ id: 'integer', [name]: 'text', sent: 'boolean' }, { [name]: { samples } });
  expect(proposeMapping(table, { topic: 'orders' }).mapping?.payloadFormat).toBe(format);
});

test('a later choice replaces an earlier one and its rival', () => {
  expect(mergeChoices({ topic: 'a', queue: 'q' }, { topicColumn: 'b', queue: undefined })).toEqual({
    topicColumn: 'b',
    queue: 'q',
  });
});
