import { setTimeout as sleep } from 'node:timers/promises';
import { backoffMs } from '@/lib/domain/backoff';
import { isOutdeckError } from '@/lib/domain/errors';
import { BATCH_ROWS } from '@/lib/store/relay/claims';
import { type DueQueue, findDueQueues } from '@/lib/store/relay/lanes';
import type { Outbox } from '../outbox';
import { RelayMemory, Turn } from './turn';
import { WantedQueues } from './wanted-queues';

// A turn costs far more than a message. So in steady traffic one turn serves all the queues: it stays open for a
// moment, sends each message as it is committed, and marks them together. A queue with a backlog, or one that fails,
// gets turns of its own beside it.

export const CONCURRENT_TURNS = 3;
/** How long a turn stays open for more messages. An action that needs one of its lanes waits at most this long. */
const LINGER_MS = 150;
/** Only one producer at a time notifies, so a lingering turn also polls: soon after a message, then ever more slowly. */
const POLL_MS = { first: 4, whileBusy: 12 };
/** With thousands of queues a poll is slow, and may take only this share of the time. */
const POLL_SHARE = 0.2;
/** From this many messages a second the relay rests between claims, so that batches grow. */
const HEAVY = { perSecond: 1_500, restMs: 10 };
/** A turn that spends this long on one queue no longer keeps the others waiting for it. */
const SLOW_SEND_MS = 20;
/** How long to leave a queue that has another holder, or is paused or back-pressured. */
const LEAVE_ALONE_MS = 50;
const OUTAGE = { firstMs: 100, maxMs: 2_000 };
const KEPT_LANES = 3;
const BUSY_FOR_MS = 500;

/** Takes turns one after the other, on one connection at a time. */
interface Runner {
  done: Promise<void>;
  /** Since when it is sending to one queue. */
  sendingSince?: number | undefined;
  /** Set while it waits for a notification. */
  wake?: (() => void) | undefined;
  isLingering: boolean;
  /** Its last turn was a shared one in heavy traffic. */
  isHeavy: boolean;
  pollAfterMs: number;
  /** Its latest turn, and whether someone waits for that to commit. */
  turn?: Promise<number>;
  isHurried?: boolean;
}

export class Dispatcher {
  /** How many messages it has sent. */
  sent = 0;
  private readonly memory = new RelayMemory();
  private readonly wanted = new WantedQueues();
  private readonly runners = new Set<Runner>();
  private readonly holders = new Map<string, Runner>();
  private readonly backlogs = new Set<string>();
  private readonly notBefore = new Map<string, number>();
  private readonly outages = new Map<string, { failures: number; until: number; error: unknown }>();
  private lastPoll = { at: 0, nextAt: 0 };
  private isPollAsked = false;
  private slowCheck: NodeJS.Timeout | undefined;
  private backlogAt = Number.NEGATIVE_INFINITY;
  private isStopping = false;

  constructor(private readonly outbox: Outbox) {}

  get isBusy(): boolean {
    return performance.now() - this.backlogAt < BUSY_FOR_MS;
  }

  /** Why sending is failing, unless the fault is one queue's own. */
  get outage(): unknown {
    return [...this.outages.values()].find(({ error }) => !isOutdeckError(error, 'QUEUE_REFUSED'))?.error;
  }

  /** A producer has committed a message for this queue. */
  notify(queue: string): void {
    // In heavy traffic the next poll is moments away.
    for (const { isHeavy } of this.runners) if (isHeavy) return;
    this.want({ queue, batches: Number.POSITIVE_INFINITY, hasDueHolds: false, hasReady: true });
    this.dispatch();
  }

  /** An action or a hand-over has made messages ready, and has let go of its lanes. */
  expectMore(): void {
    this.notBefore.clear();
    this.isPollAsked = true;
    for (const runner of this.runners) runner.wake?.();
  }

  /** Looks for due messages, unless a lingering turn does so, and says whether there are any. */
  async poll(): Promise<boolean> {
    if ([...this.runners].some(({ isLingering }) => isLingering) || performance.now() < this.lastPoll.nextAt)
      return true;
    const due = await this.pollWith(() => findDueQueues(this.outbox.db));
    return due.length > 0;
  }

