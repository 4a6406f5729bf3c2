import { isOutdeckError } from '@/lib/domain/errors';
import { queueNameProblem } from '@/lib/domain/jobs';
import { forgetNewestJob, openReceipt } from '@/lib/queue/relay/receipts';
import type { Transaction } from '@/lib/store/database';
import { nextUnsettled } from '@/lib/store/outcomes/followed';
import { type Claimed, markSent, takeLane } from '@/lib/store/relay/claims';
import {
  clearQueueFailure,
  type DueQueue,
  findDueQueues,
  recordQueueFailure,
  throttleFor,
} from '@/lib/store/relay/lanes';
import { readyWatermark, recordRollups, saveLanes, silenceProducers } from '@/lib/store/relay/turns';
import type { Outbox } from '../outbox';
import { requireCurrentSchema } from '../schema';
import { isVerified, requireOwnRedis } from './binding';
import { Interrupted, LaneSender, type SendLimits, type TurnContext } from './lane-sender';
import { reconcileLanes } from './lanes';
import { repairLines } from './ordering';
import { Refill } from './refill';

// A turn is one Postgres transaction. It takes the lanes of queues that have work, claims their messages and adds
// their jobs, as often as it is asked to, and commits all the marks at its end. If it does not commit, the receipts in
// Redis tell each lane's next holder which jobs were added.

/** How long a turn goes on claiming a backlog. Other queues, and operators who need the lane, wait about this long. */
const TURN_MS = 250;
const THROTTLE_LEASE_MS = 10_000;
/** Reading the watermark costs about as much as claims spend on this many dead rows, or in this much time. */
const WATERMARK_AFTER = { claimed: 200, ms: 500 };
const NO_LIMITS: SendLimits = { maxMessages: Number.POSITIVE_INFINITY, upTo: 'Infinity' };

/**
 * How sending to a queue ended. `busy`: someone else has the lane. `stopped`: it is paused or back-pressured.
 * `again`: something had to be put right first, and the next turn can send. `damaged`: a sweep must look at it first.
 */
export type Ended = 'drained' | 'more' | 'busy' | 'stopped' | 'again' | 'damaged';

/** What one process keeps from turn to turn. */
export class RelayMemory {
  readonly watermarks = readyWatermark();
  watermarkReadAt = Number.NEGATIVE_INFINITY;
  /** By queue, the token with which this process last opened the receipt. */
  readonly owners = new Map<string, string>();
  readonly refusals = new Map<string, string>();
  /** For the queues that have had messages in lines. */
  readonly refills = new Map<string, Refill>();

  refillOf(queue: string): Refill {
    const refill = this.refills.get(queue) ?? new Refill();
    this.refills.set(queue, refill);
    return refill;
  }
}

export class Turn {
  /** How sending last ended, for each queue that this turn was asked to send to. */
  readonly ended = new Map<string, Ended>();
  /** The queue that is being sent to, or was when the turn failed. */
  current: string | undefined;
  private readonly senders = new Map<string, LaneSender>();
  private readonly afterCommit: (() => Promise<unknown>)[] = [];
  private context!: TurnContext;
  private beganAt: number | undefined;
  private hasSilenced = false;

  constructor(
    private readonly outbox: Outbox,
    private readonly memory: RelayMemory,
  ) {}

  /** How long it has held lanes. */
  get ageMs(): number {
    return this.beganAt === undefined ? 0 : performance.now() - this.beganAt;
  }

  get claimed(): number {
    return [...this.senders.values()].reduce((sum, sender) => sum + sender.claimed, 0);
  }

  /** The queues that it has sent messages to. */
  get servedQueues(): string[] {
    return [...this.senders].flatMap(([queue, { rollup }]) => (rollup.sent > 0 ? queue : []));
  }

