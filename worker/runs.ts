import { advanceRuns, expireRuns } from '@/lib/operations/runs/drive';
import type { Loop } from './loop';

const LOOK_EVERY_MS = 2_000;

export const runLoops: Loop[] = [
  {
    name: 'runs',
    everyMs: LOOK_EVERY_MS,
    // No lease: each step checks its run's cursor, so any worker can go on at once where another died.
    async pass({ outbox, wakeRelay }) {
      const waitMs = await advanceRuns(outbox);
      if (waitMs !== 0) return Math.min(waitMs ?? LOOK_EVERY_MS, LOOK_EVERY_MS);
      wakeRelay();
      return 'again';
    },
  },
  {
    name: 'run-expiry',
    everyMs: 10 * 60_000,
    singleton: true,
    pass: async ({ outbox }) => ((await expireRuns(outbox)) ? 'again' : undefined),
  },
];
