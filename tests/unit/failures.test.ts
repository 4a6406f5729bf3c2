import fc from 'fast-check';
import { expect, test } from 'vitest';
import { errorGroup } from '@/lib/domain/failures';

test.each([
  ['Order 451 timed out after 1,500.5 ms\n    at pay', 'Order <n> timed out after <n> ms'],
  ['Request failed with status code 429', 'Request failed with status code 429'],
  ['HTTP 503 from 10.0.0.7:8080', 'HTTP 503 from <n>'],
  ['451 4.7.1 Greylisted, try kim@example.com again', '451 4.7.1 Greylisted, try <email> again'],
  ['4512 is no order', '<n> is no order'],
  ['500.25 is over the limit', '<n> is over the limit'],
])('the error %j has the group %j', (error, group) => {
  expect(errorGroup(error)).toBe(group);
});

test('errors that differ only in ids, numbers and quoted text share a group', () => {
  const groupOf = (id, order, name) => errorGroup(`Event ${id}: order ${order} has no customer "${name}"`);
  const expected = groupOf(crypto.randomUUID(), 1, 'a');
  fc.assert(
    fc.property(fc.uuid(), fc.nat(), fc.stringMatching(/^[\w ]{0,30}$/), (...parts) => groupOf(...parts) === expected),
    { seed: 7 },
  );
});
