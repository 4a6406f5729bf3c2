import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { durationShape, positiveDurationShape } from '@/lib/domain/durations';
import { OutdeckError } from '@/lib/domain/errors';
import { complaintOf, flagOf } from '@/lib/domain/input-problems';
import { Rotation } from '@/lib/domain/rotation';
import { expectDrainWithin, expectNoDrain } from '@/lib/store/health/next-drain';
import { type DrainControl, type Drained, drain } from './drain';
import { foldHistory } from './health/timeline';
import type { Outbox } from './outbox';
import { removeOldCompletedJobs } from './outcomes/remove-completed';
import { retireEmptyLanes, tendLanes } from './relay/upkeep';
import { retentionPass } from './retention/pass';
import { dropLeftoverPrefixes } from './routes/prefixes';
import { advanceRuns, expireRuns } from './runs/drive';
import { requireCurrentSchema } from './schema';

// What a worker's loops do beside relaying, for an outbox that has no worker and is drained on a schedule.

/** How long runs, and then the rest of the upkeep, may each take. The next drain goes on where they stopped. */
const BUDGET_MS = 10_000;
const MIN_SLACK_MS = 60_000;

/** The options of `relay.drain()` and of `outdeck drain`. */
export const drainOptions = z.object({
  limit: z.int().min(0).optional(),
  wait: durationShape.prefault('30s'),
  every: positiveDurationShape.optional(),
});

/** Takes running replays, retries and purges further. A drain after it sends what they make due. */
async function advanceRunsForAWhile(outbox: Outbox, signal?: AbortSignal): Promise<void> {
  const deadline = performance.now() + BUDGET_MS;
  for (let waitMs = await advanceRuns(outbox); waitMs !== undefined; waitMs = await advanceRuns(outbox)) {
    if (signal?.aborted || performance.now() + waitMs > deadline) return;
    await sleep(Math.min(waitMs, 250));
  }
}

async function* whileMore(step: () => Promise<unknown>): AsyncGenerator<void> {
  while (await step()) yield;
}

/** The tasks take turns, a chunk each, so that a long one starves no other. One that fails is logged. */
async function doUpkeep(outbox: Outbox, signal?: AbortSignal): Promise<void> {
  const deadline = performance.now() + BUDGET_MS;
  const tasks = new Map<string, AsyncGenerator<unknown>>([
    ['lanes', whileMore(() => tendLanes(outbox))],
    ['retention', retentionPass(outbox)],
    ['completed jobs', removeOldCompletedJobs(outbox, new Rotation(Number.POSITIVE_INFINITY))],
    ['prefixes', whileMore(async () => void (await dropLeftoverPrefixes(outbox)))],
    ['empty lanes', retireEmptyLanes(outbox)],
    ['run-expiry', whileMore(() => expireRuns(outbox))],
    ['rollups', whileMore(() => foldHistory(outbox))],
  ]);
  while (tasks.size > 0 && !signal?.aborted && performance.now() < deadline) {
    for (const [loop, task] of tasks) {
      const step = await task.next().catch((err: unknown) => outbox.log.error({ err, loop }, 'upkeep failed'));
      if (step?.done !== false) tasks.delete(loop);
    }
  }
}

/** A drain, and with it the work that no worker is there to do. */
export async function drainWithUpkeep(
  outbox: Outbox,
  limit: number | undefined,
  control: DrainControl,
): Promise<Drained> {
  await requireCurrentSchema(outbox.db);
  await advanceRunsForAWhile(outbox, control.signal);
  const drained = await drain(outbox, limit, control);
  await doUpkeep(outbox, control.signal);
  return drained;
}

/** Keeps the absence of a worker from being reported until a whole drain has been missed. */
export function expectNextDrain({ db }: Outbox, everyMs: number): Promise<void> {
  return expectDrainWithin(db, everyMs + Math.max(everyMs, MIN_SLACK_MS));
}

/** For a worker that stays: from now on, its absence is a fault again. */
export function endSchedule({ db }: Outbox): Promise<void> {
  return expectNoDrain(db);
}

/** The command `outdeck drain`. Only with `every` does it stand in for a worker. */
export async function drainOnce(outbox: Outbox, options: z.input<typeof drainOptions>): Promise<Drained> {
  const { data, error } = drainOptions.safeParse(options);
  if (error) {
    const problems = error.issues.map((issue) => `${flagOf(String(issue.path[0]))} ${complaintOf(issue)}`);
    throw new OutdeckError('BAD_INPUT', problems.join(' '));
  }
  const { limit, wait: waitMs, every } = data;
  if (every === undefined) return drain(outbox, limit, { waitMs });
  const drained = await drainWithUpkeep(outbox, limit, { waitMs });
  await expectNextDrain(outbox, every);
  return drained;
}
