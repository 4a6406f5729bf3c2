import { readLastBatch } from '@/lib/queue/relay/receipts';
import { lanesWithUnsettled } from '@/lib/store/relay/lanes';
import type { Outbox } from '../outbox';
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
