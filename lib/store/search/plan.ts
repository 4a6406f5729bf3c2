import sql, { join } from 'sql-template-tag';
import { refuseMaskedTerms } from '@/lib/domain/query/masking';
import { nameFields, type Query, type Term, termsOn } from '@/lib/domain/query/terms';
import { momentAt } from '@/lib/domain/query/times';
import { chainSource } from './chain';
import { needsPayload } from './filter';
import { nameSource } from './names';
import { oncePerScope, type Scope } from './scope';
import { errorSource, statusSource } from './status-sources';
import type { IdRange, Source } from './streams';

export interface Plan {
  query: Query;
  range: IdRange;
  /** A match is in every one of them. There is at least one. */
  sources: Source[];
  /** True when being in every source is all that a match takes. */
  exact: boolean;
  payloadTerms: Term[];
}

export const EVERY_MESSAGE: Source = { ids: [], streams: [{ index: 'messages', values: [] }], exact: true };

const allIds = oncePerScope(async ({ db }): Promise<IdRange> => {
  const [ends] = await db.query<{ low: string | null; high: string | null }>(
    sql`SELECT min(id) AS low, max(id) AS high FROM outdeck.messages`,
  );
  return { low: BigInt(ends?.low ?? 1), high: BigInt(ends?.high ?? 0) };
});

/** Ids rise with commit time, so times become bounds on ids. */
export async function idRange(scope: Scope, query: Query): Promise<IdRange> {
  const range = { ...(await allIds(scope)) };
  const terms = termsOn(query, 'after', 'before');
  if (terms.length === 0) return range;
  const edges = await scope.db.query<{ id: string | null; isLow: boolean }>(
    join(
      terms.map(
        ({ field, negated, moment }) => sql`
          SELECT outdeck.first_id_after(${momentAt(moment, scope.now)}::timestamptz - interval '1 us') AS id,
                 ${(field === 'after') !== negated}::boolean AS "isLow"`,
      ),
      ' UNION ALL ',
    ),
  );
  const pastTheEnd = range.high + 1n;
  for (const { id, isLow } of edges) {
    const edge = id === null ? pastTheEnd : BigInt(id);
    if (isLow && edge > range.low) range.low = edge;
    if (!isLow && edge <= range.high) range.high = edge - 1n;
  }
  return range;
}

export async function planSearch(scope: Scope, query: Query): Promise<Plan> {
  refuseMaskedTerms(query, scope.masks);
  const range = await idRange(scope, query);
  const wanted: (Source | undefined)[] = [];
  for (const term of termsOn(query, ...nameFields, 'identity')) wanted.push(await nameSource(scope, term));
  for (const term of termsOn(query, 'chain')) wanted.push(term.negated ? undefined : await chainSource(scope, term));
  for (const term of termsOn(query, 'error', 'group')) {
    const labels = term.field === 'group' ? term.values : undefined;
    wanted.push(term.negated ? undefined : await errorSource(scope, query, labels));
  }
  const byStatus = await statusSource(scope, query);
  if (byStatus) wanted.push(byStatus);

  const sources = wanted.filter((source) => source !== undefined);
  const payloadTerms = query.terms.filter((term) => needsPayload(term, scope));
  const exact = payloadTerms.length === 0 && wanted.every((source) => source?.exact);
  return { query, range, sources: sources.length > 0 ? sources : [EVERY_MESSAGE], exact, payloadTerms };
}
