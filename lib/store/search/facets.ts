import sql, { raw } from 'sql-template-tag';
import { lowerBound, totalOf } from '@/lib/domain/counts';
import type { Count, Facet, Facets } from '@/lib/domain/messages';
import { exactValue } from '@/lib/domain/patterns';
import {
  allowedPlaces,
  allowedProgress,
  type Query,
  statusFields,
  tabFields,
  termsOn,
  withCondition,
  withoutFields,
} from '@/lib/domain/query/terms';
import { causes, type Progress, progresses, type StoredPlace, states, statusOf } from '@/lib/domain/states';
import { countByPlace } from './counts';
import { isOverdue, messagesWithIds, placeJoin, progressOf } from './lookups';
import { visibleNames } from './masking';
import { findMatches } from './matches';
import { namesStartingWith } from './names';
import { idRange, planSearch } from './plan';
import { countIn, type Sample, sampleMatches } from './sample';
import type { Scope } from './scope';
import { parseIds } from './streams';

const MAX_VALUES = 20;
/** A cause that a sample of the stuck leaves in doubt is counted up to here. */
const MAX_RARE_CAUSE = 1_000;
/** Where only a period is asked for, so many names are counted in their own index, over so many entries in all. */
const MAX_INDEXED_NAMES = 200;
const MAX_INDEXED_ROWS = 120_000;
const MAX_INDEXED_PER_NAME = 20_000;

type NameFacet = 'queue' | 'topic' | 'tenant';
type Counts = Map<string, Count>;

/** Reads the facets of one query. Queries that mean the same share one sample, so their counts agree. */
class FacetReader {
  private readonly samples = new Map<string, Sample>();
  private readonly names = new Map<Sample, (Record<NameFacet, string | null> & { ids: string })[]>();

  constructor(private readonly scope: Scope) {}

  async count(query: Query): Promise<Count> {
    const counts = await countByPlace(this.scope, query);
    return counts ? totalOf(counts) : countIn(await this.sample(query));
  }

  /** Each state, cause and progress is counted as the query that choosing it opens. */
  async statusFacets(query: Query): Promise<Pick<Facets, 'state' | 'cause' | 'progress'>> {
    const open = withoutFields(query, ...tabFields);
    const isTallied = (await countByPlace(this.scope, open)) !== undefined;
    const whole = isTallied ? undefined : await this.sample(open);
    const stuck = withCondition(open, { field: 'state', values: ['stuck'] });
    const seen = whole && (await this.byStatus(whole.exact ? whole : await this.sample(stuck)));
    const facets: Pick<Facets, 'state' | 'cause' | 'progress'> = { state: [], cause: [], progress: [] };
    for (const value of states) {
      const narrowed = withCondition(open, { field: 'state', values: [value] });
      facets.state.push({ value, ...((whole?.exact && seen?.get(value)) || (await this.count(narrowed))) });
    }
    for (const value of causes) {
      const narrowed = withCondition(open, { field: 'cause', values: [value] });
      const count = seen?.get(value) ?? (await this.count(narrowed));
      facets.cause.push({
        value,
        ...(count.count < MAX_RARE_CAUSE && !count.exact ? await this.countRare(narrowed) : count),
      });
    }
    for (const value of progresses) {
      // Where no job is unfinished, the done messages are the sent ones, whose sample is at hand.
      const isAllSent = value === 'done' && facets.progress.every(({ count, exact }) => exact && count === 0);
      const narrowed = withCondition(
        open,
        isAllSent ? { field: 'state', values: ['sent'] } : { field: 'progress', values: [value] },
      );
      facets.progress.push({ value, ...((whole?.exact && seen?.get(value)) || (await this.count(narrowed))) });
    }
    return facets;
  }

  async nameFacet(query: Query, field: NameFacet): Promise<Facet> {
    const open = withoutFields(query, field);
    const counts = await this.byName(open, field);
    const largest = [...counts].sort(([a, x], [b, y]) => y.count - x.count || a.localeCompare(b)).slice(0, MAX_VALUES);
    const names = largest.map(([name]) => name);
    const offered = field === 'tenant' ? await visibleNames(this.scope, field, names) : names;
    const facet = largest.filter(([value]) => offered.includes(value)).map(([value, count]) => ({ value, ...count }));
    // The values that the query names are always there, however rare.
    const named = termsOn(query, field).flatMap(({ patterns }) => patterns.flatMap((one) => exactValue(one) ?? []));
    for (const value of [...new Set(named)].slice(0, MAX_VALUES)) {
      const at = facet.findIndex((entry) => entry.value === value);
      if (facet[at]?.exact) continue;
      const count = await this.count(withCondition(open, { field, patterns: [[value]] }));
      facet[at < 0 ? facet.length : at] = { value, ...count };
    }
    return facet;
  }

