import { setTimeout as sleep } from 'node:timers/promises';
import { isOutdeckError, OutdeckError } from '@/lib/domain/errors';
import type { RouteTable } from '@/lib/domain/routes';
import { inspectQueues } from '@/lib/queue/health-queues';
import { forgetLane, withdrawJobs } from '@/lib/queue/leave-prefix';
import { removeCompletedJobs } from '@/lib/queue/outcomes/completed-jobs';
import { readJobStates } from '@/lib/queue/outcomes/job-states';
import { removeJobs } from '@/lib/queue/remove-jobs';
import type { Queryable, Transaction } from '@/lib/store/database';
import { type Followed, nextFailures } from '@/lib/store/outcomes/followed';
import { settle } from '@/lib/store/outcomes/settle';
import { readBinding } from '@/lib/store/relay/binding';
import { type Lane, lockLanes } from '@/lib/store/relay/lanes';
import { hasReady, queuesWithLeftoverPrefix, savePrefix, startOver } from '@/lib/store/relay/prefixes';
import type { Outbox } from '../outbox';
import { recoverInLane } from '../outcomes/inspect';
import { sweepOnce } from '../outcomes/sweep';
import { canAskRedis, type HeldLanes, unsettledAfter, withLanes } from '../relay/lanes';

/** How long consumers get to finish the jobs under the old prefix, while the relay adds none. */
const FINISH_MS = 3_000;
const FAILURES_AT_ONCE = 1_000;

export interface PrefixMove {
  queue: string;
  from: string;
  to: string;
  /** What the lane stores: null for the outbox's prefix. */
  own: string | null;
}

/** The queues whose prefix these routes would change. Throws where two routes disagree about one. */
export async function planPrefixes(db: Queryable, { redis }: Outbox, routes: RouteTable): Promise<PrefixMove[]> {
  const binding = await readBinding(db);
  const usual = binding.prefix ?? redis.prefix;
  const wanted = new Map<string, { pattern: string; own: string | null }>();
  for (const [pattern, { queues, prefix: own = null }] of routes) {
    for (const queue of queues) {
      const other = wanted.get(queue) ?? { pattern, own };
      if ((other.own ?? usual) !== (own ?? usual)) {
        const problem = `A queue has one prefix, but the route ${other.pattern} gives ${queue} "${other.own ?? usual}" and the route ${pattern} gives it "${own ?? usual}".`;
        const advice = 'Nothing was changed. Give both the same, or change both at once with outdeck apply.';
        throw new OutdeckError('BAD_INPUT', `${problem} ${advice}`, { problem, patterns: [pattern, other.pattern] });
      }
      wanted.set(queue, { pattern, own: own ?? other.own });
    }
  }
  const current = new Map(binding.queuePrefixes);
  return [...wanted].flatMap(([queue, { own }]) => {
    const from = current.get(queue) ?? null;
    return from === own ? [] : { queue, from: from ?? usual, to: own ?? usual, own };
  });
}

export function describeMoves(moves: PrefixMove[]): string[] {
  return moves.flatMap(({ queue, from, to }) =>
    from === to ? [] : `The jobs of ${queue} go to the prefix "${to}" instead of "${from}", also those that wait.`,
  );
}

/** Call it before the lanes are taken, because recording a failure may need them. */
export async function prepareMoves(outbox: Outbox, moves: PrefixMove[]): Promise<void> {
  if (moves.every(({ from, to }) => from === to)) return;
  await sweepOnce(outbox).catch((error: unknown) => {
    if (!isOutdeckError(error, 'REDIS_UNAVAILABLE')) throw error;
  });
}

/** Settles the messages whose jobs have ended well, and gives the others in chunks. */
async function unfinished({ db, redis }: Outbox, tx: Transaction, lane: Lane): Promise<Followed[][]> {
  const chunks: Followed[][] = [];
  for await (const messages of unsettledAfter(tx, lane.queue, 0)) {
    const jobs = messages.length > 0 ? await readJobStates(redis, lane, messages) : [];
    const found = messages.map((message, index) => ({ ...message, ...(jobs?.[index] ?? { state: 'unknown' }) }));
    const whose = (wanted: string) => found.filter(({ state }) => state === wanted);
    // These commit by themselves. If the move is rolled back, the ledger that proves them may be gone.
    await settle(db, whose('completed'), 'completed', null);
    await settle(db, whose('removed'), 'gone', null);
    const left = found.filter(({ state }) => state !== 'completed' && state !== 'removed');
    if (left.length > 0) chunks.push(left);
  }
  return chunks;
}

async function* failuresOf(tx: Transaction, { queue }: Lane): AsyncGenerator<Followed[]> {
  for (let after = '0'; ; ) {
    const failures = await nextFailures(tx, queue, after, FAILURES_AT_ONCE);
    const last = failures.at(-1);
    if (!last) return;
    yield failures;
    after = last.id;
  }
}

/** Settles the failed jobs that were retried in BullMQ and have completed, and says whether others have yet to end. */
async function hasRetriedJobs({ redis }: Outbox, tx: Transaction, lane: Lane): Promise<boolean> {
  let has = false;
  for await (const failures of failuresOf(tx, lane)) {
    const jobs = (await readJobStates(redis, lane, failures)) ?? [];
    const completed = failures.filter((_, index) => jobs[index]?.state === 'completed');
    if (completed.length > 0) await recoverInLane(tx, lane, completed);
    has ||= jobs.some(({ state }) => state === 'open' || state === 'untouched');
  }
  return has;
}

