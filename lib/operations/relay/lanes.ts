import { isOutdeckError } from '@/lib/domain/errors';
import { LOST_TOO_OFTEN } from '@/lib/domain/failures';
import { parseJobId, queueNameProblem } from '@/lib/domain/jobs';
import { copyReceipt, openReceipt, type Receipt } from '@/lib/queue/relay/receipts';
import type { Transaction } from '@/lib/store/database';
import { type Followed, nextUnsettled } from '@/lib/store/outcomes/followed';
import { markSent, takeByJob } from '@/lib/store/relay/claims';
import { type Lane, lockLanes, recordReceipt } from '@/lib/store/relay/lanes';
import { countRecentLosses, failLost, type Lost, recordIncident, resendLost } from '@/lib/store/relay/losses';
import { Rollup, recordRollups } from '@/lib/store/relay/turns';
import type { Outbox } from '../outbox';
import { requireOwnRedis } from './binding';

/** A Redis that keeps losing data, perhaps because the resent jobs overwhelm it, must not be refilled for ever. */
const MAX_REPAIRS = 2;
const REPAIR_WINDOW_MS = 10 * 60_000;
/** Small enough for a role with a statement timeout of a few hundred milliseconds. */
const REPAIR_CHUNK = 1_000;

/** Sends messages again whose jobs Redis confirmed and lost, or makes them stuck. All of them are one incident. */
export async function repairLoss(
  { log }: Outbox,
  tx: Transaction,
  queue: string,
  chunks: AsyncIterable<readonly Lost[]> | Iterable<readonly Lost[]>,
): Promise<void> {
  const resent = (await countRecentLosses(tx, queue, REPAIR_WINDOW_MS)) < MAX_REPAIRS;
  let messages = 0;
  for await (const lost of chunks)
    messages += await (resent ? resendLost(tx, lost) : failLost(tx, lost, LOST_TOO_OFTEN));
  if (messages === 0) return;
  await recordIncident(tx, queue, messages, resent);
  log.warn({ queue, messages, resent }, 'Redis lost jobs that it had confirmed');
}

export async function* unsettledAfter(
  tx: Transaction,
  queue: string,
  keptBatch: number,
): AsyncGenerator<(Followed & Lost)[]> {
  for (let after: number | undefined = keptBatch; after !== undefined; ) {
    const messages: (Followed & Lost)[] = await nextUnsettled(tx, queue, after, REPAIR_CHUNK);
    yield messages;
    after = messages.at(-1)?.batch;
  }
}

function unlessRedisFailed(error: unknown): undefined {
  if (!isOutdeckError(error, 'REDIS_UNAVAILABLE', 'REDIS_MOVED', 'QUEUE_REFUSED')) throw error;
}

export async function canAskRedis(outbox: Outbox): Promise<boolean> {
  return (await requireOwnRedis(outbox).catch(unlessRedisFailed)) !== undefined;
}

/** Marks what an earlier owner added and never marked. */
async function markUnmarked(tx: Transaction, queue: string, receipt: Receipt): Promise<void> {
  const rollup = new Rollup(queue);
  for (const { batch, jobIds } of receipt.unmarked) {
    const jobs = jobIds.flatMap((jobId) => parseJobId(jobId) ?? []);
    const sent = { queue, number: batch, sentMs: Date.now(), messages: await takeByJob(tx, queue, jobs) };
    await markSent(tx, [sent]);
    rollup.add(sent);
  }
  await recordRollups(tx, [rollup]);
}

/** Makes Postgres agree with the queue's receipt. Redis is asked before anything is changed in Postgres. */
async function reconcile(outbox: Outbox, tx: Transaction, lane: Lane): Promise<true> {
  const { queue, server, currentServer } = lane;
  if (server !== currentServer) await copyReceipt(outbox.redis, lane, currentServer);
  const receipt = await openReceipt(outbox.redis, { ...lane, server: currentServer });
  if (receipt.lastBatch > lane.lastBatch) await markUnmarked(tx, queue, receipt);
  if (receipt.lastBatch < lane.lastBatch)
    await repairLoss(outbox, tx, queue, unsettledAfter(tx, queue, receipt.lastBatch));
  if (receipt.lastBatch !== lane.lastBatch || server !== currentServer)
    await recordReceipt(tx, lane, receipt.lastBatch);
  return true;
}

/** For the relay, which has checked that Redis is the outbox's own. It throws where Redis cannot be asked. */
export function reconcileLanes(outbox: Outbox, queues: readonly string[]): Promise<void> {
  return outbox.db.transaction(async (tx) => {
    for (const lane of await lockLanes(tx, queues)) {
      if (lane.marker === outbox.redis.verifiedMarker) await reconcile(outbox, tx, lane);
    }
  });
}

export interface HeldLanes {
  tx: Transaction;
  /** False where Redis could not be asked: a ready message may then have its job already. */
  redisAsked: boolean;
}

/**
 * Runs `work` in a transaction that holds these queues' lanes, once what a crashed worker had already added is
 * marked. Every change to an undelivered message goes through here. The relay waits meanwhile, so keep it short.
 */
export async function withLanes<Result>(
  outbox: Outbox,
  queues: readonly string[],
  work: (lanes: HeldLanes) => Promise<Result>,
): Promise<Result> {
  const marker = queues.length > 0 ? await requireOwnRedis(outbox).catch(unlessRedisFailed) : undefined;
  return outbox.db.transaction(async (tx) => {
    let redisAsked = true;
    for (const lane of await lockLanes(tx, queues)) {
      // The prefix may have changed while this waited for the lane.
      outbox.redis.queuePrefixes.set(lane.queue, lane.prefix ?? outbox.redis.prefix);
      // No job was ever added under a name that BullMQ refuses.
      if (queueNameProblem(lane.queue)) continue;
      if (lane.marker !== marker || !(await reconcile(outbox, tx, lane).catch(unlessRedisFailed))) redisAsked = false;
    }
    return work({ tx, redisAsked });
  });
}
