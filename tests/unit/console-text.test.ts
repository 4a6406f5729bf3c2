import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  chosenValues,
  onlyState,
  periodBounds,
  periodTerms,
  withTerms,
  withValueToggled,
} from '@/components/messages/query-text';
import { valueTicks } from '@/components/overview/chart-specs';
import { indentJson } from '@/components/ui/json-layout';
import { formatBytes, formatDuration } from '@/lib/domain/format';

const seeded = { seed: 1, numRuns: 300 };

describe('an indented payload', () => {
  test('is laid out as JSON.stringify would', () => {
    fc.assert(
      fc.property(fc.jsonValue({ stringUnit: 'binary' }), (value) => {
        expect(indentJson(JSON.stringify(value))).toBe(JSON.stringify(value, null, 2));
      }),
      seeded,
    );
  });

  test('keeps digits, escapes and repeated keys', () => {
    expect(indentJson('{"a":9007199254740993,"a":1.10,"1":"\\u00e9"}')).toBe(
      '{\n  "a": 9007199254740993,\n  "a": 1.10,\n  "1": "\\u00e9"\n}',
    );
  });

  test('loses nothing of a text that was cut short', () => {
    fc.assert(
      fc.property(fc.json(), fc.nat(60), (json, length) => {
        const cut = json.slice(0, length);
        expect(indentJson(cut).replace(/\s/g, '')).toBe(cut.replace(/\s/g, ''));
      }),
      seeded,
    );
  });

  test('stays in proportion however deep it is', () => {
    expect(indentJson('['.repeat(20_000)).length).toBeLessThan(20_000 * 50);
  });
});

describe('rewriting a query', () => {
  test('a facet adds exactly its value, and takes it away again', () => {
    fc.assert(
      fc.property(fc.string({ minLength: 1 }), (value) => {
        const narrowed = withValueToggled('key:"a  b" -queue:x', 'topic', value);
        expect(chosenValues(narrowed, 'topic')).toEqual([value]);
        expect(withValueToggled(narrowed, 'topic', value)).toBe('key:"a  b" -queue:x');
      }),
      seeded,
    );
  });

  test('a facet replaces what its field excluded, so that it finds what it counted', () => {
    expect(withValueToggled('key:a -topic:x', 'topic', 'x')).toBe('key:a topic:x');
  });

  test('a replacement takes the place of the terms that it replaces', () => {
    expect(withTerms('a state:stuck b cause:failed', ['state', 'cause'], 'state:sent')).toBe('a state:sent b');
  });

  test('a period reads back as it was written', () => {
    const bounds = [new Date('2027-01-01T10:00:00Z'), new Date('2027-01-01T10:30:00.5Z')];
    expect(periodBounds(periodTerms(...bounds.map(Number)))).toEqual(bounds);
  });
});

test('an axis reaches the highest value and wastes at most half its height', () => {
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 1e10 }), fc.boolean(), (highest, isDuration) => {
      const top = valueTicks(highest, isDuration).at(-1);
      expect(top).toBeGreaterThanOrEqual(highest);
      expect(top).toBeLessThanOrEqual(highest * 2);
    }),
    seeded,
  );
});

test('durations and sizes read well at the edges of their units', () => {
  expect([0, 0.42, 999.7, 1_500, 59_700, 250_000, 90_000_000].map(formatDuration)).toEqual([
    '0 s',
    '0.42 ms',
    '1 s',
    '1.5 s',
    '1 min',
    '4 min 10 s',
    '1 d 1 h',
  ]);
  expect([0, 230, 1_536, 8 * 1024 ** 2].map(formatBytes)).toEqual(['0 B', '230 B', '1.5 KiB', '8 MiB']);
});

test('a query asks only for stuck messages however it says so', () => {
  const stuck = ['STATE:Stuck queue:a', 'cause:failed', 'state:stuck,sent -state:sent'];
  const others = ['', 'state:stuck,sent', '-cause:failed', 'error:"a cause:b"', 'state:sent cause:failed', 'cause:'];
  expect([...stuck, ...others].filter((q) => onlyState(q) === 'stuck')).toEqual(stuck);
});
