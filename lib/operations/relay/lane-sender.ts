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
  type Setback,
  type TakenLane,
} from '@/lib/store/relay/claims';
import { NOTHING_UNDECIDED, promoteDue } from '@/lib/store/relay/due';
import { claimQueued, INTAKE_ROWS, KEY_LINE, queueByTenant } from '@/lib/store/relay/lines';
import { type LaneProgress, Rollup } from '@/lib/store/relay/turns';
import type { Watermark } from '@/lib/store/watermark';
import { crowd, keyWindow, maxSuccessors, type Refill } from './refill';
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
  /** Keys that may have a failed or lost job at the front of their line in Redis. */
  readonly stoppedKeys = new Set<string>();
  private hasQueued: boolean;
  private floor: Floor;
  private lastBatch: number;
  private undecided = NOTHING_UNDECIDED;
  private watermark?: Watermark;
  private readonly takenAt = performance.now();

  /** `owner` is the token with which the lane's receipt was opened. */
  constructor(
    private readonly turn: TurnContext,
    readonly lane: TakenLane,
    public owner: string,
    private readonly refill: () => Refill,
  ) {
    this.rollup = new Rollup(lane.queue, lane.resumedMs);
    this.hasQueued = lane.hasQueued;
    this.floor = lane.floor;
    this.lastBatch = lane.lastBatch;
  }

  /** False for a turn that only looked, which then has nothing to commit. */
  get hasChanged(): boolean {
    const { lane } = this;
    const hasWork =
      this.claimed > 0 || this.floor !== lane.floor || this.hasQueued !== lane.hasQueued || this.stoppedKeys.size > 0;
    return hasWork || !lane.hasClaimed || lane.isFailing || lane.throttledForMs > 0;
  }

  get progress(): LaneProgress {
    const { lane, owner, lastBatch, claimed, rollup, hasQueued } = this;
    return { ...this.floor, queue: lane.queue, owner, lastBatch, claimed, sent: rollup.sent, hasQueued };
  }

  /** Sends what is due, within the limits and the turn's time. Says whether more is due. */
  async send({ maxMessages, upTo }: SendLimits, hasDueHolds: boolean, first?: Claimed[]): Promise<boolean> {
    const sentBefore = this.rollup.sent;
    const left = (): number => maxMessages - (this.rollup.sent - sentBefore);
    // Under back-pressure, a steady flow of new messages would leave no room for those that wait in lines.
    if (this.hasQueued && this.lane.maxDepth !== null) await this.sendQueued(left());
    if (left() <= 0) return true;

    const claimedBefore = this.claimed;
    const highest = this.lane.upTo !== null && Number(this.lane.upTo) < Number(upTo) ? this.lane.upTo : upTo;
    const hasMore = await this.takeDue(this.claimed + left(), highest, hasDueHolds, first);
    const hasNewcomers = this.lane.fair && this.claimed > claimedBefore;
    if (!this.hasQueued || !(hasNewcomers || performance.now() >= this.refill().nextAt)) return hasMore;
    return (await this.sendQueued(left())) || hasMore;
  }

  /** Empties `ready`, into which it first promotes the scheduled and retrying messages that are due. */
  private async takeDue(stopAt: number, upTo: string, hasDueHolds: boolean, first?: Claimed[]): Promise<boolean> {
    const { tx } = this.turn;
    if (first) {
      const hasMore = await this.sendReady(stopAt, upTo, first);
      if (hasMore || !hasDueHolds) return hasMore;
    }
    for (let mayPromote = hasDueHolds; ; ) {
      if (mayPromote) {
        ({ hasMore: mayPromote, undecided: this.undecided } = await promoteDue(tx, this.lane.queue));
        // The promoted messages may lie below what was claimed.
        this.floor = await readFloor(tx, this.lane.queue);
        // Until the turn commits, each claim must step over the rows that the promotion has deleted.
        if (this.mayLeavePromoted(mayPromote)) return true;
      }
      if (await (this.lane.fair ? this.queueByTenant() : this.sendReady(stopAt, upTo))) return true;
      if (!mayPromote) return false;
      if (this.turn.isOver() && !this.mayLeavePromoted(mayPromote)) return true;
    }
  }

  /** In a backlog of due messages, each turn sends what the one before it promoted. */
  private mayLeavePromoted(hasMoreDue: boolean): boolean {
    return hasMoreDue && this.claimed >= BATCH_ROWS && this.undecided.ids.length === 0;
  }

  /** On a fair queue every message goes through its tenant's line. One chunk at a time, so that refills go on. */
  private async queueByTenant(): Promise<boolean> {
    const { queue, upTo } = this.lane;
    const { count: moved, dueMs, atMs } = await queueByTenant(this.turn.tx, queue, this.floor, upTo ?? 'Infinity');
    if (dueMs !== null) this.rollup.addLag(dueMs, atMs);
    this.claimed += moved;
    this.hasQueued ||= moved > 0;
    return moved === INTAKE_ROWS;
  }

  /** One round of sending from the lines. Says whether another is worth doing at once. */
  private async sendQueued(maxMessages: number): Promise<boolean> {
    const { tx, redis, refusals } = this.turn;
    const refill = this.refill();
    const { shares, hasQueued, stoppedKeys } = await refill.plan(
      tx,
      redis,
      this.lane,
      maxMessages,
      this.undecided.keys,
    );
    this.hasQueued = hasQueued;
    for (const key of stoppedKeys) this.stoppedKeys.add(key);
    const claimed =
      shares.length > 0 ? await claimQueued(tx, this.lane.queue, this.floor, shares, this.undecided.ids) : [];
    this.claimed += claimed.length;
    const { adding } = await this.add(claimed, batchSorter(this.lane, refusals, this.undecided.keys));
    if (adding) await this.confirm(await adding, { wasInLine: true });
    refill.took(claimed.length);
    return claimed.length >= BATCH_ROWS / 2;
  }

  /** In a backlog, Redis adds one batch while Postgres marks the one before and claims the next. */
  private async sendReady(stopAt: number, upTo: string, first?: Claimed[]): Promise<boolean> {
    // The sorter remembers the keys that it held back. A promotion may free them, so it lasts only for this call.
    const sort = batchSorter(this.lane, this.turn.refusals, this.undecided.keys);
    let hasMore = true;
    const counted = (claimed: Claimed[], maxRows: number): Claimed[] => {
      this.claimed += claimed.length;
      hasMore = claimed.length === maxRows || claimed.at(-1)?.fills_batch === true;
      return claimed;
    };
    const claimNext = async (isBacklog: boolean): Promise<Claimed[]> => {
      const maxRows = Math.min(BATCH_ROWS, stopAt - this.claimed);
      if (!hasMore || maxRows <= 0 || (isBacklog && this.turn.isOver())) return [];
      const mayWait = this.lane.mayWait || this.hasQueued;
      const claimed = await claim(this.turn.tx, this.lane.queue, this.floor, {
        upTo,
        maxRows,
        mayWait,
        passOver: this.undecided.ids,
      });
      this.raiseFloor(claimed.at(-1)?.position);
      return counted(claimed, maxRows);
    };

    let claimed = first ? counted(first, BATCH_ROWS) : await claimNext(false);
    if (hasMore) this.watermark ??= await this.turn.readWatermark();
    // Where messages may be put in lines, the next claim must see that.
    while ((this.lane.ordered || this.lane.mayWait || this.undecided.keys.size > 0) && claimed.length > 0) {
      const { adding } = await this.add(claimed, sort);
      if (adding) await this.confirm(await adding);
      claimed = await claimNext(true);
    }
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
    const { redis, refusals } = this.turn;
    for (const { size, job_id: jobId, payload } of claimed) {
      if (payload === null || redis.surelyAccepts(size) || (await redis.accepts(size))) continue;
      const advice = 'Raise its proto-max-bulk-len and client-query-buffer-limit, then retry.';
      refusals.set(jobId, `Redis does not take a payload of ${size} bytes. ${advice}`);
    }
    const sorted = sort(claimed);
    const adding = sorted.jobs.length > 0 ? this.addBatch(sorted) : undefined;
    // It is awaited a round later, or never if something else fails first.
    adding?.catch(() => {});
    await this.holdBack(sorted.setbacks);
    this.recordedRefusals.push(
      ...sorted.setbacks.map(({ message }) => message.job_id).filter((id) => refusals.has(id)),
    );
    return { adding };
  }

  private async holdBack(setbacks: Setback[]): Promise<void> {
    this.hasQueued ||= setbacks.some(({ line }) => line);
    if (setbacks.length > 0) await holdBack(this.turn.tx, this.lane.queue, setbacks);
  }

  private async addBatch({ messages, jobs }: SortedBatch): Promise<SentBatch> {
    const { lane, owner, lastBatch: follows } = this;
    const number = Math.max(follows, lane.batchCounter) + 1;
    this.lastBatch = number;
    const batch = {
      owner,
      marked: lane.lastBatch,
      follows,
      number,
      jobs,
      keyWindow: lane.ordered ? keyWindow(lane) : undefined,
      maxSuccessors: maxSuccessors(lane),
      crowd: crowd(lane),
    };
    const added = await addJobs(this.turn.redis, lane, batch);
    if (added.outcome === 'refused') this.turn.refusals.set(jobs[added.index]?.id ?? '', added.error);
    if (added.outcome !== 'added') throw new Interrupted(added.outcome);
    const sent = { queue: lane.queue, number, messages, sentMs: lane.nowMs + performance.now() - this.takenAt };
    if (added.turnedAway.length === 0) return sent;

    const turnedAway = new Set(added.turnedAway);
    const waiting = messages.filter((_, index) => turnedAway.has(index));
    await this.holdBack(waiting.map((message) => ({ message, line: KEY_LINE + message.key })));
    return { ...sent, messages: messages.filter((_, index) => !turnedAway.has(index)) };
  }

  /** Small batches are marked together when the turn ends, because a statement costs more than its few rows. */
  private async confirm(batch: SentBatch, { wasInLine = false } = {}): Promise<void> {
    const { tx, unmarked } = this.turn;
    this.rollup.add(batch, wasInLine);
    // A turn would otherwise keep every payload that it has sent until it ends.
    unmarked.push({ ...batch, messages: batch.messages.map(({ id, position, due_ms }) => ({ id, position, due_ms })) });
    if (batch.messages.length >= BATCH_ROWS / 2) await markSent(tx, unmarked.splice(0));
  }
}
