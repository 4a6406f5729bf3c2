import sql, { raw } from 'sql-template-tag';
import type { Count, Facet, Facets } from '@/lib/domain/messages';
import {
  allowedStatuses,
  allowsStatus,
  type Condition,
  type Query,
  termsOn,
  withCondition,
  withoutFields,
} from '@/lib/domain/query/terms';
import { causes, type StoredPlace, states, statusOf } from '@/lib/domain/states';
import { censusOf, totalOf } from './counts';
import { isOverdue, placeJoin } from './lookups';
import type { Scope } from './scope';
import { countOf, type Survey, surveyed, surveyMatches } from './survey';

const FACET_BOUND = 2_000;
const STANDING_BOUND = 1_000;
const MAX_VALUES = 20;
const NAME_FACETS = ['queue', 'topic', 'tenant'] as const;
type NameFacet = (typeof NAME_FACETS)[number];

/** Sums counts by value, the largest first. */
function ranked(counts: Facet): Facet {
  const values = new Map<string, Count>();
  for (const { value, ...count } of counts)
    values.set(value, totalOf([count, values.get(value) ?? { count: 0, exact: true }]));
  return [...values]
    .map(([value, count]) => ({ value, ...count }))
    .sort((a, b) => b.count - a.count || a.value.localeCompare(b.value))
    .slice(0, MAX_VALUES);
}

async function namesIn(scope: Scope, survey: Survey, fields: readonly NameFacet[]): Promise<Partial<Facets>> {
  const { from, count } = surveyed(survey);
  const rows = await scope.db.query<Record<NameFacet, string | null> & { count: number }>(sql`
    SELECT ${raw(fields.join(', '))}, ${count} AS count FROM ${from}
    GROUP BY GROUPING SETS (${raw(fields.join(', '))})`);
  const facetOf = (field: NameFacet): Facet =>
    ranked(rows.flatMap(({ [field]: value, count }) => (value === null ? [] : { value, count, exact: survey.exact })));
  return Object.fromEntries(fields.map((field) => [field, facetOf(field)]));
}

type Counter = (condition: Condition) => Promise<Count>;

function counterOver(counts: (Count & { place: StoredPlace; overdue: boolean })[]): Counter {
  return async (condition) => {
    const allowed = withCondition({ text: '', terms: [] }, condition);
    return totalOf(counts.filter(({ place, overdue }) => allowsStatus(allowed, statusOf(place, overdue))));
  };
}

/** Where matches are many, each state is surveyed by itself: one sample would miss five stuck among millions sent. */
async function standingCounter(scope: Scope, open: Query, known: Survey | undefined): Promise<Counter> {
  const cells = await censusOf(scope, open);
  if (cells) return counterOver(cells);
  const survey = known ?? (await surveyMatches(scope, open, FACET_BOUND));
  if (!survey.exact)
    return async (condition) =>
      countOf(await surveyMatches(scope, withCondition(open, condition), STANDING_BOUND, STANDING_BOUND));
  const { from, count } = surveyed(survey);
  return counterOver(
    await scope.db.query(sql`
      SELECT p.place, ${isOverdue(scope.overdueBefore)} AS overdue, ${count} AS count, true AS exact FROM ${from} ${placeJoin} GROUP BY 1, 2`),
  );
}

async function standingFacets(scope: Scope, query: Query, survey: Survey): Promise<Pick<Facets, 'state' | 'cause'>> {
  const open = withoutFields(query, 'state', 'cause', 'waiting');
  const countWith = await standingCounter(scope, open, open.terms.length === query.terms.length ? survey : undefined);
  const cause: Facet = [];
  for (const value of causes) cause.push({ value, ...(await countWith({ field: 'cause', values: [value] })) });
  const state: Facet = [];
  for (const value of states)
    state.push({
      value,
      ...(value === 'stuck' ? totalOf(cause) : await countWith({ field: 'state', values: [value] })),
    });
  return { state, cause };
}

export async function readFacets(scope: Scope, query: Query): Promise<Facets> {
  const survey = await surveyMatches(scope, query, FACET_BOUND);
  const { state, cause } = await standingFacets(scope, query, survey);
  const allowed = allowedStatuses(query);
  // An estimated total is the sum of the estimates shown beside it.
  const total =
    survey.exact || termsOn(query, 'waiting').length > 0
      ? countOf(survey)
      : totalOf([
          ...state.filter(({ value }) => value !== 'stuck' && allowed.some((meaning) => meaning.state === value)),
          ...cause.filter(({ value }) => allowed.some((meaning) => meaning.cause === value)),
        ]);
  const facets: Facets = { total, state, cause, queue: [], topic: [], tenant: [] };

  const byQueue = await censusOf(scope, withoutFields(query, 'queue'));
  if (byQueue) facets.queue = ranked(byQueue.map(({ queue, count, exact }) => ({ value: queue, count, exact })));
  const sampled = NAME_FACETS.filter((field) => field !== 'queue' || !byQueue);
  const unfiltered = sampled.filter((field) => termsOn(query, field).length === 0);
  if (unfiltered.length > 0) Object.assign(facets, await namesIn(scope, survey, unfiltered));
  for (const field of sampled.filter((name) => !unfiltered.includes(name)))
    Object.assign(
      facets,
      await namesIn(scope, await surveyMatches(scope, withoutFields(query, field), FACET_BOUND), [field]),
    );
  return facets;
}
