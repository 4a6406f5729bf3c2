import { addJobs } from '@/lib/queue/relay/add-jobs';
import type { QueueServer } from '@/lib/queue/server';
import type { Transaction } from '@/lib/store/database';
import {
  BATCH_ROWS,
  type Claimed,
  claim,
  type Floor,
  holdBack,
  markSent,
  readFloor,
  type SentBatch,
  type TakenLane,
} from '@/lib/store/relay/claims';
import { PROMOTION_ROWS, promoteDue } from '@/lib/store/relay/due';
import { type LaneProgress, Rollup } from '@/lib/store/relay/turns';
import type { Watermark } from '@/lib/store/watermark';
import { type BatchSorter, batchSorter, type SortedBatch } from './sort-batch';

/** Redis did not take a whole batch. The turn must roll back, and the receipt tells the next one what was added. */
export class Interrupted extends Error {
  constructor(readonly outcome: 'stale' | 'refused' | 'wait-list-lost') {
    super(`A turn was interrupted: ${outcome}`);
  }
}

/** What the lanes of one turn share. */
export interface TurnContext {
  tx: Transaction;
  redis: QueueServer;
  /** Batches that Redis has confirmed, and that the turn has yet to mark. */
  unmarked: SentBatch[];
  /** Redis's reason for each job that it refused, by job id, until a turn has recorded it. */
  refusals: Map<string, string>;
  isOver(): boolean;
  readWatermark(): Promise<Watermark>;
}

export interface SendLimits {
  maxMessages: number;
  /** The highest position to claim. */
  upTo: string;
}

/** Sends one lane's messages, for as long as a turn holds the lane. */
export class LaneSender {
  readonly rollup: Rollup;
  claimed = 0;
  /** The refusals that this sender has turned into failed attempts. */
  readonly recordedRefusals: string[] = [];
  private floor: Floor;
  private lastBatch: number;
  private watermark?: Watermark;
  private readonly takenAt = performance.now();

  /** `owner` is the token with which the lane's receipt was opened. */
  constructor(
    private readonly turn: TurnContext,
    readonly lane: TakenLane,
    public owner: string,
  ) {
    this.rollup = new Rollup(lane.queue, lane.resumedMs);
    this.floor = lane.floor;
    this.lastBatch = lane.lastBatch;
  }

  get progress(): LaneProgress {
    const { lane, owner, lastBatch, claimed, rollup } = this;
    return { ...this.floor, queue: lane.queue, owner, lastBatch, claimed, sent: rollup.sent };
  }

  /** Sends what is due, within the limits and the turn's time. Says whether more is due. */
  async send({ maxMessages, upTo }: SendLimits, hasDueHolds: boolean, first?: Claimed[]): Promise<boolean> {
    const { tx } = this.turn;
    const stopAt = this.claimed + maxMessages;
    if (first) {
      const hasMore = await this.sendReady(stopAt, upTo, first);
      if (hasMore || !hasDueHolds) return hasMore;
    }
    for (let mayPromote = hasDueHolds; ; ) {
      if (mayPromote) {
        mayPromote = (await promoteDue(tx, this.lane.queue)) === PROMOTION_ROWS;
        // The promoted messages may lie below what was claimed.
        this.floor = await readFloor(tx, this.lane.queue);
      }
      if (await this.sendReady(stopAt, upTo)) return true;
      if (!mayPromote || this.turn.isOver()) return mayPromote;
    }
  }