/** The unfinished jobs under the lane's prefix, or nothing while a consumer is there for them. */
async function jobsToMove(outbox: Outbox, tx: Transaction, lane: Lane): Promise<Followed[][] | undefined> {
  const chunks = await unfinished(outbox, tx, lane);
  if (!(await hasRetriedJobs(outbox, tx, lane)) && chunks.length === 0) return chunks;
  const report = (await inspectQueues(outbox.redis, [lane.queue])).get(lane.queue);
  return report?.consumers || report?.active ? undefined : chunks;
}

/** Takes those jobs back, and says whether none is left. */
async function emptyOut(outbox: Outbox, tx: Transaction, lane: Lane): Promise<boolean> {
  const chunks = await jobsToMove(outbox, tx, lane);
  if (!chunks) return false;
  for (const jobs of chunks) if (!(await withdrawJobs(outbox.redis, lane, jobs))) return false;
  return true;
}

/** A failed job's message stays stuck. The job goes, so that nobody retries it where Outdeck no longer looks. */
async function removeFailedJobs({ redis }: Outbox, tx: Transaction, lane: Lane): Promise<boolean> {
  const { queue } = lane;
  for await (const failures of failuresOf(tx, lane)) {
    const jobIds = failures.map(({ jobId }) => jobId);
    const retried = await removeJobs(redis, queue, 'failed', jobIds);
    // One that was retried in BullMQ may wait for a consumer that has gone.
    await removeJobs(redis, queue, 'waiting', retried);
    if ((await removeJobs(redis, queue, 'failed', retried)).length > 0) return false;
  }
  return true;
}

async function waitForConsumers(
  { queue, from }: PrefixMove,
  outcome: string,
  isDone: () => Promise<boolean>,
): Promise<void> {
  const giveUpAt = performance.now() + FINISH_MS;
  while (!(await isDone())) {
    if (performance.now() > giveUpAt)
      throw new OutdeckError(
        'CONFLICT',
        `Consumers under the prefix "${from}" have not finished the jobs of ${queue}. ${outcome} Pause the queue until they have, or stop them so that the jobs can move, and try again.`,
      );
    await sleep(50);
  }
}

async function leavePrefix(outbox: Outbox, tx: Transaction, lane: Lane, move: PrefixMove): Promise<void> {
  const { redis } = outbox;
  const { queue } = lane;
  // A consumer may have started since every queue was found able to move.
  const outcome = 'No prefix was changed, and any jobs that were taken back are sent again, as after a loss.';
  await waitForConsumers(
    move,
    outcome,
    async () => (await emptyOut(outbox, tx, lane)) && removeFailedJobs(outbox, tx, lane),
  );
  for (let step = { skip: 0, hasMore: lane.batchCounter > 0 }; step.hasMore; )
    step = await removeCompletedJobs(redis, queue, { finishedBefore: Date.now(), keepAtMost: 0, skip: step.skip });
  await startOver(tx, queue);
  await forgetLane(redis, lane);
}

/**
 * For a lane whose receipt could not be read. A worker may have died before it marked the queue's first batch. But if
 * Redis answers, it has refused the queue's keys, as a cluster does without a hash tag, and so it has no job.
 */
async function mayHaveJobs(outbox: Outbox, tx: Transaction, lane: Lane): Promise<boolean> {
  if (lane.batchCounter > 0) return true;
  return lane.marker !== null && (await hasReady(tx, lane.queue)) && !(await canAskRedis(outbox));
}

/** The caller holds the lanes, and commits right after this: a rollback would look like a loss in Redis. */
export async function movePrefixes(outbox: Outbox, { tx, redisAsked }: HeldLanes, moves: PrefixMove[]): Promise<void> {
  const leaving: { move: PrefixMove; lane: Lane }[] = [];
  // A rollback brings no job back, so every queue must be able to move before any does.
  for (const move of moves.filter(({ from, to }) => from !== to)) {
    const lane = (await lockLanes(tx, [move.queue]))[0] as Lane;
    if (redisAsked) {
      await waitForConsumers(
        move,
        'Nothing was changed.',
        async () => (await jobsToMove(outbox, tx, lane)) !== undefined,
      );
      leaving.push({ move, lane });
    } else if (await mayHaveJobs(outbox, tx, lane)) {
      const message = `${move.queue} may have jobs under the prefix "${move.from}", and Redis could not be asked. Nothing was changed.`;
      throw new OutdeckError('REDIS_UNAVAILABLE', message);
    }
  }
  for (const { move, lane } of leaving) await leavePrefix(outbox, tx, lane, move);
  for (const { queue, own } of moves) await savePrefix(tx, queue, own);
}

/** A queue whose last route was deleted keeps its prefix for the messages that wait, and then returns to the outbox's. */
export async function dropLeftoverPrefixes(outbox: Outbox): Promise<void> {
  for (const queue of await queuesWithLeftoverPrefix(outbox.db)) {
    await withLanes(outbox, [queue], async (held) => {
      if (!(await queuesWithLeftoverPrefix(held.tx)).includes(queue)) return;
      const { redis } = outbox;
      await movePrefixes(outbox, held, [{ queue, from: redis.prefixOf(queue), to: redis.prefix, own: null }]);
    }).catch((error: unknown) => {
      // A worker tries again later.
      if (!isOutdeckError(error, 'REDIS_UNAVAILABLE', 'QUEUE_REFUSED', 'QUEUE_BUSY')) throw error;
    });
  }
}
