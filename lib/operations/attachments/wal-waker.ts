import { describeError } from '@/lib/domain/errors';
import { recordWalLive, recordWalOutage, requireLogicalWal, syncPublication } from '@/lib/store/wal/publication';
import { followWal } from '@/lib/store/wal/stream';
import type { Outbox } from '../outbox';

const CHECK_MS = 5_000;
const FIRST_RETRY_MS = 500;
/** A commit reaches the log just before other sessions can see it, or long before with a synchronous standby. */
const REPEATS_MS = [20, 500];

export interface Wakes {
  relay(): void;
  handOver(): void;
  /** The stream has come up or gone down. */
  changed(): void;
}

/** Calls `wake` at once, and again shortly after the last of a run of calls. */
function withRepeats(wake: () => void): () => void {
  let repeats: NodeJS.Timeout[] | undefined;
  return () => {
    wake();
    repeats ??= REPEATS_MS.map((delay) => setTimeout(wake, delay).unref());
    for (const repeat of repeats) repeat.refresh();
  };
}

/** Turns commits in the log into wake-ups. Rows never travel this way, so losing the stream loses nothing. */
export class WalWaker {
  private stream: 'down' | 'starting' | 'up' = 'down';
  private published = false;
  private relayed: number[] = [];
  private checkAt = 0;
  private problem?: string;
  private recordedLive = false;

  constructor(
    private readonly outbox: Outbox,
    private readonly wakes: Wakes,
    private readonly signal: AbortSignal,
  ) {}

  /** While this is false, the caller must poll. */
  get live(): boolean {
    return this.stream === 'up' && this.published;
  }

  /** Keeps the publication current and the stream up, and records why when it cannot. Cheap to call often. */
  async maintain(): Promise<void> {
    if (Date.now() < this.checkAt) return;
    this.checkAt = Date.now() + CHECK_MS / 2;
    const { db, log } = this.outbox;
    try {
      if (this.stream === 'down') await requireLogicalWal(db);
      this.relayed = await syncPublication(db);
      this.published = true;
      if (this.stream === 'down') this.follow();
    } catch (error) {
      this.published = false;
      this.fail(error);
    }
    if (this.live && !this.recordedLive) {
      await recordWalLive(db);
      log.info('Waking from the WAL');
      this.problem = undefined;
    }
    this.recordedLive = this.live;
    if (!this.live && this.problem) await recordWalOutage(db, this.problem);
  }

  private follow(): void {
    // The relay follows each wake-up with a few polls of its own.
    const [relay, handOver] = [this.wakes.relay, withRepeats(this.wakes.handOver)];
    this.stream = 'starting';
    const started = (): void => {
      this.stream = 'up';
      this.checkAt = 0;
      // What committed while the stream was down is in the tables, not in this slot.
      relay();
      handOver();
      this.wakes.changed();
    };
    const committed = (tables: ReadonlySet<number>): void => {
      const forRelay = this.relayed.filter((table) => tables.has(table)).length;
      if (forRelay > 0) relay();
      if (tables.size > forRelay) handOver();
    };
    followWal(this.outbox.db, { started, committed }, this.signal).catch((error: unknown) => {
      if (this.stream === 'up') this.checkAt = Date.now() + FIRST_RETRY_MS;
      this.stream = 'down';
      this.fail(error);
      this.wakes.changed();
      this.wakes.handOver();
    });
  }

  private fail(error: unknown): void {
    const problem = describeError(error);
    if (problem !== this.problem) this.outbox.log.warn({ err: error }, 'Cannot wake from the WAL, so polling instead');
    this.problem = problem;
  }
}
