import { OutdeckError } from '@/lib/domain/errors';
import { renewDeliveries, requeue } from '@/lib/store/actions/requeue';
import { freeDestinations, moveMessages, moveScheduled } from '@/lib/store/actions/reroute';
import { recordSteps } from '@/lib/store/actions/steps';
import { clearFailedJobs, consumerFailures, idsOf, type Verb } from './action';

/** A pending message may already have its job, and changing it then would deliver two versions. */
export function refuseWithoutRedis(doing: string): OutdeckError {
  return new OutdeckError(
    'REDIS_UNAVAILABLE',
    `${doing} needs Redis, to be sure that the message has no job yet, and Redis could not be asked. Try again when it is back.`,
  );
}

export const redirectChunk: Verb = async (work, selected) => {
  const { tx, totals, run } = work;
  if (!work.redisAsked) throw refuseWithoutRedis('A redirect');
  const possible = await freeDestinations(tx, idsOf(selected), work.destinations);
  const movable = new Set(idsOf(possible));
  const free = totals.sift(selected, ({ id }) => !movable.has(id) && 'already-there');
  const uncleared = await clearFailedJobs(work, free);
  const messages = totals.sift(free, ({ id }) => uncleared.get(id));
  const moves = possible.filter(({ id }) => !uncleared.has(id));

  await recordSteps(tx, 'redirected', run, idsOf(messages));
  await renewDeliveries(tx, idsOf(consumerFailures(messages)), { once: false });
  await moveMessages(tx, moves);
  const scheduled = await moveScheduled(tx, moves);
  return [
    ...scheduled,
    ...(await requeue(
      tx,
      messages.filter(({ place }) => place !== 'scheduled'),
      moves,
    )),
  ];
};
