import { isOutdeckError } from '@/lib/domain/errors';
import { Rotation } from '@/lib/domain/rotation';
import { removeCompletedJobs } from '@/lib/queue/outcomes/completed-jobs';
import { queuesEverSentTo } from '@/lib/store/outcomes/followed';
import { readOutboxSettings } from '@/lib/store/settings';
import type { Outbox } from '../outbox';
import { requireOwnRedis } from '../relay/binding';

/** On a busy queue an hour's jobs would be gigabytes. */
const KEEP_AT_MOST = 100_000;

export const completedJobsRotation = (): Rotation => new Rotation(200);

/** BullMQ keeps completed jobs for ever unless told otherwise, so Outdeck clears up after itself. */
export async function* removeOldCompletedJobs(
  outbox: Outbox,
  rotation = completedJobsRotation(),
): AsyncGenerator<void> {
  const queues = rotation.firstAndNext(await queuesEverSentTo(outbox.db));
  if (queues.length === 0) return;
  await requireOwnRedis(outbox);
  const finishedBefore = Date.now() - (await readOutboxSettings(outbox.db)).completedJobSeconds * 1000;
  for (const queue of queues) {
    try {
      for (let step = { skip: 0, hasMore: true }; step.hasMore; ) {
        step = await removeCompletedJobs(outbox.redis, queue, {
          finishedBefore,
          keepAtMost: KEEP_AT_MOST,
          skip: step.skip,
        });
        if (step.hasMore) yield;
      }
    } catch (error) {
      if (!isOutdeckError(error, 'QUEUE_REFUSED')) throw error;
    }
  }
}