  /** In a backlog, Redis adds one batch while Postgres marks the one before and claims the next. */
  private async sendReady(stopAt: number, upTo: string, first?: Claimed[]): Promise<boolean> {
    // The sorter remembers the keys that it held back. A promotion may free them, so it lasts only for this call.
    const sort = batchSorter(this.lane.queue, this.turn.refusals);
    let hasMore = true;
    const counted = (claimed: Claimed[], maxRows: number): Claimed[] => {
      this.claimed += claimed.length;
      hasMore = claimed.length === maxRows || claimed.at(-1)?.fills_batch === true;
      return claimed;
    };
    const claimNext = async (isBacklog: boolean): Promise<Claimed[]> => {
      const maxRows = Math.min(BATCH_ROWS, stopAt - this.claimed);
      if (!hasMore || maxRows <= 0 || (isBacklog && this.turn.isOver())) return [];
      if (isBacklog) this.watermark ??= await this.turn.readWatermark();
      const claimed = await claim(this.turn.tx, this.lane.queue, this.floor, upTo, maxRows);
      this.raiseFloor(claimed.at(-1)?.position);
      return counted(claimed, maxRows);
    };

    let claimed = first ? counted(first, BATCH_ROWS) : await claimNext(false);
    let inFlight: Promise<SentBatch> | undefined;
    while (claimed.length > 0 || inFlight) {
      const [next, { adding }] = await Promise.all([claimNext(true), this.add(claimed, sort)]);
      if (inFlight) await this.confirm(await inFlight);
      [claimed, inFlight] = [next, adding];
    }
    return hasMore;
  }

  /** A claim that began after the watermark was read has left nothing below both the watermark and its last message. */
  private raiseFloor(reached: string | undefined): void {
    if (!this.watermark || !reached) return;
    const atMost = (id: bigint): string => (BigInt(reached.split('.')[0] ?? 0) < id ? reached : String(id));
    const { settled, provisional, longWriters } = this.watermark;
    const isHigher = Number(atMost(settled)) >= Number(this.floor.settled);
    this.floor = {
      settled: isHigher ? atMost(settled) : this.floor.settled,
      provisional: atMost(provisional),
      longWriters,
    };
  }

  /** Holds back what cannot be sent and starts to add the rest. It does not wait for Redis's answer. */
  private async add(claimed: Claimed[], sort: BatchSorter): Promise<{ adding: Promise<SentBatch> | undefined }> {
    const { tx, redis, refusals } = this.turn;
    for (const { size, job_id: jobId, payload } of claimed) {
      if (payload === null || redis.surelyAccepts(size) || (await redis.accepts(size))) continue;
      const advice = 'Raise its proto-max-bulk-len and client-query-buffer-limit, then retry.';
      refusals.set(jobId, `Redis does not take a payload of ${size} bytes. ${advice}`);
    }
    const sorted = sort(claimed);
    const adding = sorted.jobs.length > 0 ? this.addBatch(sorted) : undefined;
    // It is awaited a round later, or never if something else fails first.
    adding?.catch(() => {});
    if (sorted.setbacks.length > 0) await holdBack(tx, this.lane.queue, sorted.setbacks);
    this.recordedRefusals.push(
      ...sorted.setbacks.map(({ message }) => message.job_id).filter((id) => refusals.has(id)),
    );
    return { adding };
  }

  private async addBatch({ messages, jobs }: SortedBatch): Promise<SentBatch> {
    const { lane, owner, lastBatch: follows } = this;
    const number = Math.max(follows, lane.batchCounter) + 1;
    this.lastBatch = number;
    const added = await addJobs(this.turn.redis, lane, { owner, marked: lane.lastBatch, follows, number, jobs });
    if (added.outcome === 'refused') this.turn.refusals.set(jobs[added.index]?.id ?? '', added.error);
    if (added.outcome !== 'added') throw new Interrupted(added.outcome);
    return { queue: lane.queue, number, messages, sentMs: lane.nowMs + performance.now() - this.takenAt };
  }

  /** Small batches are marked together when the turn ends, because a statement costs more than its few rows. */
  private async confirm(batch: SentBatch): Promise<void> {
    const { tx, unmarked } = this.turn;
    this.rollup.add(batch);
    unmarked.push(batch);
    if (batch.messages.length >= BATCH_ROWS / 2) await markSent(tx, unmarked.splice(0));
  }
}