  /** Makes the running turns commit without lingering, so that `sent` counts what they have sent. */
  async flush(): Promise<void> {
    for (const runner of this.runners) {
      runner.isHurried = true;
      runner.wake?.();
    }
    await Promise.all([...this.runners].map(({ turn }) => turn));
  }

  /** Lets the running turns commit. */
  async stop(): Promise<void> {
    this.isStopping = true;
    clearTimeout(this.slowCheck);
    for (const runner of this.runners) runner.wake?.();
    await Promise.all([...this.runners].map(({ done }) => done));
  }

  private async pollWith(find: () => Promise<DueQueue[]>): Promise<DueQueue[]> {
    const startedAt = performance.now();
    this.isPollAsked = false;
    const due = await find();
    const at = performance.now();
    this.lastPoll = { at, nextAt: at + (due.length > 100 ? (at - startedAt) / POLL_SHARE : 0) };
    const names = new Set(due.map(({ queue }) => queue));
    for (const queue of this.outages.keys())
      if (!names.has(queue) && !this.holders.has(queue)) this.outages.delete(queue);
    for (const queue of due) this.want(queue);
    this.dispatch();
    return due;
  }

  private want(due: DueQueue): void {
    const until = Math.max(this.notBefore.get(due.queue) ?? 0, this.outages.get(due.queue)?.until ?? 0);
    const refillAt = due.hasReady || due.hasDueHolds ? 0 : (this.memory.refills.get(due.queue)?.nextAt ?? 0);
    if (Math.max(until, refillAt) <= performance.now()) this.wanted.add(due);
  }

  private needsOwnTurn(queue: string): boolean {
    return this.backlogs.has(queue) || this.outages.has(queue);
  }

  /** Wakes the lingering turn, and starts a runner for work that no other will get to soon. */
  private dispatch(): void {
    if (this.isStopping || this.wanted.size === 0) return;
    for (const runner of this.runners) runner.wake?.();
    while (this.runners.size < CONCURRENT_TURNS) {
      const slowSince = performance.now() - SLOW_SEND_MS;
      const isAnyFree = [...this.runners].some(({ sendingSince }) => !sendingSince || sendingSince > slowSince);
      const first = this.wanted.take((queue) => !this.holders.has(queue) && (!isAnyFree || this.needsOwnTurn(queue)));
      if (!first) break;
      const runner: Runner = {
        done: Promise.resolve(),
        isLingering: false,
        isHeavy: false,
        pollAfterMs: POLL_MS.first,
      };
      this.runners.add(runner);
      runner.done = this.run(runner, first);
    }
    if (this.slowCheck || !this.wanted.find((queue) => !this.holders.has(queue))) return;
    this.slowCheck = setTimeout(() => {
      this.slowCheck = undefined;
      this.dispatch();
    }, SLOW_SEND_MS);
  }

  private async run(runner: Runner, first: DueQueue): Promise<void> {
    let next: DueQueue | undefined = first;
    for (
      let sent = 0;
      !this.isStopping && (next || sent > 0);
      next = this.wanted.take((queue) => !this.holders.has(queue))
    ) {
      runner.isHurried = false;
      runner.turn = this.takeTurn(runner, next);
      sent = await runner.turn;
    }
    this.runners.delete(runner);
  }

  private async takeTurn(runner: Runner, first: DueQueue | undefined): Promise<number> {
    const turn = new Turn(this.outbox, this.memory);
    const startedAt = performance.now();
    if (first) this.holders.set(first.queue, runner);
    let sent = 0;
    try {
      sent = await turn.run(() => this.serve(runner, turn, first));
      for (const [queue, ended] of turn.ended) {
        if (ended !== 'again' && this.outages.delete(queue)) this.outbox.log.info({ queue }, 'relaying again');
      }
    } catch (error) {
      for (const queue of turn.current
        ? [turn.current]
        : new Set([...turn.ended.keys(), ...(first ? [first.queue] : [])]))
        this.backOff(queue, error);
    }
    Object.assign(runner, { isLingering: false, sendingSince: undefined });
    for (const [queue, holder] of this.holders) if (holder === runner) this.holders.delete(queue);
    for (const [queue, ended] of turn.ended) {
      if (ended === 'more' || ended === 'again') this.want({ queue, batches: 0, hasDueHolds: false, hasReady: true });
      if (ended === 'damaged') this.notBefore.set(queue, performance.now() + BUSY_FOR_MS);
    }
    // More is likely to come for these queues, and it goes out sooner if the next turn has their lanes already.
    const served = sent < BATCH_ROWS ? turn.servedQueues : [];
    if (served.length <= KEPT_LANES)
      for (const queue of served) this.want({ queue, batches: 0, hasDueHolds: false, hasReady: true });
    this.sent += sent;
    const perSecond = (sent * 1000) / Math.max(LINGER_MS, performance.now() - startedAt);
    runner.isHeavy = perSecond >= HEAVY.perSecond && ![...turn.ended.keys()].some((queue) => this.backlogs.has(queue));
    return sent;
  }

