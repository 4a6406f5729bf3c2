import { setTimeout as sleep } from 'node:timers/promises';
import { tableLabel } from '@/lib/domain/attach/table';
import { describeError, isOutdeckError, OutdeckError } from '@/lib/domain/errors';
import { type Attachment, listAttachments, recordAttachmentError } from '@/lib/store/attach/attachments';
import type { Database } from '@/lib/store/database';
import type { Outbox } from '../outbox';
import { Collector } from './collector';

const BUSY_WAIT_MS = 100;
/** Longer than a frozen process can keep a table's lock. */
const BUSY_PATIENCE_MS = 15_000;

/** Hands over the rows that a table holds now, waiting its turn behind any worker. */
export async function handOverTable(
  db: Database,
  attachment: Attachment,
  limit = Number.POSITIVE_INFINITY,
): Promise<number> {
  const collector = new Collector(db, attachment);
  let total = 0;
  let seen = { handedOver: attachment.handedOver, at: Date.now() };
  while (total < limit) {
    const step = await collector.step(limit - total);
    if (step === 0) break;
    if (step !== 'busy') {
      total += step;
      if (collector.caughtUp) break;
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

/** Keeps a table's failure for its finding, so that the other tables go on. An outage of Postgres is not the table's. */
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

/** Hands over what waits in every relayed table, at most `limit` rows of each. */
export async function handOverAll(outbox: Outbox, limit?: number): Promise<HandedOver> {
  const result: HandedOver = { rows: 0, failures: [] };
  for (const attachment of await listAttachments(outbox.db)) {
    if (attachment.mode !== 'relaying') continue;
    try {
      result.rows += await handOverTable(outbox.db, attachment, limit);
    } catch (error) {
      await noteFailure(outbox, attachment, error);
      result.failures.push({ table: tableLabel(attachment), error: describeError(error) });
    }
  }
  return result;
}
