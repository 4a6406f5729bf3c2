import sql, { raw } from 'sql-template-tag';
import type { Count, Facet, Facets } from '@/lib/domain/messages';
import { allowedStandings, standings } from '@/lib/domain/query/standings';
import { type Condition, type Query, termsOn, withCondition, withoutFields } from '@/lib/domain/query/terms';
import { causes, states } from '@/lib/domain/states';
import { censusOf, totalOf } from './census';
import type { Scope } from './scope';
import { countMatches, type Survey, surveyed, surveyMatches } from './survey';

const FACET_BOUND = 2_000;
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

/** Each state and cause is counted by itself, since a sample would miss five stuck messages among millions sent. */
async function standingFacets(scope: Scope, query: Query): Promise<Pick<Facets, 'state' | 'cause'>> {
  const open = withoutFields(query, 'state', 'cause', 'waiting');
  const countWith = (condition: Condition): Promise<Count> =>
    countMatches(scope, withCondition(open, condition), FACET_BOUND);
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
  const { state, cause } = await standingFacets(scope, query);
  const allowed = allowedStandings(query).map((standing) => standings[standing]);
  const total =
    termsOn(query, 'waiting').length > 0
      ? await countMatches(scope, query, FACET_BOUND)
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
