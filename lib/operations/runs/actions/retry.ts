import { queueNameProblem } from '@/lib/domain/jobs';
import { holdsKeyUp } from '@/lib/domain/states';
import { type Located, stillBlocked } from '@/lib/store/actions/locate';
import { fanOut, renewDeliveries, requeue } from '@/lib/store/actions/requeue';
import { type Destination, freeDestinations, type Move, moveMessages } from '@/lib/store/actions/reroute';
import { placedByHand, recordSteps } from '@/lib/store/actions/steps';
import { type ChunkWork, clearFailedJobs, consumerFailures, idsOf, type Verb } from './action';

/** A message on a valid queue that neither a route nor its topic named was put there on purpose. */
function isPinned({ routeId, queue, topic }: Located): boolean {
  return routeId === null && queue !== topic && queueNameProblem(queue) === undefined;
}

/** Finds the messages whose queue another route names today, and those whose queue none does. */
function compareRoutes(work: ChunkWork, messages: Located[]): { renewed: Move[]; unrouted: Located[] } {
  const routes = new Map<string, Destination[]>();
  for (const route of work.destinations) routes.set(route.topic, [...(routes.get(route.topic) ?? []), route]);

  const renewed: Move[] = [];
  const unrouted: Located[] = [];
  for (const message of messages) {
    // A ready message may already have its job, which only Redis can tell.
    if (message.place === 'consumer' || (message.place === 'ready' && !work.redisAsked)) continue;
    const own = routes.get(message.topic)?.find((route) => route.queue === message.queue);
    if (!own && !isPinned(message)) unrouted.push(message);
    if (own && own.routeId !== message.routeId)
      renewed.push({ id: message.id, queue: own.queue, routeId: own.routeId });
  }
  return { renewed, unrouted };
}

/** Gives each message's move to a queue that a route names, and the copies that further queues need. */
async function reroute(work: ChunkWork, astray: Located[]): Promise<{ moves: Move[]; copies: Move[] }> {
  const moves = new Map<string, Move>();
  const copies: Move[] = [];
  for (const move of await freeDestinations(work.tx, idsOf(astray), work.destinations)) {
    if (moves.has(move.id)) copies.push(move);
    else moves.set(move.id, move);
  }
  return { moves: [...moves.values()], copies };
}

export const retryChunk: Verb = async (work, selected) => {
  const { tx, totals, run } = work;
  const { renewed, unrouted } = compareRoutes(work, selected);
  const placed = new Set(await placedByHand(tx, idsOf(unrouted)));
  const astray = unrouted.filter(({ id }) => !placed.has(id));
  // The relay would block a message again that stays on its queue, but one that leaves it could overtake.
  const leaving = idsOf(astray.filter(({ place }) => place === 'blocked' || place === 'ready'));
  const behind = new Set(await stillBlocked(tx, leaving, idsOf(selected.filter(({ place }) => holdsKeyUp(place)))));
  const uncleared = await clearFailedJobs(work, selected);
  const free = totals.sift(selected, ({ id }) => (behind.has(id) ? 'behind-failed' : uncleared.get(id)));
  await renewDeliveries(tx, idsOf(consumerFailures(free)), { once: true });

  const { moves, copies } = await reroute(
    work,
    astray.filter(({ id }) => !behind.has(id)),
  );
  await moveMessages(tx, [...renewed, ...moves]);
  const moved = new Set(idsOf(moves));
  const messages = totals.sift(free, ({ id, place }) => place === 'ready' && !moved.has(id) && 'already-due');
  const retried = await requeue(tx, messages, moves);
  const added = await fanOut(tx, copies);
  await recordSteps(tx, 'retried', run, [...retried, ...added]);
  totals.note('rerouted', moves.length);
  totals.note('fanned-out', added.length);
  return retried;
};
