import { foldRollups, recordPresence } from '@/lib/operations/health/upkeep';
import type { Loop } from './loop';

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
