import { eventHasReached, isIn } from '@/lib/store/actions/conditions';
import { forecasts, releasingFollowers } from '@/lib/store/actions/freeze';
import { requeue } from '@/lib/store/actions/requeue';
import { freeDestinations, moveMessages, moveScheduled } from '@/lib/store/actions/reroute';
import { recordSteps } from '@/lib/store/actions/steps';
import { type ActionDefinition, idsOf, leaveLedgers, withoutFailedJobs } from './action';

export const redirect: ActionDefinition = {
  select: ({ queue = '' }) => ({
    skips: [
      [isIn('sent'), 'sent'],
      [isIn('discarded'), 'discarded'],
      [eventHasReached(queue), 'already-there'],
    ],
    compare: releasingFollowers,
    effects: { released: forecasts.followersReleased },
  }),
  needsRedis: true,

  async apply(work, ids, selected) {
    const { tx, totals, run } = work;
    // Of two selected messages of one event, only the first gets the queue.
    const possible = new Map((await freeDestinations(tx, ids, work.destinations)).map((move) => [move.id, move]));
    const movable = totals.skipWhere(selected, ({ id }) => !possible.has(id) && 'already-there');
    const messages = await withoutFailedJobs(work, movable);
    await leaveLedgers(work, messages);
    const moves = messages.flatMap(({ id }) => possible.get(id) ?? []);

    await recordSteps(tx, 'redirected', run, idsOf(messages));
    await moveMessages(tx, moves);
    const due = messages.filter(({ place }) => place !== 'scheduled');
    return [...(await moveScheduled(tx, moves)), ...(await requeue(tx, due, moves))];
  },
};
