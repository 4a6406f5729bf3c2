import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { isOutdeckError } from '@/lib/domain/errors';
import { queuesWithDueHolds } from '@/lib/store/relay/due';
import { lowerWrongFloors } from '@/lib/store/relay/horizon';
import { findDueQueues } from '@/lib/store/relay/lanes';
import { latestPosition, type QueueShare, sharesOfOldest } from '@/lib/store/relay/turns';
import { type HandedOver, handOverAll } from '../attachments/hand-over';
import type { Outbox } from '../outbox';
import { requireCurrentSchema } from '../schema';
import { requireOwnRedis } from './binding';
import { CONCURRENT_TURNS } from './dispatcher';
import { Horizon } from './horizon';
import { promoteAllDue, relayTurn } from './turn';
import { watchReceipts } from './upkeep';

const WAIT_MS = 25;

export interface Drained {
  sent: number;
  /** The queues that refused their jobs. Their messages stay pending. */
  refusals: { queue: string; error: string }[];
  failedTables: HandedOver['failures'];
}

async function relayDue(outbox: Outbox, limit: number, result: Drained): Promise<void> {
  const { db } = outbox;
  const refused = new Set(result.refusals.map(({ queue }) => queue));
  const open = new Set((await findDueQueues(db)).filter((queue) => !refused.has(queue)));
  for (const queue of await queuesWithDueHolds(db)) await promoteAllDue(outbox, queue);
  const upTo = await latestPosition(db);
  const horizon = new Horizon(db);

  async function relayShare({ queue, count }: QueueShare): Promise<void> {
    try {
      const { sent, ended } = await relayTurn(outbox, queue, { maxMessages: count, upTo, horizon: horizon.position });
      result.sent += sent;
      if (ended === 'busy') await sleep(WAIT_MS);
      else if (ended !== 'more') open.delete(queue);
    } catch (error) {
      if (!isOutdeckError(error, 'QUEUE_REFUSED')) throw error;
      result.refusals.push({ queue, error: error.message });
      open.delete(queue);
    }
  }

  while (open.size > 0 && result.sent < limit) {
    const shares = Number.isFinite(limit)
      ? await sharesOfOldest(db, [...open], upTo, limit - result.sent)
      : [...open].map((queue) => ({ queue, count: limit }));
    if (shares.length === 0) break;
    await horizon.advance();
    await pMap(shares, relayShare, { concurrency: CONCURRENT_TURNS });
  }
}

/** Relays what is due now, oldest first, and at most `limit` messages. */
export async function drain(outbox: Outbox, limit = Number.POSITIVE_INFINITY): Promise<Drained> {
  await requireCurrentSchema(outbox.db);
  await requireOwnRedis(outbox, { bind: true });
  await watchReceipts(outbox);
  await lowerWrongFloors(outbox.db);

  const result: Drained = { sent: 0, refusals: [], failedTables: [] };
  const handedOver = handOverAll(outbox, limit).then(({ failures }) => {
    result.failedTables = failures;
    return true;
  });
  // Without a limit, relaying need not wait for the attached tables' last rows.
  while (!(await Promise.race([handedOver, sleep(WAIT_MS, false)]))) {
    if (!Number.isFinite(limit)) await relayDue(outbox, limit, result);
  }
  await relayDue(outbox, limit, result);
  return result;
}
