import { readLastBatch } from '@/lib/queue/relay/receipts';
import { noteWatched } from '@/lib/store/relay/binding';
import { lowerWrongFloors } from '@/lib/store/relay/horizon';
import { endFrozenLaneHolders, lanesWithUnsettled } from '@/lib/store/relay/lanes';
import { type Listener, listen } from '@/lib/store/relay/notifications';
import { clearIdleQueueFailures } from '@/lib/store/relay/queue-state';
import { foldTallies } from '@/lib/store/tallies';
import type { Outbox } from '../outbox';
import { requireOwnRedis } from './binding';
import { withLanes } from './lanes';

/** Notices a loss on queues that have no traffic to show it. Postgres is read first, so a healthy receipt is never behind. */
export async function watchReceipts(outbox: Outbox): Promise<void> {
  const lanes = await lanesWithUnsettled(outbox.db);
  const receipts = await Promise.allSettled(lanes.map((lane) => readLastBatch(outbox.redis, lane)));
  for (const [index, { queue, lastBatch }] of lanes.entries()) {
    const receipt = receipts[index];
    if (receipt?.status === 'fulfilled' && receipt.value < lastBatch) await withLanes(outbox, [queue], async () => {});
  }
}

/** Checks that Redis is still the outbox's own, and still has what it confirmed. */
export async function watchRedis(outbox: Outbox): Promise<void> {
  const marker = await requireOwnRedis(outbox, { bind: true });
  if (marker) await noteWatched(outbox.db, marker);
  await watchReceipts(outbox);
}

export async function tendLanes({ db, log }: Outbox): Promise<void> {
  const ended = await endFrozenLaneHolders(db);
  if (ended > 0) log.warn({ ended }, 'took lanes back from a frozen process');
  await clearIdleQueueFailures(db);
  await foldTallies(db);
}

export function checkFloors({ db }: Outbox): Promise<void> {
  return lowerWrongFloors(db);
}

export type { Listener };

export function listenForCommits({ db }: Outbox, onNotice: (queue: string) => void): Promise<Listener> {
  return listen(db, onNotice);
}
