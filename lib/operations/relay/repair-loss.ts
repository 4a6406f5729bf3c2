import { LOST_TOO_OFTEN } from '@/lib/domain/failures';
import type { Transaction } from '@/lib/store/database';
import { countRecentLosses, failLost, recordIncident, resendLost } from '@/lib/store/relay/losses';
import type { Outbox } from '../outbox';

/** A Redis that keeps losing data, perhaps because the resent jobs overwhelm it, must not be refilled for ever. */
const MAX_REPAIRS = 2;
const REPAIR_WINDOW_MS = 10 * 60_000;

/** Brings back the unsettled messages of the batches after `keptBatch`, which Redis confirmed and no longer knows. */
export async function repairLoss({ log }: Outbox, tx: Transaction, queue: string, keptBatch: number): Promise<void> {
  const resent = (await countRecentLosses(tx, queue, REPAIR_WINDOW_MS)) < MAX_REPAIRS;
  const messages = resent
    ? await resendLost(tx, queue, keptBatch)
    : await failLost(tx, queue, keptBatch, LOST_TOO_OFTEN);
  if (messages === 0) return;
  await recordIncident(tx, queue, messages, resent);
  log.warn({ queue, messages, resent }, 'Redis lost jobs that it had confirmed');
}
