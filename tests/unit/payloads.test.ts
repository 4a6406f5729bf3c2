import fc from 'fast-check';
import { expect, test } from 'vitest';
import { maskPayload, masksFor } from '@/lib/domain/payloads/mask';
import { Scrubber } from '@/lib/domain/payloads/scrub';

const masks = (...maskedPaths) => masksFor({ maskedPaths }, { role: 'operator' });

test.each([
  ['a.b', '{ "a": {"b": [1, {"c": 2}], "c": 1.10}, "b": 1e400 }', '{ "a": {"b": X, "c": 1.10}, "b": 1e400 }'],
  ['*.email', '{"email":1,"a":[{"b":{"EMAIL":2}}],"emails":3}', '{"email":X,"a":[{"b":{"EMAIL":X}}],"emails":3}'],
  ['a[1].b', '{"a":[{"b":1},{"b":2}]}', '{"a":[{"b":1},{"b":X}]}'],
  ['payload.a.b', '{"a.b":1,"\\u0061":{"b":2,"b":3}}', '{"a.b":X,"\\u0061":{"b":X,"b":X}}'],
  ['*token', '{"apiToken":"x\\\\","tokens":"}"}', '{"apiToken":X,"tokens":"}"}'],
  ['', '{"a":1}', '{"a":1}'],
])('the path %j masks %s', (path, payload, masked) => {
  expect(maskPayload(payload, masks(path))).toBe(masked.replaceAll('X', '"[masked]"'));
});

test('masking any document, whole or cut short, hides the named values and nothing else', () => {
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.jsonValue({ maxDepth: 0 }),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(fc.constantFrom('secret', 'a', '"}'), tie('value')),
    ),
  }));
  fc.assert(
    fc.property(value, fc.nat(2), fc.nat(), (document, indent, cut) => {
      const text = JSON.stringify(document, null, indent);
      const masked = JSON.stringify(document, (key, child) => (key === 'secret' ? '[masked]' : child), indent);
      expect(maskPayload(text, masks('*.secret'))).toBe(masked);
      expect(masked.startsWith(maskPayload(text.slice(0, cut % text.length), masks('*.secret')))).toBe(true);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test.each([
  ['No mailbox A+B@example.com.', 'No mailbox [masked].'],
  ['GET /users/a%2Bb%40example.com', 'GET /users/[masked]'],
  ['Code 12 refused after 3120 ms', 'Code [masked] refused after 3120 ms'],
  ['Bad input {"say":"\\"hi\\" there"}', 'Bad input {"say":"[masked]"}'],
  ['Cut short at a+b@exam', 'Cut short at [masked]'],
])('the error %j is shown as %j', (error, shown) => {
  const payload = JSON.stringify({ user: { email: 'a+b@example.com', code: 12, say: '"hi" there' } });
  expect(new Scrubber(masks('user'), [payload]).text(error)).toBe(shown);
});
