import { isOutdeckError } from '@/lib/domain/errors';
import { LOST_TOO_OFTEN } from '@/lib/domain/failures';
import { parseJobId, queueNameProblem } from '@/lib/domain/jobs';
import { openReceipt, type Receipt } from '@/lib/queue/relay/receipts';
import type { Transaction } from '@/lib/store/database';
import { markSent, takeByJob } from '@/lib/store/relay/claims';
import { type LaneLedger, lockLanes, setLastBatch } from '@/lib/store/relay/lanes';
import { countRecentLosses, failLost, recordIncident, resendLost } from '@/lib/store/relay/losses';
import { Rollup, recordRollup } from '@/lib/store/relay/turns';
import type { Outbox } from '../outbox';
import { requireOwnRedis } from './binding';

/** A Redis that keeps losing data, perhaps because the resent jobs overwhelm it, must not be refilled for ever. */
const MAX_REPAIRS = 2;
const REPAIR_WINDOW_MS = 10 * 60_000;

/** Brings back the unsettled messages of the batches after `keptBatch`, which Redis confirmed and no longer knows. */
export async function repairLoss({ log }: Outbox, tx: Transaction, queue: string, keptBatch: number): Promise<void> {
  const resent = (await countRecentLosses(tx, queue, REPAIR_WINDOW_MS)) < MAX_REPAIRS;
  const messages = resent
    ? await resendLost(tx, queue, keptBatch)
    : await failLost(tx, queue, keptBatch, LOST_TOO_OFTEN);
  if (messages === 0) return;
  await recordIncident(tx, queue, messages, resent);
  log.warn({ queue, messages, resent }, 'Redis lost jobs that it had confirmed');
}

export interface HeldLanes {
  tx: Transaction;
  /** False where Redis could not be asked: a ready message may then have its job already. */
  redisAsked: boolean;
}

function unlessRedisFailed(error: unknown): undefined {
  if (!isOutdeckError(error, 'REDIS_UNAVAILABLE', 'REDIS_MOVED', 'QUEUE_REFUSED')) throw error;
}

export async function canAskRedis(outbox: Outbox): Promise<boolean> {
  return (await requireOwnRedis(outbox).catch(unlessRedisFailed)) !== undefined;
}

/** Marks what an earlier owner added and never marked. */
async function markUnmarked(tx: Transaction, queue: string, receipt: Receipt): Promise<void> {
  const rollup = new Rollup();
  for (const { batch, jobIds } of receipt.unmarked) {
    const messages = await takeByJob(
      tx,
      queue,
      jobIds.flatMap((jobId) => parseJobId(jobId) ?? []),
    );
    await markSent(tx, queue, batch, messages);
    rollup.add(messages, Date.now());
  }
  await recordRollup(tx, queue, rollup);
}

/** Makes Postgres agree with the queue's receipt, and says whether Redis could be asked. */
async function reconcile(outbox: Outbox, tx: Transaction, lane: LaneLedger): Promise<boolean> {
  const receipt = await openReceipt(outbox.redis, lane).catch(unlessRedisFailed);
  if (!receipt) return false;
  if (receipt.lastBatch === lane.lastBatch) return true;
  if (receipt.lastBatch > lane.lastBatch) await markUnmarked(tx, lane.queue, receipt);
  else await repairLoss(outbox, tx, lane.queue, receipt.lastBatch);
  await setLastBatch(tx, lane.queue, receipt.lastBatch);
  return true;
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
  const marker = await requireOwnRedis(outbox).catch(unlessRedisFailed);
  return outbox.db.transaction(async (tx) => {
    let redisAsked = true;
    for (const lane of await lockLanes(tx, queues)) {
      // No job was ever added under a name that BullMQ refuses.
      if (queueNameProblem(lane.queue)) continue;
      if (lane.marker !== marker || !(await reconcile(outbox, tx, lane))) redisAsked = false;
    }
    return work({ tx, redisAsked });
  });
}
