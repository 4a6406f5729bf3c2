import fc from 'fast-check';
import { expect, test } from 'vitest';
import { check } from '../faults/checker';

const committed = (emittedAt, committedAt) => ({ committed: true, emittedAt, committedAt });
const event = (transaction, key = 'a') => ({ transaction, key, id: 'e', topic: 't', queues: ['q'] });
const jobs = (...numbers) => ({ q: numbers.map((n) => ({ n, id: 'e-1', name: 't' })) });
const clean = { lost: 0, invented: 0, duplicated: 0, outOfOrder: 0 };

test('it counts missing, doubled, unknown and rolled-back events', () => {
  const transactions = [committed(0, 1), { committed: false }];
  const events = [event(0), event(0), event(1)];
  const judge = (received) => check({ transactions, events, received });

  expect(judge(jobs(0, 1))).toMatchObject({ ...clean, committed: 2, delivered: 2 });
  expect(judge(jobs(1))).toMatchObject({ ...clean, lost: 1 });
  expect(judge(jobs(0, 1, 0))).toMatchObject({ ...clean, duplicated: 1 });
  expect(judge(jobs(0, 1, 2, 9))).toMatchObject({ ...clean, invented: 2 });
  expect(judge({ other: jobs(0, 1).q })).toMatchObject({ ...clean, invented: 2, lost: 2 });
});

test('its count of late events equals a comparison of every pair', () => {
  const spans = fc.array(fc.tuple(fc.nat(20), fc.integer({ min: 1, max: 8 })), { minLength: 4, maxLength: 4 });
  const emits = fc.array(fc.tuple(fc.nat(3), fc.constantFrom('a', 'b', null), fc.nat()), { maxLength: 10 });
  fc.assert(
    fc.property(spans, emits, (spans, emits) => {
      const transactions = spans.map(([start, length]) => committed(start * 2, (start + length) * 2 + 1));
      const events = emits.map(([transaction, key]) => event(transaction, key));
      const order = [...emits.keys()].sort((a, b) => emits[a][2] - emits[b][2]);
      const mustPrecede = (a, b) =>
        events[a].key !== null &&
        events[a].key === events[b].key &&
        (events[a].transaction === events[b].transaction
          ? a < b
          : transactions[events[a].transaction].committedAt < transactions[events[b].transaction].emittedAt);
      const late = order.filter((n, place) => order.slice(0, place).some((earlier) => mustPrecede(n, earlier)));

      expect(check({ transactions, events, received: jobs(...order) }).outOfOrder).toBe(late.length);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('an event that failed or never ran must be stuck and not settled', () => {
  const events = [event(0), event(0), event(0)];
  const received = { q: jobs(0, 1).q.map((job) => ({ ...job, failed: job.n === 1 })) };
  const judge = (settled: number[], stuck: number[]) =>
    check({ transactions: [committed(0, 1)], events, received, shown: { q: { settled, stuck } } });

  expect(judge([0], [1, 2])).toMatchObject({ failed: 1, lost: 1, unseen: 0, wronglySettled: 0, wronglyStuck: 0 });
  expect(judge([0], [1])).toMatchObject({ unseen: 1, wronglySettled: 0 });
  expect(judge([0, 1, 2], [])).toMatchObject({ unseen: 2, wronglySettled: 2 });
  expect(judge([], [0, 1, 2])).toMatchObject({ unseen: 0, wronglyStuck: 1 });
});