  /** Runs `work`, commits, and gives the number sent. A throw is an outage, which spends no message's attempts. */
  async run(work: () => Promise<unknown>): Promise<number> {
    const { db, redis } = this.outbox;
    const { memory } = this;
    // A notification starts a turn without any loop's pass, which is where the schema is otherwise checked.
    await requireCurrentSchema(db);
    try {
      await db.session(async (tx) => {
        this.context = {
          tx,
          redis,
          unmarked: [],
          refusals: memory.refusals,
          isOver: () => this.ageMs > TURN_MS,
          readWatermark: () => memory.watermarks.read(tx),
        };
        await work();
        if (this.beganAt !== undefined) await this.commit(tx);
      });
    } catch (error) {
      for (const queue of this.ended.keys()) {
        memory.owners.delete(queue);
        this.ended.set(queue, 'again');
      }
      if (error instanceof Interrupted) {
        if (this.current && error.outcome === 'wait-list-lost') await this.leaveToSweep(this.current);
        return 0;
      }
      memory.watermarks.forget();
      if (this.current && isOutdeckError(error, 'QUEUE_REFUSED'))
        await recordQueueFailure(db, this.current, error.message);
      throw error;
    }
    for (const step of this.afterCommit) await step();
    return [...this.senders.values()].reduce((sum, sender) => sum + sender.rollup.sent, 0);
  }

  async send(queue: string, { limits = NO_LIMITS, hasDueHolds = false } = {}): Promise<Ended> {
    this.current = queue;
    this.ended.set(queue, 'again');
    const sender = this.senders.get(queue);
    const ended = sender ? await this.sendOn(sender, limits, hasDueHolds) : await this.takeAndSend(queue, limits);
    this.ended.set(queue, ended);
    this.current = undefined;
    return ended;
  }

  /** Unlike any other connection, the turn's own sees that the messages it has claimed are gone. */
  dueQueues(): Promise<DueQueue[]> {
    return findDueQueues(this.outbox.db, this.context.tx);
  }

  /** For a turn that polls anyway. Producers commit faster when they need not notify. */
  async silenceProducers(): Promise<void> {
    if (this.beganAt !== undefined) this.hasSilenced ||= await silenceProducers(this.context.tx);
  }

  private async takeAndSend(queue: string, limits: SendLimits): Promise<Ended> {
    const { outbox, memory, context } = this;
    const begin = this.beganAt === undefined;
    this.beganAt ??= performance.now();
    const knownOwner = limits === NO_LIMITS ? memory.owners.get(queue) : undefined;
    const taken = await takeLane(context.tx, queue, { owner: knownOwner, begin });
    if (!taken) return 'busy';
    const { lane, claimed } = taken;
    if (lane.isPaused) return 'stopped';

    // BullMQ refuses some names. Their messages fail without Redis being asked.
    const needsRedis = !queueNameProblem(queue);
    if (needsRedis && !isVerified(outbox, lane.marker)) {
      if (lane.hasClaimed) throw new Interrupted('stale');
      return this.again(() => requireOwnRedis(outbox, { bind: true }));
    }
    let owner = knownOwner ?? '';
    let depth = 0;
    if (needsRedis && !lane.hasClaimed) {
      // A claim follows, and fails if this transaction has lost the lane. So only a true holder sends as the owner.
      const receipt =
        lane.server === lane.currentServer &&
        (await openReceipt(outbox.redis, lane, { measureDepth: lane.maxDepth !== null }));
      if (!receipt || receipt.lastBatch !== lane.lastBatch) return this.again(() => reconcileLanes(outbox, [queue]));
      ({ owner, depth } = receipt);
    }
    const sender = new LaneSender(context, lane, owner, () => memory.refillOf(queue));
    this.senders.set(queue, sender);
    return this.sendWithin(sender, limits, depth, lane.hasDueHolds, lane.hasClaimed ? claimed : undefined);
  }

