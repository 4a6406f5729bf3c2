import { isOutdeckError } from '@/lib/domain/errors';
import { queueNameProblem } from '@/lib/domain/jobs';
import { openReceipt } from '@/lib/queue/relay/receipts';
import type { Transaction } from '@/lib/store/database';
import { PROMOTION_ROWS, positionBeforeDue, promoteDue } from '@/lib/store/relay/due';
import { beginTurn, type Lane } from '@/lib/store/relay/lanes';
import { clearQueueFailure, recordQueueFailure, throttleFor } from '@/lib/store/relay/queue-state';
import type { Outbox } from '../outbox';
import { isVerified, requireOwnRedis } from './binding';
import { withLanes } from './lanes';
import { type Sending, sendBatches, type TurnLimits } from './send-batches';
import type { Refusal } from './sort-batch';

const THROTTLE_LEASE_MS = 10_000;
/** Enough to bind, reconcile, promote and meet a refusal, one after the other. */
const MAX_TRIES = 6;

export interface Turn {
  sent: number;
  /** `busy`: someone else has the lane. `stopped`: it is paused or back-pressured. */
  ended: 'drained' | 'more' | 'busy' | 'stopped';
}

type Attempt = Sending | { outcome: 'busy' | 'paused' | 'unverified' | 'has-due' | 'too-deep' };

interface Progress {
  lane?: Lane | undefined;
  refusal?: Refusal | undefined;
  hasPromoted: boolean;
}

async function attempt(outbox: Outbox, tx: Transaction, progress: Progress, limits: TurnLimits): Promise<Attempt> {
  const { lane, refusal } = progress;
  if (!lane) return { outcome: 'busy' };
  if (lane.isPaused) return { outcome: 'paused' };
  if (lane.hasDue && !progress.hasPromoted) return { outcome: 'has-due' };
  if (queueNameProblem(lane.queue)) return sendBatches(outbox, tx, { lane, owner: '', refusal }, limits);
  if (!isVerified(outbox, lane.marker)) return { outcome: 'unverified' };

  // The claim follows, and fails if this transaction has lost the lane. So only a true holder sends as the owner.
  const { owner, lastBatch, depth } = await openReceipt(outbox.redis, lane, { measureDepth: lane.maxDepth !== null });
  if (lastBatch !== lane.lastBatch) return { outcome: 'interrupted', refusal };
  const maxMessages = Math.min(limits.maxMessages, (lane.maxDepth ?? Number.POSITIVE_INFINITY) - depth);
  if (maxMessages <= 0) return { outcome: 'too-deep' };

  // More may have fallen due since the promotion. What was emitted after that is left for the next turn.
  const beforeDue = lane.hasDue ? await positionBeforeDue(tx, lane.queue) : undefined;
  const isCut = beforeDue !== undefined && Number(beforeDue) < Number(limits.upTo);
  const upTo = isCut ? beforeDue : limits.upTo;
  const sending = await sendBatches(outbox, tx, { lane, owner, refusal }, { ...limits, maxMessages, upTo });
  return isCut && sending.outcome === 'committed' ? { ...sending, hasMore: true } : sending;
}

/** Makes a lane's scheduled and retrying messages ready, all that are due, so that none is overtaken. */
export async function promoteAllDue(outbox: Outbox, queue: string): Promise<void> {
  while ((await withLanes(outbox, [queue], ({ tx }) => promoteDue(tx, queue))) === PROMOTION_ROWS);
}

async function takeTurn(outbox: Outbox, queue: string, limits: TurnLimits): Promise<Turn> {
  const { db } = outbox;
  const progress: Progress = { hasPromoted: false };
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const result = await db.session(async (tx) => {
      progress.lane = await beginTurn(tx, queue);
      const attempted = await attempt(outbox, tx, progress, limits);
      if (attempted.outcome !== 'committed') await tx.script('ROLLBACK');
      return attempted;
    });
    const throttledForMs = progress.lane?.throttledForMs ?? 0;

    switch (result.outcome) {
      case 'committed':
        if (progress.lane?.isFailing) await clearQueueFailure(db, queue);
        if (throttledForMs > 0) await throttleFor(db, queue, 0);
        return { sent: result.sent, ended: result.hasMore ? 'more' : 'drained' };
      case 'busy':
        return { sent: 0, ended: 'busy' };
      case 'too-deep':
        if (throttledForMs < THROTTLE_LEASE_MS / 2) await throttleFor(db, queue, THROTTLE_LEASE_MS);
        return { sent: 0, ended: 'stopped' };
      case 'paused':
        return { sent: 0, ended: 'stopped' };
      case 'unverified':
        await requireOwnRedis(outbox, { bind: true });
        break;
      case 'has-due':
        await promoteAllDue(outbox, queue);
        progress.hasPromoted = true;
        break;
      case 'interrupted':
        progress.refusal = result.refusal;
        await withLanes(outbox, [queue], async () => {});
    }
  }
  return { sent: 0, ended: 'busy' };
}

/** Relays one queue for a moment. A throw is an outage, which spends no message's attempts. */
export async function relayTurn(outbox: Outbox, queue: string, limits: TurnLimits): Promise<Turn> {
  try {
    return await takeTurn(outbox, queue, limits);
  } catch (error) {
    if (isOutdeckError(error, 'QUEUE_REFUSED')) await recordQueueFailure(outbox.db, queue, error.message);
    throw error;
  }
}
