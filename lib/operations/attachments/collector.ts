import { type Attachment, lockAttachment } from '@/lib/store/attach/attachments';
import { backfill, nextCapturedAt } from '@/lib/store/attach/capture';
import { takeCaptured, takeRows } from '@/lib/store/attach/take';
import type { Database, Transaction } from '@/lib/store/database';
import { LIST_LIMIT, Scanner } from './scanner';

const BATCH_ROWS = 5_000;

/** The rows handed over, which is 0 once none is left, or `busy` if another process has the table or changed it. */
export type Step = number | 'busy';

/** Hands one table's rows over, a batch and a transaction at a time. */
export class Collector {
  /** The last batch took the last of the rows that were there when it looked. */
  caughtUp = false;
  private readonly scanner: Scanner;
  private listed: string[] = [];
  private listIsWhole = false;

  constructor(
    private readonly db: Database,
    private attachment: Attachment,
  ) {
    this.scanner = new Scanner(db, attachment);
  }

  /** How long it last took to look for rows. */
  get scanMs(): number {
    return this.scanner.lastMs;
  }

  /** Whether the next step has rows to take without looking for them. */
  get hasListed(): boolean {
    return this.listed.length > 0;
  }

  step(limit: number = BATCH_ROWS): Promise<Step> {
    const size = Math.min(limit, BATCH_ROWS);
    return this.attachment.mapping.marker ? this.stepMarked(size) : this.stepCaptured(size);
  }

  private async stepMarked(size: number): Promise<Step> {
    if (!this.hasListed) {
      this.listed = await this.scanner.scan();
      this.listIsWhole = this.listed.length < LIST_LIMIT;
    }
    if (!this.hasListed) return 0;
    const [batch, rest] = [this.listed.slice(0, size), this.listed.slice(size)];
    // A list outlives only a batch that commits: later rows must never pass these.
    this.listed = [];
    const taken = await this.locked(async (tx, current) => {
      const count = await takeRows(tx, current, batch);
      // Without an id, a row that was updated since the list is not found, and the others would pass it.
      if (count === batch.length || current.mapping.id !== null) return count;
      await tx.script('ROLLBACK; BEGIN');
      return 0;
    });
    // Where none was left to take, another process is ahead of this one.
    if (taken === 'busy' || taken === 0) return 'busy';
    this.listed = rest;
    this.caughtUp = this.listIsWhole && rest.length === 0;
    return taken;
  }

  private async stepCaptured(size: number): Promise<Step> {
    if (!this.attachment.backfill && !(await nextCapturedAt(this.db, this.attachment))) return 0;
    const taken = await this.locked(async (tx, current) => {
      if (current.backfill) await backfill(tx, current);
      return takeCaptured(tx, current, size);
    });
    if (taken === 'busy') return taken;
    this.attachment = { ...this.attachment, backfill: false };
    this.caughtUp = taken < size;
    return taken;
  }

  private locked(take: (tx: Transaction, current: Attachment) => Promise<number>): Promise<Step> {
    return this.db.transaction(async (tx) => {
      const current = await lockAttachment(tx, this.attachment);
      return current ? take(tx, current) : 'busy';
    });
  }
}
