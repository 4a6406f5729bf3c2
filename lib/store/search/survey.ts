import sql, { type Sql } from 'sql-template-tag';
import type { Count } from '@/lib/domain/messages';
import type { Query } from '@/lib/domain/query/terms';
import { censusOf, totalOf } from './counts';
import { leapfrog } from './intersect';
import { messagesWithIds } from './lookups';
import { findMatches } from './matches';
import { type Plan, planSearch } from './plan';
import type { Scope } from './scope';

const SLICES = 4;
/** Fewer sampled matches than this say nothing about the rest, so each counts only for itself. */
const MIN_TO_EXTRAPOLATE = 10;
const COUNT_BOUND = 5_000;
/** While matches are few, a survey looks as far as a list's first page, so that the two agree. */
const THOROUGH_BOUND = 20_000;

/** Some of a query's matches, each with the number of matches that it stands for. Exact when it has them all. */
export interface Survey {
  ids: bigint[];
  weights: number[];
  exact: boolean;
}

/** The history may reach far below the oldest match, and slices down there would be wasted. */
async function lowestCandidate({ db }: Scope, { sources, range }: Plan): Promise<bigint> {
  for await (const { reached } of leapfrog(db, sources, range, 'oldest', 1)) return reached;
  return range.low;
}

/** Reads the newest matches up to a bound, and then a little of each of a few slices of what is older. */
export async function surveyMatches(
  scope: Scope,
  query: Query,
  bound: number,
  examined: number = THOROUGH_BOUND,
): Promise<Survey> {
  const plan = await planSearch(scope, query);
  const head = await findMatches(scope, plan, { order: 'newest', wanted: bound, bound: examined });
  const survey = { ids: head.ids, weights: head.ids.map(() => 1), exact: true };
  if (head.stoppedAt === undefined) return survey;

  const low = await lowestCandidate(scope, plan);
  const span = Math.max(0, Number(head.stoppedAt - low));
  const edge = (slice: number): bigint => low + BigInt(Math.floor((span * slice) / SLICES));
  const share = Math.ceil(bound / SLICES / 4);
  for (let slice = 0; slice < SLICES; slice += 1) {
    const range = { low: edge(slice), high: edge(slice + 1) - 1n };
    const { ids, stoppedAt } = await findMatches(
      scope,
      { ...plan, range },
      { order: 'newest', wanted: share, bound: share },
    );
    const weight = Number(range.high - range.low + 1n) / Number(range.high - (stoppedAt ?? range.low) + 1n);
    survey.ids.push(...ids);
    survey.weights.push(...ids.map(() => weight));
    survey.exact &&= stoppedAt === undefined;
  }
  if (survey.ids.length < MIN_TO_EXTRAPOLATE) survey.weights.fill(1);
  return survey;
}

/** The surveyed messages as `m`, for a FROM clause, and their estimated number as an aggregate. */
export function surveyed({ ids, weights }: Survey): { from: Sql; count: Sql } {
  return { from: messagesWithIds(ids), count: sql`round(sum((${weights}::float8[])[c.nth]))` };
}

export function countOf({ weights, exact }: Survey): Count {
  return { count: Math.round(weights.reduce((sum, weight) => sum + weight, 0)), exact };
}

export async function countMatches(scope: Scope, query: Query): Promise<Count> {
  const cells = await censusOf(scope, query);
  return cells ? totalOf(cells) : countOf(await surveyMatches(scope, query, COUNT_BOUND));
}
