import fc from 'fast-check';
import { expect, test } from 'vitest';
import { holdsAny, redact, redactedQuery, valuesOfQuery } from '@/lib/domain/erased-values';
import { erasedOriginal } from '@/lib/domain/payloads/erased-original';

const escaped = (text) =>
  text.replace(/[^a-z0-9]/gi, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
const spellings = [
  (text) => text,
  (text) => text.toUpperCase(),
  (text) => JSON.stringify(JSON.stringify(text)),
  (text) => `?to=${encodeURIComponent(` ${text}`)}`,
  (text) => new URLSearchParams({ to: text }).toString(),
  escaped,
];

test('a value is found and redacted in every spelling, and its LIKE pattern lets each through', () => {
  const unit = fc.constantFrom(...'abZ09@.+ "\\/%_éЖ张😀');
  const property = fc.property(fc.string({ unit, maxLength: 8 }), fc.constantFrom(...spellings), (rest, spell) => {
    const value = `q${rest}q`;
    const values = valuesOfQuery(`payload.name:${JSON.stringify(value)}`);
    const text = `No mailbox for ${spell(value)}, sorry`;
    expect(holdsAny(text, values)).toBe(true);
    expect(text.toLowerCase()).toMatch(new RegExp(values[0].like.replaceAll('%', '.*')));
    expect(redact(text, values)).toMatch(/^No mailbox for [^q]*\[erased\][^q]*, sorry$/i);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test.each([
  ['key:93', 'order 93, not 931 or 193', 'order [erased], not 931 or 193'],
  ['key:93', '{"order":93}', '"[erased]"'],
  ['payload:*@acme.io', 'from <ann.lee@acme.io> and <bo@acme.iot>', 'from <[erased]> and <bo@acme.iot>'],
  ['key:erased', 'erased [erased]', '[erased] [erased]'],
  ['topic:mail -tenant:shop key:*1*', 'mail shop 1', 'mail shop 1'],
])('%s redacts %s', (query, text, expected) => {
  expect(redact(text, valuesOfQuery(query))).toBe(expected);
});

test("a receipt's query has no values", () => {
  expect(redactedQuery('ada -tenant:shop error:"no box" topic:mail id:7')).toBe(
    '[erased] -tenant:[erased] error:[erased] topic:mail id:7',
  );
});

test('a longer name that was met in one spelling is spared in every other', () => {
  const [value] = valuesOfQuery('payload:ada@example.com');
  const property = fc.property(
    fc.constantFrom('', 'Mary <', 'Contact:\n', 'é '),
    fc.constantFrom('mary.ada@example.com', 'mary+ada@example.com', 'ada@example.com.au'),
    fc.constantFrom(...spellings),
    fc.constantFrom(...spellings),
    (lead, name, spellThere, spellHere) => {
      const sparing = value.sparing(value.placesIn(spellThere(lead + name)));
      const theirs = spellHere(lead + name);
      expect(sparing.redact(`${theirs} is not ada@example.com`)).toBe(`${theirs} is not [erased]`);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('a longer name is spared only with all of its words', () => {
  const [value] = valuesOfQuery('payload:ada@example.com');
  const sparing = value.sparing(value.placesIn('exports/mary.ada@example.com.csv'));
  expect(sparing.redact('mary.ada@example.com.csv, ada@example.com.csv')).toBe(
    'mary.ada@example.com.csv, [erased].csv',
  );
});

test.each([
  ['{"to":"ada@example.com","phone":"555-0100"}', '"[erased]"'],
  ['{"to":"ada@example.com","card":9111222233334444555}', '{"to":"[erased]","card":9111222233334444555}'],
  ['{"ada@example.com":["555-0100","9111222233334444555"]}', '{"[erased]":["[erased]","9111222233334444555"]}'],
  [
    JSON.stringify({ body: '{"to":"ada@example.com","card":9111222233334444555}' }),
    JSON.stringify({ body: '{"to":"[erased]","card":9111222233334444555}' }),
  ],
])('of the edited original %s, only what an error repeats is left', (json, expected) => {
  const errors = ['Card 9111222233334444555 of ada@example.com was declined'];
  expect(erasedOriginal(json, valuesOfQuery('payload:ada@example.com'), errors)).toBe(expected);
});
