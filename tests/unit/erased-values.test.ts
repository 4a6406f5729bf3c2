import fc from 'fast-check';
import { expect, test } from 'vitest';
import { holdsAny, redact, redactedQuery, valuesOfQuery } from '@/lib/domain/erased-values';
import { NO_HOLDERS, withHolder } from '@/lib/domain/erasure';
import { erasedOriginal } from '@/lib/domain/payloads/erased-original';
import { MASK, masksFor } from '@/lib/domain/payloads/mask';
import { Scrubber } from '@/lib/domain/payloads/scrub';

const sparingOf = (value, held) => value.sparing(withHolder(NO_HOLDERS, value.placesIn(held)).words);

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
      const sparing = sparingOf(value, spellThere(lead + name));
      const theirs = spellHere(lead + name);
      expect(sparing.redact(`${theirs} is not ada@example.com`)).toBe(`${theirs} is not [erased]`);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('the word before a value makes a longer name, whatever follows it', () => {
  const [value] = valuesOfQuery('payload:ada@example.com');
  expect(sparingOf(value, 'exports/mary.ada@example.com.csv').redact('mary.ada@example.com, ada@example.com.csv')).toBe(
    'mary.ada@example.com, [erased].csv',
  );
});

test.each([
  ['acme', 'acme-eu tenant-acme-eu', 'tenant-acme-eu, tenant-acme', 'tenant-acme-eu, tenant-[erased]'],
  ['acme', 'acme-köln', '/acme-k%C3%B6ln /acme', '/acme-k%C3%B6ln /[erased]'],
  ['acme', 'acme-eu', '商店acme-eu不是acme', '商店acme-eu不是[erased]'],
])('erasing %s spares just the longer name in %s', (erased, held, text, expected) => {
  const [value] = valuesOfQuery(`payload:${erased}`);
  expect(sparingOf(value, held).redact(text)).toBe(expected);
});

test('a value that a key has inside a word stays masked there', () => {
  const left = erasedOriginal('{"phone":"4155550123"}', { payload: '{}', names: ['sms4155550123'] });
  const masks = masksFor({ maskedPaths: ['phone'] }, { role: 'viewer' });
  expect(new Scrubber(masks, [left]).name('sms4155550123')).toBe(`sms${MASK}`);
});

test('a value that a header repeats in JSON of its own stays masked', () => {
  const headers = JSON.stringify({ context: String.raw`{"name": "Jos\u00e9"}` });
  const left = erasedOriginal(String.raw`{"name":"Jos\u00e9"}`, { payload: '{}', names: [headers] });
  const masks = masksFor({ maskedPaths: ['*.card'] }, { role: 'viewer' });
  expect(new Scrubber(masks, [left], headers).headers()).toBe(JSON.stringify({ context: `{"name": "${MASK}"}` }));
});

test('of an edited original, only what a name repeats and the payload lacks is left', () => {
  const json = `{"to":"ada@example.com","shop":"mugshop","street":"4555 Elm Road","cc":{"Ada King":true},"card":9111222233334444555}`;
  const message = { payload: '{"shop":"mugshop"}', names: ['card-9111222233334444555', 'mugshop'] };
  const left = erasedOriginal(json, message);
  expect(left).toBe('[erased]["9111222233334444555"]');
  expect(erasedOriginal(left, message)).toBe(left);
});

test('erasing an edited original unmasks nothing, wherever the masked value lay in it', () => {
  const masks = masksFor({ maskedPaths: ['card'] }, { role: 'viewer' });
  const shapes = [
    (card) => ({ card }),
    (card) => ({ card: { numbers: [card] } }),
    (card) => ({ body: JSON.stringify({ card }) }),
    (card) => ({ request: `POST /charge ${JSON.stringify({ card })}` }),
    (card) => ({ body: `{'card': '${card}'}` }),
  ];
  const secrets = fc.stringMatching(/^[0-9][a-z0-9@.+]{4,20}$/);
  const property = fc.property(secrets, fc.constantFrom(...shapes), (card, shape) => {
    const [key, headers] = [`paid:${encodeURIComponent(card)}`, JSON.stringify({ with: card })];
    const original = JSON.stringify({ to: 'ada@example.com', ...shape(card) });
    const left = erasedOriginal(original, { payload: '{}', names: [key, headers] });
    const [before, after] = [original, left].map((json) => new Scrubber(masks, ['{}', json], headers));
    expect([after.name(key), after.headers()]).toEqual([before.name(key), before.headers()]);
    expect([after.text(`No ${card}`), after.groupLabel(`No ${card}`)]).toEqual([MASK, MASK]);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
