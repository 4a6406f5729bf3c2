import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { isOutdeckError } from '@/lib/domain/errors';
import { PROMOTION_ROWS, promoteDue } from '@/lib/store/relay/due';
import { findDueQueues, lowerWrongFloors } from '@/lib/store/relay/lanes';
import { latestPosition, type QueueShare, sharesOfOldest } from '@/lib/store/relay/turns';
import { type HandedOver, handOverAll } from './attachments/hand-over';
import type { Outbox } from './outbox';
import { sweepOnce } from './outcomes/sweep';
import { CONCURRENT_TURNS } from './relay/dispatcher';
import { withLanes } from './relay/lanes';
import { RelayMemory, relayTurn } from './relay/turn';
import { RedisWatch } from './relay/upkeep';
import { requireCurrentSchema } from './schema';

const WAIT_MS = 25;

export interface Drained {
  sent: number;
  /** The queues that refused their jobs. Their messages stay pending. */
  refusals: { queue: string; error: string }[];
  failedTables: HandedOver['failures'];
}

/** Makes all of a lane's scheduled and retrying messages ready that are due. */
export async function promoteAllDue(outbox: Outbox, queue: string): Promise<void> {
  while ((await withLanes(outbox, [queue], ({ tx }) => promoteDue(tx, queue))) === PROMOTION_ROWS);
}

async function relayDue(outbox: Outbox, memory: RelayMemory, limit: number, result: Drained): Promise<void> {
  const { db } = outbox;
  const refused = new Set(result.refusals.map(({ queue }) => queue));
  const due = (await findDueQueues(db)).filter(({ queue }) => !refused.has(queue));
  const open = new Set(due.map(({ queue }) => queue));
  // To pick the oldest across queues, every due message needs its position first. Otherwise the turns see to that.
  if (Number.isFinite(limit))
    for (const { queue, hasDueHolds } of due) if (hasDueHolds) await promoteAllDue(outbox, queue);
  const upTo = await latestPosition(db);

  async function relayShare({ queue, count }: QueueShare): Promise<void> {
    try {
      const { sent, ended } = await relayTurn(outbox, queue, { maxMessages: count, upTo }, memory);
      result.sent += sent;
      if (ended === 'busy') await sleep(WAIT_MS);
      else if (ended === 'damaged') await sweepOnce(outbox);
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
    // Messages that wait in lines are in no share. Their queues take turns at what is left of the limit.
    const [queue] = open;
    if (shares.length === 0 && queue !== undefined) shares.push({ queue, count: limit - result.sent });
    await pMap(shares, relayShare, { concurrency: CONCURRENT_TURNS });
  }
}

/** Settles what consumers have finished, then relays what is due now, oldest first, and at most `limit` messages. */
export async function drain(outbox: Outbox, limit = Number.POSITIVE_INFINITY): Promise<Drained> {
  await requireCurrentSchema(outbox.db);
  await new RedisWatch(outbox).check({ everyQueue: true });
  await sweepOnce(outbox);
  await lowerWrongFloors(outbox.db);

  const memory = new RelayMemory();
  const result: Drained = { sent: 0, refusals: [], failedTables: [] };
  const handedOver = handOverAll(outbox, limit).then(({ failures }) => {
    result.failedTables = failures;
    return true;
  });
  // Without a limit, relaying need not wait for the attached tables' last rows.
  while (!(await Promise.race([handedOver, sleep(WAIT_MS, false)]))) {
    if (!Number.isFinite(limit)) await relayDue(outbox, memory, limit, result);
  }
  await relayDue(outbox, memory, limit, result);
  return result;
}
