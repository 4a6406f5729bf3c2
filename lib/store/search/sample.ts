import { EXACT_IN_DOUBT, estimate, lowerBound, type Sighting } from '@/lib/domain/counts';
import { type Count, DEFAULT_SCAN } from '@/lib/domain/messages';
import type { Query } from '@/lib/domain/query/terms';
import { filterIds, passingPayloads } from './filter';
import { intersect } from './intersect';
import { inPayloadBatches } from './masking';
import { BYTES_PER_EXAMINED, beyond, findMatches } from './matches';
import { EVERY_MESSAGE, type Plan, planSearch } from './plan';
import type { Scope } from './scope';
import { type IdRange, lesser, readStreams, type Source } from './streams';

// Counts what no tally covers. docs/search-planner.md explains the steps.

/** So many of the newest matches are read before anything is estimated. */
const NEWEST = 1_000;
/** So few matches are worth counting in full even where an estimate would do. */
const FEW = 10_000;
const WINDOWS = 512;
const FIRST_WIDTH = 2;
const MAX_WIDTH = 256;
const WANTED_HITS = 1_200;
const MAX_CANDIDATES = 8_000;
/** A source with more streams costs more to read in every window than it saves. */
const MAX_STREAMS = 8;

/** One window of `width` ids in every `stride` ids of a range. */
interface Windows {
  range: IdRange;
  width: number;
  stride: number;
}

/** Some of a query's matches: all that lie above `windows`, and those inside them. */
export interface Sample {
  ids: bigint[];
  /** True when it has every match. */
  exact: boolean;
  windows?: Windows;
}

const lengthOf = ({ low, high }: IdRange): number => Number(high - low + 1n);

/** Strides come in a few sizes and start at their multiples, so a count does not jump about as messages arrive. */
function windowsOver(range: IdRange, width: number, count: number): Windows {
  const stride = Math.max(1, Math.ceil(2 ** (Math.ceil(4 * Math.log2(lengthOf(range) / count)) / 4)));
  return { range, width: Math.min(Math.ceil(width), MAX_WIDTH, stride), stride };
}

const strideOf = (id: bigint, { stride }: Windows): number => Number(id / BigInt(stride));

/** A fixed random number from 0 to 1 for each `n`, so that windows do not fall in step with a pattern in the traffic. */
function scatter(n: number): number {
  return Math.abs(Math.sin(n + 1) * 1e6) % 1;
}

function rangesOf(windows: Windows): IdRange[] {
  const { range, width, stride } = windows;
  const ranges: IdRange[] = [];
  for (let n = strideOf(range.low, windows); n <= strideOf(range.high, windows); n += 1) {
    const low = BigInt(n) * BigInt(stride) + BigInt(Math.floor(scatter(n) * (stride - width + 1)));
    ranges.push({ low: low > range.low ? low : range.low, high: lesser(low + BigInt(width - 1), range.high) });
  }
  return ranges;
}

function sightingOf(ids: readonly bigint[], windows: Windows): Sighting {
  const first = strideOf(windows.range.low, windows);
  const hits = new Array<number>(strideOf(windows.range.high, windows) - first + 1).fill(0);
  const inside = ids.filter((id) => id <= windows.range.high).map((id) => strideOf(id, windows) - first);
  for (const at of inside) hits[at] = (hits[at] ?? 0) + 1;
  return { ...windows, counted: ids.length - inside.length, hits };
}

/** How many matches the sample stands for, or some of its ids do. */
export function countIn({ ids, exact, windows }: Sample, among: readonly bigint[] = ids): Count {
  if (exact) return { count: among.length, exact };
  return windows ? estimate(sightingOf(among, windows)).shown : lowerBound(among.length);
}

/** The ids in the windows that every one of the sources holds. */
async function readWindows({ db }: Scope, sources: readonly Source[], windows: Windows): Promise<bigint[]> {
  const ranges = rangesOf(windows);
  const first = strideOf(windows.range.low, windows);
  const isInside = (id: bigint): boolean => {
    const range = ranges[strideOf(id, windows) - first];
    return range !== undefined && id >= range.low && id <= range.high;
  };
  let common: bigint[] | undefined;
  for (const { ids, streams } of sources) {
    const reads = streams.map((stream) => ({ stream, limit: windows.width }));
    const held = new Set([...ids.filter(isInside), ...(await readStreams(db, reads, ranges, 'oldest')).flat()]);
    common = common?.filter((id) => held.has(id)) ?? [...held];
  }
  return common ?? [];
}

