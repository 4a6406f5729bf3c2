import { removeOldCompletedJobs } from '@/lib/operations/outcomes/remove-completed';
import { Sweeper } from '@/lib/operations/outcomes/sweep';
import { backgroundLoop } from './background';
import type { Loop } from './loop';

export const outcomeLoops: Loop[] = [
  backgroundLoop('outcomes', 1_000, (outbox) => {
    const sweeper = new Sweeper(outbox);
    return () => sweeper.sweep();
  }),
  backgroundLoop('completed jobs', 15_000, (outbox) => () => removeOldCompletedJobs(outbox)),
];
