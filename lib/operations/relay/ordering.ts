import { OutdeckError } from '@/lib/domain/errors';
import { parseJobId } from '@/lib/domain/jobs';
import { adoptJobs, passOverFirst, type StoppedLine, stoppedLines, withdrawSuccessors } from '@/lib/queue/key-lines';
import { readStacks } from '@/lib/queue/outcomes/job-states';
import type { Transaction } from '@/lib/store/database';
import { type Followed, followedByJob } from '@/lib/store/outcomes/followed';
import { recordConsumerFailures } from '@/lib/store/outcomes/settle';
import { type Lane, lockLanes } from '@/lib/store/relay/lanes';
import { blockKey, blocksOnFailure, unblockFailedKeys } from '@/lib/store/relay/lines';
import type { Lost } from '@/lib/store/relay/losses';
import type { Outbox } from '../outbox';
import { type HeldLanes, repairLoss, unsettledAfter, withLanes } from './lanes';

// A key's line in Redis stops at a job that has failed or is lost. It goes on in two steps, so that a crash between
// them changes nothing: first Postgres records what happened, and only a later transaction, which finds that record,
// takes the job out of the line.

const KEYS_AT_ONCE = 100;

function messagesOf(tx: Transaction, queue: string, jobIds: string[]): Promise<Followed[]> {
  return followedByJob(
    tx,
    queue,
    jobIds.flatMap((jobId) => parseJobId(jobId) ?? []),
  );
}

const asLost = (messages: Followed[]): Lost[] =>
  messages.flatMap(({ id, batch }) => (batch === null ? [] : { id, batch }));

/** Does the next step for each line, and gives the keys that need another. */
async function stepLines(outbox: Outbox, tx: Transaction, lane: Lane, lines: StoppedLine[]): Promise<string[]> {
  const { redis } = outbox;
  const { queue } = lane;
  const blocks = await blocksOnFailure(tx, queue);
  const messages = await messagesOf(
    tx,
    queue,
    lines.map(({ jobId }) => jobId),
  );
  const lost: Lost[] = [];
  for (const line of lines) {
    const { key, jobId, failure } = line;
    const message = messages.find((each) => each.jobId === jobId);
    const holdsKey = message?.batch === null ? message.key !== null : blocks;
    // A settled job that runs again after a snapshot holds nothing. One that Postgres no longer knows may have been
    // retried under a new id, which its successors must not pass.
    const isSettled = message !== undefined && message.batch !== null && !message.isUnsettled;
    const withdrawnIds = !failure || (holdsKey && !isSettled) ? await withdrawSuccessors(redis, lane, line) : [];
    const withdrawn = (await messagesOf(tx, queue, withdrawnIds)).filter(({ isUnsettled }) => isUnsettled);
    if (!message?.isUnsettled && withdrawn.length === 0) await passOverFirst(redis, lane, line, withdrawnIds);
    else if (!failure || !message) lost.push(...asLost(message ? [message, ...withdrawn] : withdrawn));
    else {
      const [stack] = await readStacks(redis, lane, [jobId]);
      await recordConsumerFailures(tx, [{ message, stack: stack || null, ...failure }]);
      const blockedIds = withdrawn.map(({ id }) => id);
      if (holdsKey) await blockKey(tx, queue, key, message.id, blockedIds);
    }
  }
  if (lost.length > 0) await repairLoss(outbox, tx, queue, [lost]);
  return lines.map(({ key }) => key);
}

/** The lane as `withLanes` has left it. */
async function heldLane(tx: Transaction, queue: string): Promise<Lane> {
  return (await lockLanes(tx, [queue]))[0] as Lane;
}

/** Enough to record a failure, pass over it, and do the same for a successor that has failed meanwhile. */
const MAX_STEPS = 4;

/** Deals with the failed or lost jobs at the front of these keys' lines. */
export async function repairLines(outbox: Outbox, queue: string, keys: readonly string[]): Promise<void> {
  for (let from = 0; from < keys.length; from += KEYS_AT_ONCE) {
    let left = keys.slice(from, from + KEYS_AT_ONCE);
    for (let step = 0; step < MAX_STEPS && left.length > 0; step++) {
      left = await withLanes(outbox, [queue], async ({ tx, redisAsked }) => {
        if (!redisAsked) return [];
        const lane = await heldLane(tx, queue);
        const lines = await stoppedLines(outbox.redis, lane, left);
        return lines.length > 0 ? stepLines(outbox, tx, lane, lines) : [];
      });
    }
  }
}

export interface Ordering {
  ordered: boolean;
  skipsFailures: boolean;
}

/** Brings a queue's jobs and failures in line with a new setting. The caller holds its lane and saves the setting. */
export async function changeOrdering(
  { redis }: Outbox,
  { tx, redisAsked }: HeldLanes,
  queue: string,
  { from, to }: { from: Ordering; to: Ordering },
): Promise<void> {
  if (!to.ordered || to.skipsFailures) await unblockFailedKeys(tx, queue);
  if (from.ordered || !to.ordered) return;
  const lane = await heldLane(tx, queue);
  if (lane.lastBatch > 0 && !redisAsked) {
    const message = `New jobs must wait for those that ${queue} has in Redis, and Redis could not be asked. Nothing was changed.`;
    throw new OutdeckError('REDIS_UNAVAILABLE', message);
  }
  for await (const messages of unsettledAfter(tx, queue, 0)) {
    const jobs = messages.flatMap(({ jobId, key }) => (key === null ? [] : { jobId, key }));
    if (jobs.length > 0) await adoptJobs(redis, lane, jobs);
  }
}
