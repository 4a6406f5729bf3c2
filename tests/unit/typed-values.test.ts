import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatTime } from '@/components/ui/time-zone';
import { durationShape, durationText, parseDuration, positiveDurationShape } from '@/lib/domain/durations';
import { formatRelative } from '@/lib/domain/format';
import { withFormLabels } from '@/lib/domain/input-problems';
import { quoteQueueName, splitQueueNames } from '@/lib/domain/routes';
import { parseSize, sizeShape, sizeText } from '@/lib/domain/sizes';
import { reasonShape } from '@/lib/domain/text';

const seeded = { seed: 1, numRuns: 300 };
const problem = (shape, value) => shape.safeParse(value).error?.issues[0].message;

test('durations are read as people type them', () => {
  for (const text of ['1h30m', '1H30M', '1 h 30 min', '1.5 hours', '1 hour and 30 minutes', ' 90m ', '5,400 s'])
    expect(parseDuration(text), text).toBe(5_400_000);
  for (const text of ['6 months', '6mo', '0.5y']) expect(parseDuration(text), text).toBe(parseDuration('182d 15h'));
  for (const text of ['', '30', '1h30', '1,5h', '-1h', '3 fortnights', 'h', '1.2.3s'])
    expect(problem(durationShape, text), text).toMatch('is not a duration');
  for (const text of ['1M', '1y6M', '1y 6m']) expect(problem(durationShape, text), text).toMatch('ambiguous');
  expect(problem(positiveDurationShape, '0d')).toBe('must be longer than zero');
});

test('sizes are read as people type them', () => {
  for (const text of ['8 MiB', '8mib', '8M', '8,388,608', '8388608 bytes', '8192 KiB'])
    expect(parseSize(text), text).toBe(8 << 20);
  expect(['1.5 MB', '500kB'].map(parseSize)).toEqual([1_500_000, 500_000]);
  for (const size of ['', 'big', '1,5 MB', 1.5, -1]) expect(problem(sizeShape(1_024), size)).toMatch('is not a size');
  for (const size of [0, '2 KiB']) expect(problem(sizeShape(1_024), size)).toBe('must be from 1 byte to 1 KiB');
});

test('a form reads back exactly the value that it was filled with', () => {
  const amounts = fc.tuple(fc.integer({ min: 1, max: 9_999 }), fc.constantFrom(1, 1_000, 1_024, 3_600_000, 1 << 20));
  const names = fc.array(fc.string({ minLength: 1, unit: fc.constantFrom('a', ' ', ',', '"', '{') }));
  fc.assert(
    fc.property(amounts, names, ([count, unit], queues) => {
      expect(parseDuration(durationText(count * unit))).toBe(count * unit);
      expect(parseSize(sizeText(count * unit))).toBe(count * unit);
      expect(splitQueueNames(queues.map(quoteQueueName).join('\n'))).toEqual(queues);
    }),
    seeded,
  );
});

test('spaces part queue names, and a reason cannot be blank', () => {
  expect(splitQueueNames('shipping email,\n"video encoding" ')).toEqual(['shipping', 'email', 'video encoding']);
  expect(problem(reasonShape, '  ')).toBe('cannot be blank');
});

test('a form names a refused field by its label', () => {
  const data = { fields: ['queues.0', 'ratePerSecond', 'olderThan'] };
  const error = Object.assign(new Error('"queues.0": No. "ratePerSecond" is low. "olderThan" is missing.'), { data });
  expect(withFormLabels(error)).toBe('Queues: No. Rate is low. Older than is missing.');
});

test('a relative time is never off by a tenth, and a date in another year says which', () => {
  expect([119, 61, -5, -36 * 60, 0].map((minutes) => formatRelative(minutes * 60_000))).toEqual([
    'in 1 h 59 min',
    'in 1 h',
    '5 min ago',
    '1 d 12 h ago',
    'just now',
  ]);
  expect(formatTime('2090-03-04T05:06:07Z', 'utc')).toBe('Mar 4, 2090, 05:06:07');
  expect(formatTime(Date.now(), 'utc')).not.toMatch(/\d{4}/);
});
