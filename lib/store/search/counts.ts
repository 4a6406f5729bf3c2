import { totalOf } from '@/lib/domain/counts';
import type { Count } from '@/lib/domain/messages';
import { allowedPlaces, allowsStatus, type Query, statusFields, withoutFields } from '@/lib/domain/query/terms';
import { statusOf } from '@/lib/domain/states';
import { countReady, isTimedHold, type PlaceCount, readTallies, splitOverdue } from '../health/counts';
import { allowsQueue } from './names';
import { countIn, sampleMatches } from './sample';
import { oncePerScope, type Scope } from './scope';

const tallies = oncePerScope(({ db }) => readTallies(db));
const splitTallies = oncePerScope(async (scope) => splitOverdue(scope.db, scope, await tallies(scope)));
const readyCounts = oncePerScope(async (scope) => (await countReady(scope.db, scope)).counts);

/** Counts a query by queue and place without reading messages. Undefined if it asks about more than status and queue. */
export async function countByPlace(scope: Scope, query: Query): Promise<PlaceCount[] | undefined> {
  if (withoutFields(query, ...statusFields, 'queue').terms.length > 0) return undefined;
  const places = Object.values(allowedPlaces(query)).flat();
  const counts = [
    ...(places.includes('ready') ? await readyCounts(scope) : []),
    ...(await (places.some((place) => isTimedHold({ place })) ? splitTallies : tallies)(scope)),
  ];
  return counts.filter(
    ({ queue, place, overdue }) => allowsStatus(query, statusOf(place, overdue)) && allowsQueue(query, queue),
  );
}

export async function countMatches(scope: Scope, query: Query): Promise<Count> {
  const counts = await countByPlace(scope, query);
  return counts ? totalOf(counts) : countIn(await sampleMatches(scope, query));
}
