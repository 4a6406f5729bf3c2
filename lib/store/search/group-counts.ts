import sql, { type Sql } from 'sql-template-tag';
import { lowerBound, totalOf } from '@/lib/domain/counts';
import type { Count } from '@/lib/domain/messages';
import type { PlaceCount } from '../health/counts';
import type { ErrorGroup } from './error-groups';
import { countSource } from './sample';
import type { Scope } from './scope';

const COUNTED_IN_ALL = 40_000;
const COUNTED_PER_GROUP = 10_000;
/** Groups past their bound are counted to the end if a tally shows that they hold no more than this together. */
const AFFORDABLE = 100_000;

interface CountedGroup extends Count, Omit<ErrorGroup, 'label'> {
  /** Its newest message. */
  id: string;
  firstSeen: Date;
  lastSeen: Date;
}

interface Ends extends Pick<CountedGroup, 'count' | 'id' | 'firstSeen' | 'lastSeen'> {
  oldestId: string;
  /** Its size, if its older messages lie as close together as those counted. */
  guess: number;
}

const members = sql`
  SELECT id, since FROM outdeck.held WHERE error_group = ANY(ARRAY[g.label]) AND hold = g.hold AND queue = g.queue`;

function named(groups: ErrorGroup[]): Sql {
  return sql`unnest(${groups.map(({ label }) => label)}::text[], ${groups.map(({ hold }) => hold)}::outdeck.hold[],
    ${groups.map(({ queue }) => queue)}::text[]) WITH ORDINALITY g (label, hold, queue, nth)`;
}

/** Reads each group's oldest message, and its newest up to a bound. */
async function readEnds({ db }: Scope, groups: ErrorGroup[], bound: number): Promise<(ErrorGroup & Ends)[]> {
  const rows = await db.query<Ends>(sql`
    SELECT newest.count, newest.high AS id, oldest.id AS "oldestId",
           least(newest.first, oldest.since) AS "firstSeen", newest.last AS "lastSeen",
           newest.count::float8 * (newest.high - oldest.id + 1) / (newest.high - newest.low + 1) AS guess
    FROM ${named(groups)}, LATERAL (${members} ORDER BY error_group, id LIMIT 1) oldest,
    LATERAL (
      SELECT count(*)::int, min(id) AS low, max(id) AS high, min(since) AS first, max(since) AS last
      FROM (${members} ORDER BY error_group DESC, id DESC LIMIT ${bound}) counted
    ) newest ORDER BY g.nth`);
  return groups.flatMap((group, at) => (rows[at] ? { ...group, ...rows[at] } : []));
}

async function estimateGroup(scope: Scope, group: ErrorGroup & Ends): Promise<Count> {
  const streams = [{ index: 'group', values: [group.label, group.hold, group.queue] } as const];
  const range = { low: BigInt(group.oldestId), high: BigInt(group.id) };
  const sampled = await countSource(scope, { ids: [], streams, exact: true }, range, group.guess);
  return sampled.count < group.count ? lowerBound(group.count) : sampled;
}

/** Counts the groups of failed messages that the tallies cover. A tally's only large group is what the others leave. */
export async function countErrorGroups(
  scope: Scope,
  all: ErrorGroup[],
  tallies: PlaceCount[],
): Promise<CountedGroup[]> {
  const isIn = (tally: PlaceCount, { queue, hold }: ErrorGroup): boolean =>
    tally.queue === queue && tally.place === hold;
  const failures = tallies.filter(({ place }) => place === 'failed' || place === 'consumer');
  const groups = all.filter((group) => failures.some((tally) => isIn(tally, group)));
  if (groups.length === 0) return [];
  const bound = Math.min(COUNTED_PER_GROUP, Math.ceil(COUNTED_IN_ALL / groups.length));
  const ends = await readEnds(scope, groups, bound);

  const counted: (ErrorGroup & Ends & Count)[] = [];
  const isAffordable = totalOf(failures).count <= AFFORDABLE;
  for (const tally of failures) {
    const own = ends.filter((group) => isIn(tally, group)).map((group) => ({ ...group, exact: true }));
    const small = own.filter(({ count }) => count < bound);
    const large = own.filter(({ count }) => count >= bound);
    counted.push(...small);
    if (large.length <= 1)
      counted.push(...large.map((group) => ({ ...group, count: tally.count - totalOf(small).count })));
    else if (isAffordable)
      counted.push(...(await readEnds(scope, large, AFFORDABLE)).map((group) => ({ ...group, exact: true })));
    else for (const group of large) counted.push({ ...group, ...(await estimateGroup(scope, group)) });
  }
  return counted.map(({ label, oldestId, guess, ...group }) => group);
}
