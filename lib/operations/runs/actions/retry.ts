import { holdsKeyUp, isDue } from '@/lib/domain/states';
import { failedForItsSize, failedForLackOfRoute, isDueOnItsQueue, isIn } from '@/lib/store/actions/conditions';
import { forecasts, takingFollowers } from '@/lib/store/actions/freeze';
import { type Located, stillBlocked } from '@/lib/store/actions/locate';
import { fanOut, requeue } from '@/lib/store/actions/requeue';
import { type Destination, freeDestinations, type Move, moveMessages, unpinned } from '@/lib/store/actions/reroute';
import { recordSteps } from '@/lib/store/actions/steps';
import { type ActionDefinition, idsOf, inPlace, leaveLedgers, type Work, withoutFailedJobs } from './action';

interface Rerouting {
  /** Messages that stay on their queue, under another route than before. */
  renewed: Move[];
  /** The ids of messages whose queue no route names any more. */
  leaving: Set<string>;
  /** The topics that now lead to a queue that the preview did not know of. */
  changedTopics: Set<string>;
}

async function compareRoutes({ tx, destinations, slice, redisAsked }: Work, messages: Located[]): Promise<Rerouting> {
  const routes = new Map<string, Destination[]>();
  for (const route of destinations) routes.set(route.topic, [...(routes.get(route.topic) ?? []), route]);

  const renewed: Move[] = [];
  const unrouted: string[] = [];
  for (const { id, place, topic, queue, routeId } of messages) {
    // A due message may already have its job, which only Redis can tell.
    if (place === 'consumer' || (isDue(place) && !redisAsked)) continue;
    const own = routes.get(topic)?.find((route) => route.queue === queue);
    if (!own) unrouted.push(id);
    else if (own.routeId !== routeId) renewed.push({ id, queue, routeId: own.routeId });
  }
  const unforeseen = destinations.filter(({ topic, queue }) => slice.routes && !slice.routes[topic]?.includes(queue));
  return { renewed, leaving: await unpinned(tx, unrouted), changedTopics: new Set(unforeseen.map((to) => to.topic)) };
}

/** Gives each message's move to a queue that a route names, and the copies that further queues need. */
async function reroute({ tx, destinations }: Work, ids: string[]): Promise<{ moves: Move[]; copies: Move[] }> {
  const moves = new Map<string, Move>();
  const copies: Move[] = [];
  for (const move of await freeDestinations(tx, ids, destinations)) {
    if (moves.has(move.id)) copies.push(move);
    else moves.set(move.id, move);
  }
  return { moves: [...moves.values()], copies };
}

export const retry: ActionDefinition = {
  select: () => ({
    skips: [
      [isIn('sent'), 'sent'],
      [isIn('discarded'), 'discarded'],
      [isDueOnItsQueue, 'already-due'],
      [failedForLackOfRoute, 'unrouted'],
      [failedForItsSize, 'too-large'],
    ],
    compare: takingFollowers,
    effects: {
      released: forecasts.followersTaken,
      'sent-early': forecasts.scheduled,
      rerouted: forecasts.rerouted,
      'fanned-out': forecasts.copies,
    },
    followsRoutes: true,
  }),

  async apply(work, _ids, selected) {
    const { tx, totals, run } = work;
    const { renewed, leaving, changedTopics } = await compareRoutes(work, selected);
    const foreseen = totals.skipWhere(
      selected,
      ({ id, topic }) => leaving.has(id) && changedTopics.has(topic) && 'routes-changed',
    );
    // Jobs are cleared first: the followers of a message whose failed job cannot be removed must stay behind it.
    const cleared = await withoutFailedJobs(work, foreseen, { once: true });
    const mayOvertake = cleared.filter(({ id, place }) => place === 'blocked' || (isDue(place) && leaving.has(id)));
    const behind = await stillBlocked(tx, mayOvertake, idsOf(cleared.filter(({ place }) => holdsKeyUp(place))));
    const free = totals.skipWhere(cleared, ({ id }) => behind.has(id) && 'behind-failed');

    const { moves, copies } = await reroute(work, idsOf(free.filter(({ id }) => leaving.has(id))));
    await moveMessages(tx, [...renewed, ...moves]);
    const moved = new Set(idsOf(moves));
    await leaveLedgers(
      work,
      free.filter(({ id }) => moved.has(id)),
    );
    const messages = totals.skipWhere(free, ({ id, place }) => isDue(place) && !moved.has(id) && 'already-due');
    const retried = await requeue(tx, messages, moves);
    const added = await fanOut(tx, copies);
    await recordSteps(tx, 'retried', run, [...retried, ...added]);
    totals.note('sent-early', inPlace('scheduled', messages).length);
    totals.note('rerouted', moves.length);
    totals.note('fanned-out', added.length);
    return retried;
  },
};
