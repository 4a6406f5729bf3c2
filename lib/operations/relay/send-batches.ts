import { type Added, addJobs } from '@/lib/queue/relay/add-jobs';
import type { Transaction } from '@/lib/store/database';
import { type Claimed, claim, holdBack, markSent, type Setback } from '@/lib/store/relay/claims';
import type { Lane } from '@/lib/store/relay/lanes';
import { commitTurn, Rollup } from '@/lib/store/relay/turns';
import type { Outbox } from '../outbox';
import { batchSorter, type Refusal } from './sort-batch';

const BATCH_ROWS = 1_000;
const BATCH_BYTES = 1 << 20;
/** How long a turn goes on claiming. Other queues, and operators who need the lane, wait about this long. */
const TURN_MS = 250;

export interface TurnLimits {
  maxMessages: number;
  /** The highest position to claim. */
  upTo: string;
  /** No open transaction can still commit a position at or below this. */
  horizon: string;
}

export type Sending =
  { outcome: 'committed'; sent: number; hasMore: boolean } | { outcome: 'interrupted'; refusal?: Refusal };

interface InFlight {
  number: number;
  messages: Claimed[];
  added: Promise<Added>;
}

/**
 * The fast path: claims, adds and marks batch after batch in one transaction, and commits when Redis has confirmed
 * them all. Redis works on one batch while Postgres marks the one before and claims the next.
 * Unless it commits, the caller rolls back, and the receipt tells the lane's next owner what was added.
 */
export async function sendBatches(
  { redis }: Outbox,
  tx: Transaction,
  { lane, owner, refusal }: { lane: Lane; owner: string; refusal: Refusal | undefined },
  { maxMessages, upTo, horizon }: TurnLimits,
): Promise<Sending> {
  const startedAt = performance.now();
  const sort = batchSorter(lane, refusal);
  const rollup = new Rollup();
  let { lastBatch, floor: reached } = lane;
  let claimedCount = 0;
  let hasMore = true;

  async function claimNext(): Promise<Claimed[]> {
    const maxRows = Math.min(BATCH_ROWS, maxMessages - claimedCount);
    if (!hasMore || maxRows <= 0 || (claimedCount > 0 && performance.now() - startedAt > TURN_MS)) return [];
    const bounds = { after: reached, upTo, maxRows, maxBytes: BATCH_BYTES, checkKeys: lane.hasBlockers };
    const claimed = await claim(tx, lane.queue, bounds);
    claimedCount += claimed.length;
    reached = claimed.at(-1)?.position ?? reached;
    hasMore = claimed.length === maxRows || claimed.reduce((bytes, { size }) => bytes + size, 0) >= BATCH_BYTES;
    return claimed;
  }

  async function send(claimed: Claimed[]): Promise<{ sending?: InFlight; setbacks: Setback[] }> {
    const { messages, jobs, setbacks } = sort(claimed);
    if (jobs.length === 0) return { setbacks };
    const follows = lastBatch;
    lastBatch = Math.max(lastBatch, lane.batchCounter) + 1;
    const added = addJobs(redis, lane, { owner, follows, number: lastBatch, jobs });
    // It is awaited a round later, or never if something else fails first.
    added.catch(() => {});
    return { sending: { number: lastBatch, messages, added }, setbacks };
  }

  let claimed = await claimNext();
  let inFlight: InFlight | undefined;
  while (claimed.length > 0 || inFlight) {
    const [next, { sending, setbacks }] = await Promise.all([claimNext(), send(claimed)]);
    if (setbacks.length > 0) await holdBack(tx, lane.queue, setbacks);
    if (inFlight) {
      const added = await inFlight.added;
      if (added.outcome === 'stale') return { outcome: 'interrupted' };
      if (added.outcome === 'refused') {
        return {
          outcome: 'interrupted',
          refusal: { jobId: inFlight.messages[added.index]?.job_id ?? '', error: added.error },
        };
      }
      rollup.add(inFlight.messages, lane.nowMs + performance.now() - startedAt);
      await markSent(tx, lane.queue, inFlight.number, inFlight.messages);
    }
    [claimed, inFlight] = [next, sending];
  }

  if (claimedCount > 0) await commitTurn(tx, lane, { lastBatch, reached, horizon, rollup });
  else await tx.script('ROLLBACK');
  return { outcome: 'committed', sent: rollup.sent, hasMore };
}
