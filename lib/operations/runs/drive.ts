import { setTimeout as sleep } from 'node:timers/promises';
import { describeError, isOutdeckError } from '@/lib/domain/errors';
import { storableText } from '@/lib/domain/failures';
import { plural } from '@/lib/domain/format';
import { DEFAULT_MAX_FAILURES, PAUSED_ON_ERROR } from '@/lib/domain/runs';
import { inspectQueues } from '@/lib/queue/health-queues';
import { congestedQueue, countReplayFailures, queueWithLongLines } from '@/lib/store/actions/pacing';
import {
  changeStatus,
  deleteExpiredRuns,
  lockRun,
  postpone,
  type RunRecord,
  runsWithStatus,
} from '@/lib/store/actions/runs';
import type { Outbox } from '../outbox';
import { definitions } from './actions';
import { planStep, takeStep } from './advance';
import { auditRun, OUTDECK, requireRun } from './view';

/** How many jobs a replay may be ahead of its consumers. */
const MAX_LEAD = 10_000;

/** Why a replay must pause until a person resumes it, if it must. */
async function reasonToHalt({ db }: Outbox, run: RunRecord): Promise<string | undefined> {
  const failures = await countReplayFailures(db, run);
  if (failures - run.acceptedFailures < (run.options.maxFailures ?? DEFAULT_MAX_FAILURES)) return undefined;
  return `It paused itself, because ${failures} of its jobs failed in their consumer. Fix that, then resume it.`;
}

const pacingNote = (queue: string, jobs: string): string =>
  `It keeps pace with the consumers of ${queue}, which have ${jobs} to do. Set a rate to choose the pace yourself.`;

/**
 * Why a replay must let consumers catch up, if it must. At the relay's speed it would fill Redis, put all of its jobs
 * ahead of live ones, and end before its first failure could halt it.
 */
async function reasonToWait({ db, redis }: Outbox, run: RunRecord, queues: string[]): Promise<string | undefined> {
  if (!definitions[run.action].onlyAdds || run.cursor < MAX_LEAD || run.options.ratePerSecond !== undefined)
    return undefined;
  for (const [queue, { waiting, active, consumers, paused }] of await inspectQueues(redis, queues)) {
    if (waiting >= MAX_LEAD && (consumers ?? active) > 0 && !paused) return pacingNote(queue, plural(waiting, 'job'));
  }
  const queue = await queueWithLongLines(db, queues);
  return queue && pacingNote(queue, `over ${plural(MAX_LEAD, 'job')}`);
}

const backPressureNote = (queue: string): string =>
  `It is waiting for back-pressure on ${queue}, which is at its depth limit. It goes on once consumers catch up or the limit is raised.`;

const BEHIND_RELAY_MS = 15;
const BEHIND_CONSUMERS_MS = 250;
/** While another process works on the run, racing it for each step would only keep the relay from the lane. */
const YIELD_MS = 250;
const AFTER_OUTAGE_MS = 1_000;

async function pauseRun({ db }: Outbox, run: RunRecord, note: string): Promise<number> {
  await db.transaction(async (tx) => {
    if ((await lockRun(tx, run.id))?.status !== 'running') return;
    await auditRun(tx, OUTDECK, 'run.pause', await changeStatus(tx, run.id, { status: 'paused', note }), note);
  });
  return 0;
}

async function postponeRun({ db }: Outbox, run: RunRecord, forMs: number, note: string): Promise<number> {
  await postpone(db, run.id, forMs, note);
  return forMs;
}

/** Takes a running run one step on if it may go, and gives the milliseconds to wait before the next try. */
async function tryStep(outbox: Outbox, run: RunRecord): Promise<number> {
  if (run.dueInMs > 0) return run.dueInMs;
  try {
    const halt = await reasonToHalt(outbox, run);
    if (halt) return await pauseRun(outbox, run, halt);
    const step = await planStep(outbox, run);
    const fed = run.options.queue ? [run.options.queue] : step.queues;
    const congested = definitions[run.action].onlyRemoves ? undefined : await congestedQueue(outbox.db, fed);
    if (congested && !congested.throttled) return BEHIND_RELAY_MS;
    const wait = congested ? backPressureNote(congested.queue) : await reasonToWait(outbox, run, fed);
    if (wait) return await postponeRun(outbox, run, BEHIND_CONSUMERS_MS, wait);
    return (await takeStep(outbox, step)) ? 0 : YIELD_MS;
  } catch (error) {
    // An erasure also needs the home database, whose outage must stop neither other runs nor a scheduled drain.
    const needsHome = run.action === 'erase' && outbox.home !== outbox.db;
    if (isOutdeckError(error, 'POSTGRES_UNAVAILABLE') && !needsHome) throw error;
    const note = storableText(describeError(error));
    if (isOutdeckError(error, 'QUEUE_BUSY', 'REDIS_UNAVAILABLE', 'POSTGRES_UNAVAILABLE'))
      return postponeRun(outbox, run, AFTER_OUTAGE_MS, note);
    if (isOutdeckError(error, 'CONFLICT')) return pauseRun(outbox, run, note);
    outbox.log.error({ err: error, run: run.id }, 'A run failed and was paused');
    return pauseRun(outbox, run, `${PAUSED_ON_ERROR}: ${note}`);
  }
}

/** Works on one run until it stops running or the time is up. A worker may be doing the same. */
export async function driveRun(outbox: Outbox, id: string, forMs: number): Promise<RunRecord> {
  const deadline = performance.now() + forMs;
  for (;;) {
    const run = await requireRun(outbox, id);
    if (run.status !== 'running' || performance.now() >= deadline) return run;
    const waitMs = await tryStep(outbox, run);
    if (waitMs > 0) await sleep(Math.max(1, Math.min(waitMs, deadline - performance.now())));
  }
}

/** One step for every running run. Gives the milliseconds until the next can go, or undefined when none is running. */
export async function advanceRuns(outbox: Outbox): Promise<number | undefined> {
  const waits: number[] = [];
  for (const run of await runsWithStatus(outbox.db, ['running'])) waits.push(await tryStep(outbox, run));
  return waits.length > 0 ? Math.min(...waits) : undefined;
}

/** Whether there was anything to delete. */
export async function expireRuns(outbox: Outbox): Promise<boolean> {
  return (await deleteExpiredRuns(outbox.db)) > 0;
}
