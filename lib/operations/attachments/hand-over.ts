import { setTimeout as sleep } from 'node:timers/promises';
import { tableLabel } from '@/lib/domain/attach/table';
import { describeError, isOutdeckError, OutdeckError } from '@/lib/domain/errors';
import {
  type Attachment,
  listAttachments,
  lockAttachment,
  recordAttachmentError,
} from '@/lib/store/attach/attachments';
import { backfill } from '@/lib/store/attach/capture';
import { takeRows } from '@/lib/store/attach/take';
import type { Database, Transaction } from '@/lib/store/database';
import type { Outbox } from '../outbox';
import { LIST_LIMIT, Scanner } from './scanner';

const BATCH_ROWS = 5_000;

/** How many rows a step handed over (0 once none is left), or `busy` if another process has locked or remapped the table. */
export type Step = number | 'busy';

/** Hands one table's rows over, a batch and a transaction at a time. */
export class HandOver {
  /** Whether the last batch took every row that the last scan found. */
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

  async step(limit: number = BATCH_ROWS): Promise<Step> {
    const size = Math.min(limit, BATCH_ROWS);
    if (this.attachment.backfill) {
      const copied = await this.locked(async (tx, current) => current.backfill && backfill(tx, current));
      if (copied === 'busy') return copied;
      this.attachment = { ...this.attachment, backfill: false };
    }
    if (!this.hasListed) {
      this.listed = await this.scanner.scan();
      this.listIsWhole = this.listed.length < LIST_LIMIT;
    }
    if (!this.hasListed) return 0;
    const [batch, rest] = [this.listed.slice(0, size), this.listed.slice(size)];
    // If this batch fails, the next step must scan again. Otherwise the rest of the list would overtake the batch.
    this.listed = [];
    const taken = await this.locked(async (tx, current) => {
      const count = await takeRows(tx, current, batch);
      // Without an id, a row that was updated since the list is not found, and the others would pass it.
      if (count === batch.length || current.mapping.id !== null || !current.mapping.marker) return count;
      await tx.script('ROLLBACK; BEGIN');
      return 0;
    });
    // If no listed row was still unsent, another process has taken them.
    if (taken === 'busy' || taken === 0) return 'busy';
    this.listed = rest;
    this.caughtUp = this.listIsWhole && rest.length === 0;
    return taken;
  }

  private locked<Result>(work: (tx: Transaction, current: Attachment) => Promise<Result>): Promise<Result | 'busy'> {
    return this.db.transaction(async (tx) => {
      const current = await lockAttachment(tx, this.attachment);
      return current ? work(tx, current) : 'busy';
    });
  }
}

const BUSY_WAIT_MS = 100;
/** Longer than a frozen process can keep a table's lock. */
const BUSY_PATIENCE_MS = 15_000;

/** Hands over the rows that a table holds now, waiting its turn behind any worker. */
export async function handOverTable(
  db: Database,
  attachment: Attachment,
  limit = Number.POSITIVE_INFINITY,
): Promise<number> {
  const handOver = new HandOver(db, attachment);
  let total = 0;
  let seen = { handedOver: attachment.handedOver, at: Date.now() };
  while (total < limit) {
    const step = await handOver.step(limit - total);
    if (step === 0) break;
    if (step !== 'busy') {
      total += step;
      if (handOver.caughtUp) break;
      continue;
    }
    const current = (await listAttachments(db)).find(({ id }) => id === attachment.id);
    if (current?.revision !== attachment.revision) break;
    if (current.handedOver !== seen.handedOver) seen = { handedOver: current.handedOver, at: Date.now() };
    if (Date.now() - seen.at > BUSY_PATIENCE_MS) {
      throw new OutdeckError(
        'CONFLICT',
        `The unsent rows of ${tableLabel(attachment)} cannot be taken just now. Try again.`,
      );
    }
    await sleep(BUSY_WAIT_MS);
  }
  return total;
}

/** Records a table's failure for its finding, so that the other tables can go on. An outage of Postgres is rethrown. */
export async function noteFailure({ db, log }: Outbox, attachment: Attachment, error: unknown): Promise<void> {
  if (isOutdeckError(error, 'POSTGRES_UNAVAILABLE')) throw error;
  if (describeError(error) === attachment.error) return;
  log.warn({ err: error, table: tableLabel(attachment) }, 'Cannot hand over rows');
  await recordAttachmentError(db, attachment, describeError(error));
}

export interface HandedOver {
  rows: number;
  failures: { table: string; error: string }[];
}

/** Hands over what waits in every relayed table, at most `limit` rows of each. `onlyCaptured` marks no row as sent. */
export async function handOverAll(outbox: Outbox, limit?: number, { onlyCaptured = false } = {}): Promise<HandedOver> {
  const result: HandedOver = { rows: 0, failures: [] };
  for (const attachment of await listAttachments(outbox.db)) {
    if (attachment.mode !== 'relaying' || (onlyCaptured && attachment.mapping.marker)) continue;
    try {
      result.rows += await handOverTable(outbox.db, attachment, limit);
    } catch (error) {
      await noteFailure(outbox, attachment, error);
      result.failures.push({ table: tableLabel(attachment), error: describeError(error) });
    }
  }
  return result;
}
