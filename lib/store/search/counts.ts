import { totalOf } from '@/lib/domain/counts';
import type { Count } from '@/lib/domain/messages';
import {
  allowedPlaces,
  allowedProgress,
  allowsStatus,
  type Query,
  restrictsProgress,
  statusFields,
  withoutFields,
} from '@/lib/domain/query/terms';
import { statusOf } from '@/lib/domain/states';
import { countReady, isTimedHold, type PlaceCount, readTallies, splitOverdue } from '../health/counts';
import { countUnfinished } from '../outcomes/finishes';
import { allowsQueue } from './names';
import { countIn, sampleMatches } from './sample';
import { oncePerScope, type Scope } from './scope';

const tallies = oncePerScope(({ db }) => readTallies(db));
const splitTallies = oncePerScope(async (scope) => splitOverdue(scope.db, scope, await tallies(scope)));
const readyCounts = oncePerScope(async (scope) => (await countReady(scope.db, scope)).counts);
const unfinished = oncePerScope(({ db }) => countUnfinished(db));

/** The part of each queue's sent messages that has the query's progress. */
async function sentCounts(scope: Scope, query: Query, sent: PlaceCount[]): Promise<PlaceCount[]> {
  const allowed = allowedProgress(query);
  if (!restrictsProgress(query)) return allowed.length > 0 ? sent : [];
  const byQueue = await unfinished(scope);
  return sent.flatMap((tally) => {
    const { waiting = 0, running = 0 } = byQueue.get(tally.queue) ?? {};
    const parts = { waiting, running, done: tally.count - waiting - running };
    const count = allowed.reduce((sum, progress) => sum + parts[progress], 0);
    return count > 0 ? { ...tally, count } : [];
  });
}

/** Counts a query by queue and place without reading messages. Undefined if it asks about more than status and queue. */
export async function countByPlace(scope: Scope, query: Query, ready = readyCounts): Promise<PlaceCount[] | undefined> {
  if (withoutFields(query, ...statusFields, 'queue').terms.length > 0) return undefined;
  const places = Object.values(allowedPlaces(query)).flat();
  const counts = [
    ...(places.includes('ready') ? await ready(scope) : []),
    ...(await (places.some((place) => isTimedHold({ place })) ? splitTallies : tallies)(scope)),
  ];
  const ofQueues = counts.filter(({ queue }) => allowsQueue(query, queue));
  return [
    ...ofQueues.filter(({ place, overdue }) => place !== 'sent' && allowsStatus(query, statusOf(place, overdue))),
    ...(await sentCounts(
      scope,
      query,
      ofQueues.filter(({ place }) => place === 'sent'),
    )),
  ];
}

export async function countMatches(scope: Scope, query: Query): Promise<Count> {
  // Facets share one count of all queues. A single count need not pay for the backlogs of queues that it leaves out.
  const isWanted = (queue: string): boolean => allowsQueue(query, queue);
  const counts = await countByPlace(scope, query, async () => (await countReady(scope.db, scope, { isWanted })).counts);
  return counts ? totalOf(counts) : countIn(await sampleMatches(scope, query));
}
