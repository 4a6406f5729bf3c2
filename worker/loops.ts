import { foldHistory, notePresence } from '@/lib/operations/health/timeline';
import { JobLogs } from '@/lib/operations/outcomes/job-log';
import { completedJobsRotation, removeOldCompletedJobs } from '@/lib/operations/outcomes/remove-completed';
import { Sweeper } from '@/lib/operations/outcomes/sweep';
import { retireEmptyLanes } from '@/lib/operations/relay/upkeep';
import { retentionPass } from '@/lib/operations/retention/pass';
import { advanceCatchUps } from '@/lib/operations/routes/catch-up';
import { dropLeftoverPrefixes } from '@/lib/operations/routes/prefixes';
import { advanceRuns, expireRuns } from '@/lib/operations/runs/drive';
import { chunked, type LoopContext, leased } from './context';
import { every, type Loop } from './scheduler';
import { settlingLoop } from './settling';

const WALK_MS_PER_SWEEP = 150;

export function outcomeLoops(context: LoopContext): Loop[] {
  const logs = new JobLogs(context.outbox);
  const sweeper = new Sweeper(context.outbox, logs, WALK_MS_PER_SWEEP);
  const rotation = completedJobsRotation();
  return [
    settlingLoop(context, logs),
    chunked(context, 'outcomes', 2_000, () => sweeper.sweep()),
    chunked(context, 'completed jobs', 15_000, () => removeOldCompletedJobs(context.outbox, rotation)),
    chunked(context, 'empty lanes', 30_000, async function* () {
      await dropLeftoverPrefixes(context.outbox);
      yield* retireEmptyLanes(context.outbox);
    }),
  ];
}

export function retentionLoops(context: LoopContext): Loop[] {
  return [chunked(context, 'retention', 60_000, () => retentionPass(context.outbox))];
}

const LOOK_FOR_RUNS_MS = 2_000;
/** While a queue catches up, its live events wait up to this long for the next step. */
const CATCH_UP_REST_MS = 200;

export function runLoops(context: LoopContext): Loop[] {
  const { outbox, relay } = context;
  return [
    {
      name: 'runs',
      everyMs: LOOK_FOR_RUNS_MS,
      // No lease: each step checks its run's cursor, so any worker can go on at once where another died.
      async pass() {
        const waitMs = await advanceRuns(outbox);
        if (waitMs !== 0) return Math.min(waitMs ?? LOOK_FOR_RUNS_MS, LOOK_FOR_RUNS_MS);
        relay.wake();
        return 'again';
      },
    },
    {
      name: 'catch-ups',
      everyMs: LOOK_FOR_RUNS_MS,
      async pass() {
        const progress = await advanceCatchUps(outbox);
        if (progress === 'none') return undefined;
        relay.wake();
        return progress === 'more' ? 'again' : CATCH_UP_REST_MS;
      },
    },
    leased(context, {
      name: 'run-expiry',
      everyMs: 10 * 60_000,
      pass: async () => ((await expireRuns(outbox)) ? 'again' : undefined),
    }),
  ];
}

export function chartLoops(context: LoopContext): Loop[] {
  const { outbox } = context;
  return [
    // Every worker records its presence, so that handing over a lease cannot look like an outage.
    every('presence', 4_000, () => notePresence(outbox)),
    leased(context, {
      name: 'rollups',
      everyMs: 15_000,
      pass: async () => ((await foldHistory(outbox)) ? 'again' : undefined),
    }),
  ];
}
