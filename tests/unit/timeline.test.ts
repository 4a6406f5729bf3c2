import fc from 'fast-check';
import { expect, test } from 'vitest';
import { chartPoints } from '@/lib/operations/health/timeline';

const STEP = 10_000;
const NOW = 12 * STEP - 1;
const stepOf = (time) => Math.floor(time / STEP);

/** When a message fell due, and when it was sent. A time after NOW means that it still waits. */
const message = fc
  .tuple(fc.integer({ min: -3 * STEP, max: NOW }), fc.nat(8 * STEP))
  .map(([due, wait]) => ({ due, sent: due + wait }));

test('working back from now gives the backlog and the highest lag that each step really had', () => {
  fc.assert(
    fc.property(fc.array(message, { maxLength: 40 }), (messages) => {
      const [gone, left] = [messages.filter(({ sent }) => sent <= NOW), messages.filter(({ sent }) => sent > NOW)];
      const history = Array.from({ length: 12 }, (_, index) => {
        const batch = gone.filter(({ sent }) => stepOf(sent) === index);
        return {
          index,
          arrived: gone.filter(({ due }) => stepOf(due) === index).length,
          sent: batch.length,
          oldestDueAt: batch.length > 0 ? new Date(Math.min(...batch.map(({ due }) => due))) : null,
          peakLagSeconds: Math.max(0, ...batch.map(({ due, sent }) => (sent - due) / 1000)),
          latency: [],
        };
      });
      const waiting = Array.from(
        { length: 13 },
        (_, entry) => left.filter(({ due }) => Math.max(0, stepOf(due) + 1) === entry).length,
      );
      const waitingSinceMs = left.length > 0 ? Math.min(...left.map(({ due }) => due)) : undefined;

      const points = chartPoints({
        startMs: 0,
        nowMs: NOW,
        stepMs: STEP,
        history,
        waiting,
        waitingSinceMs,
        outages: [],
      });
      for (const [index, { backlog, lagSeconds }] of points.entries()) {
        const present = messages.filter(({ due, sent }) => stepOf(due) <= index && stepOf(sent) >= index);
        const end = Math.min(NOW, (index + 1) * STEP);
        expect(backlog).toBe(present.filter(({ sent }) => stepOf(sent) > index).length);
        expect(lagSeconds).toBe(Math.max(0, ...present.map(({ due, sent }) => Math.min(sent, end) - due)) / 1000);
      }
    }),
    { seed: 1, numRuns: 200 },
  );
});
