import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { isOutdeckError } from '@/lib/domain/errors';
import { queuesWithDueHolds } from '@/lib/store/relay/due';
import { lowerWrongFloors } from '@/lib/store/relay/horizon';
import { findDueQueues } from '@/lib/store/relay/lanes';
import { latestPosition, type QueueShare, sharesOfOldest } from '@/lib/store/relay/turns';
import { handOverAll } from '../attachments/hand-over';
import type { Outbox } from '../outbox';
import { requireCurrentSchema } from '../schema/require';
import { requireOwnRedis } from './binding';
import { CONCURRENT_TURNS } from './dispatcher';
import { Horizon } from './horizon';
import { promoteAllDue, relayTurn } from './turn';
import { watchReceipts } from './watch-receipts';

const BUSY_WAIT_MS = 25;

export interface Drained {
  sent: number;
  /** The queues that refused their jobs. Their messages stay pending. */
  refusals: { queue: string; error: string }[];
}

/** Relays what is due now, oldest first, and at most `limit` messages. */
export async function drain(outbox: Outbox, limit = Number.POSITIVE_INFINITY): Promise<Drained> {
  const { db } = outbox;
  await requireCurrentSchema(db);
  await requireOwnRedis(outbox, { bind: true });
  await watchReceipts(outbox);
  await handOverAll(outbox, limit);
  await lowerWrongFloors(db);
  const due = await findDueQueues(db);
  for (const queue of await queuesWithDueHolds(db)) await promoteAllDue(outbox, queue);

  const upTo = await latestPosition(db);
  const horizon = new Horizon(db);
  const open = new Set(due);
  const result: Drained = { sent: 0, refusals: [] };

  async function drainShare({ queue, count }: QueueShare): Promise<void> {
    const { sent, ended } = await relayTurn(outbox, queue, { maxMessages: count, upTo, horizon: horizon.position });
    result.sent += sent;
    if (ended === 'busy') await sleep(BUSY_WAIT_MS);
    else if (ended !== 'more') open.delete(queue);
  }

  while (open.size > 0 && result.sent < limit) {
    const shares = Number.isFinite(limit)
      ? await sharesOfOldest(db, [...open], upTo, limit - result.sent)
      : [...open].map((queue) => ({ queue, count: limit }));
    if (shares.length === 0) break;
    await horizon.advance();
    const drainOrNote = (share: QueueShare): Promise<void> =>
      drainShare(share).catch((error: unknown) => {
        if (!isOutdeckError(error, 'QUEUE_REFUSED')) throw error;
        result.refusals.push({ queue: share.queue, error: error.message });
        open.delete(share.queue);
      });
    await pMap(shares, drainOrNote, { concurrency: CONCURRENT_TURNS });
  }
  return result;
}