  /** One turn's work: its first queue, and then whatever comes while it lingers. */
  private async serve(runner: Runner, turn: Turn, first: DueQueue | undefined): Promise<void> {
    const isMine = (queue: string): boolean => {
      const holder = this.holders.get(queue);
      return holder ? holder === runner : !this.needsOwnTurn(queue);
    };
    const isOwnTurn = first !== undefined && this.needsOwnTurn(first.queue);
    if (isOwnTurn) runner.isHeavy = false;
    let next = first;
    while (
      !this.isStopping &&
      (next || (!runner.isHurried && turn.ageMs < LINGER_MS && runner.pollAfterMs < 2 * LINGER_MS))
    ) {
      if (next) {
        if (!(await this.send(runner, turn, next)) || isOwnTurn) return;
      } else {
        if ([...this.runners].some((other) => other !== runner && other.isLingering)) return;
        runner.isLingering = true;
        await this.awaitWork(runner, turn, isMine);
      }
      next = turn.ageMs < LINGER_MS ? this.wanted.take(isMine) : undefined;
    }
  }

  /** Says whether the turn may go on. */
  private async send(runner: Runner, turn: Turn, { queue, hasDueHolds }: DueQueue): Promise<boolean> {
    const claimedBefore = turn.claimed;
    this.holders.set(queue, runner);
    Object.assign(runner, { isLingering: false, sendingSince: performance.now() });
    const ended = await turn.send(queue, { hasDueHolds });
    runner.sendingSince = undefined;
    const claimed = turn.claimed - claimedBefore;
    if (claimed > 0) runner.pollAfterMs = POLL_MS.first;
    if (ended === 'busy' || ended === 'stopped') this.notBefore.set(queue, performance.now() + LEAVE_ALONE_MS);
    const isBacklog = ended === 'more' && claimed >= BATCH_ROWS / 10;
    if (isBacklog) this.backlogs.add(queue);
    else this.backlogs.delete(queue);
    if (isBacklog || this.wanted.size > 10) this.backlogAt = performance.now();
    // After a backlog, an action that feeds it is probably waiting for the lane.
    return ended !== 'more' && ended !== 'again' && claimed < BATCH_ROWS;
  }

  /** Waits for a notification, and polls if none comes or the last poll is old. */
  private async awaitWork(runner: Runner, turn: Turn, isMine: (queue: string) => boolean): Promise<void> {
    if (runner.isHeavy) {
      await turn.silenceProducers();
      await sleep(HEAVY.restMs);
    } else if (
      !this.isPollAsked &&
      performance.now() - this.lastPoll.at < Math.max(POLL_MS.whileBusy, runner.pollAfterMs)
    ) {
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, Math.min(runner.pollAfterMs, LINGER_MS - turn.ageMs));
        runner.wake = () => resolve(clearTimeout(timer));
      });
      runner.wake = undefined;
      if (this.wanted.find(isMine) || this.isStopping) return;
    }
    runner.pollAfterMs *= 2;
    if (performance.now() < this.lastPoll.nextAt) await sleep(HEAVY.restMs);
    else await this.pollWith(() => turn.dueQueues());
  }

  private backOff(queue: string, error: unknown): void {
    const failures = (this.outages.get(queue)?.failures ?? 0) + 1;
    if (failures === 1) this.outbox.log.error({ err: error, queue }, 'cannot relay; backing off');
    this.outages.set(queue, { failures, error, until: performance.now() + backoffMs(failures, OUTAGE) });
    this.wanted.delete(queue);
  }
}
