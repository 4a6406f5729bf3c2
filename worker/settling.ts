import type { JobLogs } from '@/lib/operations/outcomes/job-log';
import { Settler } from '@/lib/operations/outcomes/settler';
import { type LoopContext, leaseOf } from './context';
import type { Loop } from './scheduler';

/** Jobs go on finishing when this loop's worker is killed or frozen, so another takes over within about a second. */
const LEASE = { forMs: 1_200, renewAfterMs: 300 };
const STAND_BY_MS = 300;
/** Rounds are spaced to find about this many finished jobs, since a round costs as much as a hundred jobs do. */
const JOBS_PER_ROUND = 400;
/** The longest rest is under the first backoff of a job, so that a failed attempt's error is read before it is gone. */
const REST_MS = { min: 100, max: 700 };
/** It rests this many times as long as it worked, and longer while the relay has a backlog. */
const REST_PER_WORK = { usual: 2, busy: 8 };

/** Settles finished jobs in one worker at a time. While no job is unsettled, nobody takes the lease. */
export function settlingLoop(context: LoopContext, logs: JobLogs): Loop {
  const name = 'settling';
  const settler = new Settler(context.outbox, logs);
  const lease = leaseOf(context, name, LEASE);
  let isStandingBy = false;
  let lastRoundAt = 0;
  return {
    name,
    everyMs: REST_MS.max,
    async pass() {
      const startedAt = performance.now();
      // A worker that stands by asks for the lease first, which is cheaper than listing the lanes.
      if (isStandingBy && !(await lease())) return STAND_BY_MS;
      isStandingBy = false;
      // This throws in a worker that cannot reach Redis, which then leaves the lease to the others.
      const lanes = await settler.lanes();
      isStandingBy = lanes.length > 0 && !(await lease());
      if (isStandingBy) {
        settler.forget();
        return STAND_BY_MS;
      }
      const { settled, hasMore } = await settler.round(lanes, async () => !context.signal.aborted && lease());
      const isBusy = context.relay.isBusy();
      if (hasMore && !isBusy) return 'again';
      const forWork = (performance.now() - startedAt) * REST_PER_WORK[isBusy ? 'busy' : 'usual'];
      const forJobs = ((startedAt - lastRoundAt) * JOBS_PER_ROUND) / Math.max(1, settled);
      lastRoundAt = startedAt;
      return Math.min(REST_MS.max, Math.max(REST_MS.min, forWork, forJobs));
    },
  };
}