  private async sample(query: Query): Promise<Sample> {
    const terms = withoutFields(query, ...statusFields).terms.map(({ start, end, ...term }) => term);
    const meaning = JSON.stringify([
      allowedPlaces(query),
      allowedProgress(query),
      terms.map((term) => JSON.stringify(Object.entries(term).sort())).sort(),
    ]);
    const sample = this.samples.get(meaning) ?? (await sampleMatches(this.scope, query));
    this.samples.set(meaning, sample);
    return sample;
  }

  private async countRare(query: Query): Promise<Count> {
    const limits = { order: 'newest', wanted: MAX_RARE_CAUSE, bound: MAX_RARE_CAUSE * 2 } as const;
    const { ids, stoppedAt } = await findMatches(this.scope, await planSearch(this.scope, query), limits);
    return stoppedAt === undefined ? { count: ids.length, exact: true } : lowerBound(ids.length);
  }

  /** By state, by cause and by progress. */
  private async byStatus(sample: Sample): Promise<Counts> {
    const rows = await this.scope.db.query<{
      place: StoredPlace;
      overdue: boolean;
      progress: Progress | null;
      ids: string;
    }>(sql`
      SELECT p.place, ${isOverdue(this.scope.overdueBefore)} AS overdue, ${progressOf} AS progress, string_agg(m.id::text, ',') AS ids
      FROM ${messagesWithIds(sample.ids)} ${placeJoin} GROUP BY 1, 2, 3`);
    const idsOf = (value: string): bigint[] =>
      rows.flatMap(({ place, overdue, progress, ids }) => {
        const { state, cause } = statusOf(place, overdue);
        return state === value || cause === value || progress === value ? parseIds(ids) : [];
      });
    return new Map([...states, ...causes, ...progresses].map((value) => [value, countIn(sample, idsOf(value))]));
  }

  private async byName(open: Query, field: NameFacet): Promise<Counts> {
    const counts: Counts = new Map();
    const tallied = field === 'queue' && (await countByPlace(this.scope, open));
    if (tallied) {
      for (const part of tallied) counts.set(part.queue, totalOf([part, counts.get(part.queue) ?? totalOf([])]));
      return counts;
    }
    const sample = await this.sample(open);
    const rows =
      this.names.get(sample) ??
      (await this.scope.db.query(sql`
        SELECT queue, topic, tenant, string_agg(m.id::text, ',') AS ids FROM ${messagesWithIds(sample.ids)}
        GROUP BY GROUPING SETS (queue, topic, tenant)`));
    this.names.set(sample, rows);
    for (const { [field]: name, ids } of rows) if (name !== null) counts.set(name, countIn(sample, parseIds(ids)));
    if (sample.exact || withoutFields(open, 'after', 'before').terms.length > 0) return counts;
    return new Map([...counts, ...(await this.countInIndex(open, field, counts))]);
  }

  /** Finds the names that the sample missed, and counts those that it left in doubt. */
  private async countInIndex(open: Query, field: NameFacet, sampled: Counts): Promise<Counts> {
    const { db } = this.scope;
    const all = await namesStartingWith(db, field, '', MAX_INDEXED_NAMES + 1);
    const known = (name: string): number => sampled.get(name)?.count ?? 0;
    const doubtful = (all.length > MAX_INDEXED_NAMES ? [] : all).filter(
      (name) => (sampled.get(name)?.atLeast ?? true) && known(name) < MAX_INDEXED_PER_NAME,
    );
    if (doubtful.length === 0) return new Map();
    const bound = Math.min(MAX_INDEXED_PER_NAME, Math.floor(MAX_INDEXED_ROWS / doubtful.length));
    const { low, high } = await idRange(this.scope, open);
    const column = raw(field);
    const rows = await db.query<{ name: string; count: number }>(sql`
      SELECT name, (SELECT count(*)::int FROM (
        SELECT FROM outdeck.messages WHERE ${column} = ANY(ARRAY[name]) AND id >= ${low} AND id <= ${high}
        ORDER BY ${column}, id LIMIT ${bound + 1}
      ) counted) FROM unnest(${doubtful}::text[]) name`);
    const countOf = (name: string, count: number): Count =>
      count <= bound ? { count, exact: true } : lowerBound(Math.max(count, known(name)));
    return new Map(rows.filter(({ count }) => count > 0).map(({ name, count }) => [name, countOf(name, count)]));
  }
}

export async function readFacets(scope: Scope, query: Query): Promise<Facets> {
  const reader = new FacetReader(scope);
  return {
    total: await reader.count(query),
    ...(await reader.statusFacets(query)),
    queue: await reader.nameFacet(query, 'queue'),
    topic: await reader.nameFacet(query, 'topic'),
    tenant: await reader.nameFacet(query, 'tenant'),
  };
}
