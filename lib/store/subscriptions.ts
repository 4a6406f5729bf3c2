import { PLAIN_QUEUE, type QueueState, type Subscriptions } from '@/lib/domain/subscriptions/state';
import type { Queryable } from './database';
import { readPolicy } from './retention/policy';
import { readRouteTable } from './routes';
import { readOutboxSettings } from './settings';

async function readQueueStates(db: Queryable): Promise<Map<string, QueueState>> {
  const rows = await db.records(({ queue }) =>
    queue.findMany({
      where: {
        OR: [{ ordered: true }, { fair: true }, { maxDepth: { not: null } }, { finishWithinSeconds: { not: null } }],
      },
      select: { name: true, ordered: true, skipsFailures: true, fair: true, maxDepth: true, finishWithinSeconds: true },
    }),
  );
  return new Map(
    rows.map(({ name, ordered, skipsFailures, fair, maxDepth: limit, finishWithinSeconds: seconds }) => {
      const onFailure = skipsFailures ? 'skip' : 'block';
      const finishWithinSeconds = seconds ?? PLAIN_QUEUE.finishWithinSeconds;
      return [name, { ordered: ordered ?? false, onFailure, fair, finishWithinSeconds, limit }];
    }),
  );
}

export async function readSubscriptionState(db: Queryable): Promise<Subscriptions> {
  const { maxPayloadBytes, idempotencySeconds, overdueSeconds, completedJobSeconds } = await readOutboxSettings(db);
  return {
    routes: await readRouteTable(db),
    queues: await readQueueStates(db),
    policy: await readPolicy(db),
    config: {
      maxPayloadBytes,
      idempotencyWindow: idempotencySeconds,
      overdueAfter: overdueSeconds,
      keepCompletedJobs: completedJobSeconds,
    },
  };
}
