import { backoffMs } from '@/lib/domain/backoff';
import { isOutdeckError } from '@/lib/domain/errors';
import { findDueQueues } from '@/lib/store/relay/lanes';
import type { Outbox } from '../outbox';
import { requireCurrentSchema } from '../schema';
import { Horizon } from './horizon';
import { relayTurn } from './turn';

export const CONCURRENT_TURNS = 3;
const OUTAGE = { firstMs: 100, maxMs: 2_000 };
const HORIZON_EVERY_MS = 500;
const BUSY_FOR_MS = 500;
const NO_LIMIT = { maxMessages: Number.POSITIVE_INFINITY, upTo: 'Infinity' };

export interface RelayEvents {
  onSent(count: number, hasMore: boolean): void;
}

/** Gives turns to the queues that have work, a few at a time and in rotation, and backs off from failing ones. */
export class Dispatcher {
  private readonly wanted = new Set<string>();
  private readonly running = new Map<string, Promise<void>>();
  private readonly outages = new Map<string, { failures: number; until: number; error: unknown }>();
  private readonly horizon: Horizon;
  private horizonAt = 0;
  private backlogAt = Number.NEGATIVE_INFINITY;
  private isStopping = false;

  constructor(
    private readonly outbox: Outbox,
    private readonly events: RelayEvents,
  ) {
    this.horizon = new Horizon(outbox.db);
  }

  get isBusy(): boolean {
    return performance.now() - this.backlogAt < BUSY_FOR_MS;
  }

  /** Why sending is failing, unless the fault is one queue's own. */
  get outage(): unknown {
    return [...this.outages.values()].find(({ error }) => !isOutdeckError(error, 'QUEUE_REFUSED'))?.error;
  }

  want(queue: string): void {
    if ((this.outages.get(queue)?.until ?? 0) > performance.now()) return;
    this.wanted.add(queue);
    this.startTurns();
  }

  /** Looks for due messages, and says whether there are any. */
  async poll(): Promise<boolean> {
    try {
      const due = new Set(await findDueQueues(this.outbox.db));
      for (const queue of this.outages.keys()) if (!due.has(queue)) this.outages.delete(queue);
      for (const queue of due) if (!this.running.has(queue)) this.want(queue);
      return due.size > 0;
    } catch (error) {
      this.horizon.forget();
      throw error;
    }
  }

  /** Lets the running turns commit. */
  async stop(): Promise<void> {
    this.isStopping = true;
    await Promise.all(this.running.values());
  }

  private startTurns(): void {
    for (const queue of this.wanted) {
      if (this.isStopping || this.running.size >= CONCURRENT_TURNS) return;
      if (this.running.has(queue)) continue;
      this.wanted.delete(queue);
      const turn = this.turn(queue).finally(() => {
        this.running.delete(queue);
        this.startTurns();
      });
      this.running.set(queue, turn);
    }
  }

  private async turn(queue: string): Promise<void> {
    try {
      // Notifications and backlogs start turns without a pass of the relay's loop, so its check does not cover them.
      await requireCurrentSchema(this.outbox.db);
      const { sent, ended } = await relayTurn(this.outbox, queue, { ...NO_LIMIT, horizon: this.horizon.position });
      if (this.outages.delete(queue)) this.outbox.log.info({ queue }, 'relaying again');
      if (ended === 'more') this.wanted.add(queue);
      if (ended === 'more' || this.wanted.size > CONCURRENT_TURNS) this.backlogAt = performance.now();
      if (sent === 0) return;
      this.events.onSent(sent, ended === 'more');
      if (performance.now() - this.horizonAt < HORIZON_EVERY_MS) return;
      this.horizonAt = performance.now();
      await this.horizon.advance();
    } catch (error) {
      this.horizon.forget();
      const failures = (this.outages.get(queue)?.failures ?? 0) + 1;
      if (failures === 1) this.outbox.log.error({ err: error, queue }, 'cannot relay; backing off');
      this.outages.set(queue, { failures, error, until: performance.now() + backoffMs(failures, OUTAGE) });
      this.wanted.delete(queue);
    }
  }
}