  private async sendOn(sender: LaneSender, limits: SendLimits, hasDueHolds: boolean): Promise<Ended> {
    if (sender.lane.maxDepth === null || !sender.owner) return this.sendWithin(sender, limits, 0, hasDueHolds);
    const lane = { ...sender.lane, lastBatch: sender.progress.lastBatch };
    const { owner, depth } = await openReceipt(this.outbox.redis, lane, { measureDepth: true });
    sender.owner = owner;
    return this.sendWithin(sender, limits, depth, hasDueHolds);
  }

  /** `depth` is how many jobs wait in Redis. */
  private async sendWithin(
    sender: LaneSender,
    limits: SendLimits,
    depth: number,
    hasDueHolds: boolean,
    first?: Claimed[],
  ): Promise<Ended> {
    const maxMessages = Math.min(limits.maxMessages, (sender.lane.maxDepth ?? Number.POSITIVE_INFINITY) - depth);
    if (maxMessages <= 0) return 'stopped';
    return (await sender.send({ ...limits, maxMessages }, hasDueHolds, first)) ? 'more' : 'drained';
  }

  /** The sweep sends lost jobs again. It passes over a queue with no unsettled message, where none can be lost. */
  private async leaveToSweep(queue: string): Promise<void> {
    const { db, redis } = this.outbox;
    const lane = this.senders.get(queue)?.lane;
    if (lane && (await nextUnsettled(db, queue, 0, 1)).length === 0) await forgetNewestJob(redis, lane);
    else this.ended.set(queue, 'damaged');
  }

  private again(step: () => Promise<unknown>): Ended {
    this.afterCommit.push(step);
    return 'again';
  }

  private async commit(tx: Transaction): Promise<void> {
    const { memory, claimed } = this;
    const senders = [...this.senders.values()];
    if (!senders.some((sender) => sender.hasChanged)) return void (await tx.script('ROLLBACK'));
    await markSent(tx, this.context.unmarked);
    await recordRollups(
      tx,
      senders.map(({ rollup }) => rollup),
    );
    const isStale = performance.now() - memory.watermarkReadAt > WATERMARK_AFTER.ms;
    const watermark =
      claimed >= WATERMARK_AFTER.claimed || (claimed > 0 && isStale) ? await memory.watermarks.read(tx) : undefined;
    if (watermark) memory.watermarkReadAt = performance.now();
    await saveLanes(
      tx,
      senders.map(({ progress }) => progress),
      watermark,
    );
    await tx.script('COMMIT');
    for (const sender of senders) this.remember(sender);
  }

  private remember({ lane, owner, recordedRefusals, stoppedKeys }: LaneSender): void {
    const { db } = this.outbox;
    const { queue, throttledForMs } = lane;
    this.memory.owners.set(queue, owner);
    for (const jobId of recordedRefusals) this.memory.refusals.delete(jobId);
    if (stoppedKeys.size > 0) this.afterCommit.push(() => repairLines(this.outbox, queue, [...stoppedKeys]));
    if (this.ended.get(queue) === 'stopped') {
      if (throttledForMs < THROTTLE_LEASE_MS / 2)
        this.afterCommit.push(() => throttleFor(db, queue, THROTTLE_LEASE_MS));
      return;
    }
    if (throttledForMs > 0) this.afterCommit.push(() => throttleFor(db, queue, 0));
    if (lane.isFailing) this.afterCommit.push(() => clearQueueFailure(db, queue));
  }
}

/** Enough to bind, reconcile, and meet a refusal, one after the other. */
const MAX_TRIES = 6;

/** Gives one queue a turn of its own. */
export async function relayTurn(
  outbox: Outbox,
  queue: string,
  limits: SendLimits,
  memory = new RelayMemory(),
): Promise<{ sent: number; ended: Ended }> {
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const turn = new Turn(outbox, memory);
    const sent = await turn.run(() => turn.send(queue, { limits }));
    const ended = turn.ended.get(queue) ?? 'again';
    if (ended !== 'again') return { sent, ended };
  }
  return { sent: 0, ended: 'busy' };
}
