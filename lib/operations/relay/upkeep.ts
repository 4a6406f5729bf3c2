import { isProduction } from '@/lib/domain/reset';
import { Rotation } from '@/lib/domain/rotation';
import { hasCompletedJobs } from '@/lib/queue/outcomes/completed-jobs';
import { signAsRelaying } from '@/lib/queue/relay/databases';
import { readLastBatch, removeReceipt } from '@/lib/queue/relay/receipts';
import { foldTallies } from '@/lib/store/health/counts';
import { type FollowedLane, lanesToFollow } from '@/lib/store/outcomes/followed';
import { clearEndedTenantPauses } from '@/lib/store/queue-controls';
import { noteWatched } from '@/lib/store/relay/binding';
import {
  clearIdleQueueFailures,
  deleteEmptyLanes,
  emptyLanes,
  endFrozenLaneHolders,
  lowerWrongFloors,
} from '@/lib/store/relay/lanes';
import { type Listener, listen } from '@/lib/store/relay/notifications';
import type { Outbox } from '../outbox';
import { requireOwnRedis } from './binding';
import { withLanes } from './lanes';

const LANES_AT_ONCE = 100;

/** Postgres was read first, so a healthy receipt is never behind. */
async function outOfStep({ redis }: Outbox, lanes: FollowedLane[]): Promise<string[]> {
  const receipts = await Promise.allSettled(lanes.map((lane) => readLastBatch(redis, lane)));
  return lanes.flatMap(({ queue, lastBatch, server, currentServer }, index) => {
    const receipt = receipts[index];
    return receipt?.status === 'fulfilled' && (receipt.value < lastBatch || server !== currentServer) ? queue : [];
  });
}

/** Tells other processes, and the database's copies, that a worker relays from this database to this Redis. */
async function noteWatching({ db, redis, environment }: Outbox, marker: string): Promise<void> {
  const binding = await noteWatched(db, marker);
  if (binding)
    await signAsRelaying(redis, binding.outboxId, { server: binding.server, isProduction: isProduction(environment) });
}

/** Checks that Redis is still the outbox's own, and notices a loss on queues that have no traffic to show it. */
export class RedisWatch {
  private readonly rotation = new Rotation(LANES_AT_ONCE);

  constructor(private readonly outbox: Outbox) {}

  /** A loss hits the queues that were sent to last, so the others are read in rotation unless one shows. */
  async check({ everyQueue = false } = {}): Promise<void> {
    const { outbox } = this;
    const marker = await requireOwnRedis(outbox, { bind: true });
    if (marker && !everyQueue) await noteWatching(outbox, marker);
    const lanes = await lanesToFollow(outbox.db);
    if (!everyQueue && (await outOfStep(outbox, this.rotation.firstAndNext(lanes))).length === 0) return;
    const queues = await outOfStep(outbox, lanes);
    while (queues.length > 0) await withLanes(outbox, queues.splice(0, queues.length > 10 ? 10 : 1), async () => {});
  }
}

export async function tendLanes({ db, log }: Outbox): Promise<void> {
  const ended = await endFrozenLaneHolders(db);
  if (ended > 0) log.warn({ ended }, 'took lanes back from a frozen process');
  await clearIdleQueueFailures(db);
  await clearEndedTenantPauses(db);
  await foldTallies(db);
}

export function checkFloors({ db }: Outbox): Promise<void> {
  return lowerWrongFloors(db);
}

/** Removes the lanes and receipts of queues that have no message left. A lane stays while it has jobs to clear. */
export async function* retireEmptyLanes(outbox: Outbox): AsyncGenerator<void> {
  const { db, redis } = outbox;
  for (let after: string | undefined = ''; after !== undefined; ) {
    const lanes: Awaited<ReturnType<typeof emptyLanes>> = await emptyLanes(db, after, LANES_AT_ONCE);
    after = lanes.at(-1)?.queue;
    if (after === undefined) return;
    await requireOwnRedis(outbox);
    const isInUse = await Promise.all(lanes.map(({ queue, isOld }) => !isOld && hasCompletedJobs(redis, queue)));
    const queues = lanes.flatMap(({ queue }, index) => (isInUse[index] ? [] : queue));
    await db.transaction(async (tx) => {
      const deleted = await deleteEmptyLanes(tx, queues);
      await Promise.all(deleted.map((lane) => lane.batchCounter > 0 && removeReceipt(redis, lane)));
    });
    yield;
  }
}

export type { Listener };

export function listenForCommits(
  { db }: Outbox,
  onNotification: (queue: string) => void,
): Promise<Listener | undefined> {
  return listen(db, onNotification);
}
