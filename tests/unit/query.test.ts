import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fitsPattern } from '@/lib/domain/patterns';
import { completionAt } from '@/lib/domain/query/completion';
import { formatTerm } from '@/lib/domain/query/format';
import { checkQuery, parseQuery } from '@/lib/domain/query/parse';

const conditions = (text) => parseQuery(text).terms.map(({ start, end, ...condition }) => condition);
const uuid = '0194f0c2-7a3b-7c11-8f00-1a2b3c4d5e6f';

test.each([
  [' State:STUCK\r\n', 'state:stuck'],
  ['status: stuck AND queue:a, b', 'state:stuck queue:a,b'],
  ['NOT topic:x !key:y', '-topic:x -key:y'],
  ["tenant:“tea shop” key:'a b'", 'tenant:"tea shop" key:"a b"'],
  ["key:o'brien", `key:"o'brien"`],
  ['key:order:93', 'key:"order:93"'],
  [`event:${uuid.toUpperCase()}-3`, `event:${uuid}`],
  ['id:#007', 'id:7'],
  ['payload.items[*].SKU:x', 'payload.items.sku:x'],
  ['after:1h30m before:"2 Hours ago"', 'after:90m before:2h'],
  ['after:2027-01-01T15:30+05:30', 'after:2027-01-01T10:00Z'],
  ['after:2027-01-01 10:00 key:1', 'after:2027-01-01t10:00:00.000z key:1'],
  ['after:2027/1/2', 'after:2027-01-02T00:00Z'],
])('%j means %j', (typed, clean) => {
  expect(conditions(typed)).toEqual(conditions(clean));
});

test('a bare word may be a message id, an event id, a job id or a key', () => {
  expect(conditions(`93 ${uuid}-2 "a*"b*`)).toMatchObject([
    { ids: ['93'], events: [], keys: [['93']] },
    { ids: [], events: [uuid] },
    { keys: [['a*b', '']] },
  ]);
  expect(conditions('before:2027-01-01T10:00Z')).toMatchObject([{ moment: { epochMs: Date.UTC(2027, 0, 1, 10) } }]);
});

test.each([
  ['key:1 stat:stuck', 'stat', 'Did you mean state?'],
  ['state:failed', 'failed', 'Write cause:failed.'],
  ['order:93', 'order', 'key:order:93'],
  ['topic: state:sent', 'topic:', 'has no value'],
  ['key:"abc', '"abc', 'never closed'],
  ['queue:a OR queue:b', 'OR', 'queue:a,b'],
  ['after:01/02/2027', '01/02/2027', 'day and month could be either way round'],
  ['after:2027-02-30', '2027-02-30', 'not on the calendar'],
  ['after:15', '15', 'no unit'],
  ['after:10:00', '10:00', 'names no day'],
  ['after:99999999y', '99999999y', 'not a time'],
  ['id:99999999999999999999', '99999999999999999999', 'not a message id'],
])('%j is refused at %j', (text, culprit, advice) => {
  const { start, end, problem, hint } = checkQuery(text);
  expect(text.slice(start, end)).toBe(culprit);
  expect(`${problem} ${hint}`).toContain(advice);
});

test('any value survives being quoted', () => {
  const value = fc.oneof(
    fc.string(),
    fc.string({ unit: 'grapheme' }),
    fc.string({ unit: fc.constantFrom(...'"\\*,: \n\tn“') }),
  );
  fc.assert(
    fc.property(fc.array(value, { minLength: 1, maxLength: 3 }), (values) => {
      expect(parseQuery(formatTerm('key', ...values)).terms).toMatchObject([{ patterns: values.map((one) => [one]) }]);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('any text is parsed or explained, and can be completed', () => {
  const piece = fc.constantFrom(
    ...'-!"\'\\*,:.[( 1\0',
    'key',
    'after',
    'payload',
    'state',
    'constructor',
    'NOT ',
    'AND',
    '2027-01-01',
    'h',
  );
  fc.assert(
    fc.property(fc.string({ unit: piece }), (text) => {
      for (const { start, end } of [checkQuery(text) ?? { start: 0, end: 0 }, completionAt(text, text.length)])
        expect(0 <= start && start <= end && end <= text.length).toBe(true);
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test('a glob fits what the same regular expression does', () => {
  const word = fc.string({ unit: fc.constantFrom('a', 'b'), maxLength: 2 });
  fc.assert(
    fc.property(fc.array(word), fc.array(word, { minLength: 1, maxLength: 4 }), (words, pattern) => {
      expect(fitsPattern(words.join(''), pattern)).toBe(new RegExp(`^${pattern.join('.*')}$`).test(words.join('')));
    }),
    { seed: 1, numRuns: 300 },
  );
});
