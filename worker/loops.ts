import { foldRollups, recordPresence } from '@/lib/operations/health/upkeep';
import { removeOldCompletedJobs } from '@/lib/operations/outcomes/remove-completed';
import { Sweeper } from '@/lib/operations/outcomes/sweep';
import { retentionPass } from '@/lib/operations/retention/pass';
import { advanceRuns, expireRuns } from '@/lib/operations/runs/drive';
import { backgroundLoop } from './background';
import type { Loop } from './loop';

export const outcomeLoops: Loop[] = [
  backgroundLoop('outcomes', 1_000, (outbox) => {
    const sweeper = new Sweeper(outbox);
    return () => sweeper.sweep();
  }),
  backgroundLoop('completed jobs', 15_000, (outbox) => () => removeOldCompletedJobs(outbox)),
];

export const retentionLoops: Loop[] = [backgroundLoop('retention', 60_000, (outbox) => () => retentionPass(outbox))];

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

export const monitoringLoops: Loop[] = [
  // Every worker does this, so that handing over a lease cannot look like an outage.
  { name: 'presence', everyMs: 4_000, pass: async ({ outbox }) => void (await recordPresence(outbox.db)) },
  {
    name: 'rollups',
    everyMs: 15_000,
    singleton: true,
    pass: async ({ outbox }) => ((await foldRollups(outbox.db)) ? 'again' : undefined),
  },
];