/** The matches in the windows, and how many candidates had to be checked. Undefined if their payloads are too large. */
async function matchesIn(
  scope: Scope,
  plan: Plan,
  windows: Windows,
): Promise<{ ids: bigint[]; checked: number } | undefined> {
  const sources = plan.sources.filter(({ streams }) => streams.length <= MAX_STREAMS);
  const found = await readWindows(scope, sources.length > 0 ? sources : [EVERY_MESSAGE], windows);
  const checked = found.length;
  if (plan.exact && sources.length === plan.sources.length) return { ids: found, checked };
  const candidates = await filterIds(scope, plan.query, found);
  if (plan.payloadTerms.length === 0) return { ids: candidates.map(({ id }) => id), checked };
  if (candidates.reduce((sum, { size }) => sum + size, 0) > DEFAULT_SCAN * BYTES_PER_EXAMINED) return undefined;
  const ids: bigint[] = [];
  for (const batch of inPayloadBatches(candidates))
    ids.push(
      ...(await passingPayloads(
        scope,
        plan.payloadTerms,
        batch.map(({ id }) => id),
      )),
    );
  return { ids, checked };
}

/** Narrow windows first. If they leave the count in doubt, windows that are wide enough to meet many matches. */
async function sampleRest(scope: Scope, plan: Plan, newest: bigint[]): Promise<Sample> {
  const narrow = windowsOver(plan.range, FIRST_WIDTH, WINDOWS);
  const first = await matchesIn(scope, plan, narrow);
  if (!first) return { ids: newest, exact: false };
  const sample = { ids: [...newest, ...first.ids], exact: false, windows: narrow };
  if (!countIn(sample).atLeast) return sample;

  const growth = Math.min(WANTED_HITS / first.ids.length, MAX_CANDIDATES / first.checked);
  // Where matches are common, more windows help against bursts. Where they are rare, only wider ones are affordable.
  const more = Math.min(growth, first.ids.length > WINDOWS / 4 ? 4 : 1);
  const wide = windowsOver(plan.range, (FIRST_WIDTH * growth) / more, WINDOWS * more);
  const second = await matchesIn(scope, plan, wide);
  return second ? { ids: [...newest, ...second.ids], exact: false, windows: wide } : sample;
}

/** The history may reach far below the oldest candidate, and windows down there would be wasted. */
async function trimmed({ db }: Scope, plan: Plan): Promise<Plan> {
  for await (const { reached } of intersect(db, plan.sources, plan.range, 'oldest', 1))
    return { ...plan, range: { ...plan.range, low: reached } };
  return plan;
}

/** Finds every match where that is cheap, and otherwise a sample of them. */
export async function sampleMatches(scope: Scope, query: Query): Promise<Sample> {
  const plan = await planSearch(scope, query);
  const newest = await findMatches(scope, plan, { order: 'newest', wanted: NEWEST, bound: DEFAULT_SCAN });
  if (newest.stoppedAt === undefined) return { ids: newest.ids, exact: true };

  const rest = await trimmed(scope, beyond(plan, newest.stoppedAt, 'newest'));
  const sample = await sampleRest(scope, rest, newest.ids);
  if (!sample.windows) return sample;
  const { likely, shown } = estimate(sightingOf(sample.ids, sample.windows));
  if (likely > (shown.atLeast ? EXACT_IN_DOUBT : FEW)) return sample;

  const pace = newest.examined / lengthOf({ low: newest.stoppedAt, high: plan.range.high });
  const isAffordable = (plan.exact && plan.sources.length === 1) || pace * lengthOf(rest.range) <= EXACT_IN_DOUBT;
  const bound = isAffordable ? EXACT_IN_DOUBT : DEFAULT_SCAN - newest.examined;
  if (bound <= 0) return sample;
  const older = await findMatches(scope, rest, { order: 'newest', wanted: bound, bound });
  return older.stoppedAt === undefined ? { ids: [...newest.ids, ...older.ids], exact: true } : sample;
}

/** Estimates one source's ids in a range from a single, small sample. `guess` is roughly how many it holds. */
export async function countSource(scope: Scope, source: Source, range: IdRange, guess: number): Promise<Count> {
  const windows = windowsOver(range, (WANTED_HITS * lengthOf(range)) / guess / WINDOWS, WINDOWS / 2);
  return countIn({ ids: await readWindows(scope, [source], windows), exact: false, windows });
}
