import fc from 'fast-check';
import { expect, test } from 'vitest';
import { timeScale } from '@/components/messages/detail/time-scale';

test('a retry after an hour leaves the other bars their width', () => {
  const scale = timeScale([0, 10, 40, 3_600_040, 3_600_080]);
  expect(scale.cuts).toEqual([{ from: 40, to: 3_600_040 }]);
  expect(scale.placeOf(40)).toBeCloseTo(0.3);
  expect(timeScale([0, 2_000, 5_000, 9_000]).cuts).toEqual([]);
});

test('moments keep their order and fill the line', () => {
  const moments = fc.uniqueArray(fc.oneof(fc.nat(100), fc.nat(1e9)), { minLength: 2 });
  fc.assert(
    fc.property(moments, (some) => {
      const places = some.toSorted((a, b) => a - b).map(timeScale(some).placeOf);
      expect(places).toEqual(places.toSorted((a, b) => a - b));
      expect(places[0]).toBe(0);
      expect(places.at(-1)).toBeCloseTo(1);
    }),
    { seed: 18 },
  );
});
