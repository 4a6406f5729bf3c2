import sql, { join, raw, type Sql } from 'sql-template-tag';
import { exactValue, type Pattern } from '@/lib/domain/patterns';
import { allowedStandings, allStandings } from '@/lib/domain/query/standings';
import type { Condition, Query, Term } from '@/lib/domain/query/terms';
import { messagesWithIds, placeJoin, standingAt } from './lookups';
import { likeOf } from './names';
import type { Scope } from './scope';

/**
 * Whether a term can only be judged on the message's texts: errors may repeat masked values, and in the C locale
 * Postgres knows the cases of ASCII letters only.
 */
export function needsPayload(term: Term, { masks }: Scope): boolean {
  if (term.field === 'error' && /\P{ASCII}/u.test(term.patterns.join())) return true;
  return term.field === 'payload' || (masks.length > 0 && (term.field === 'error' || term.field === 'group'));
}

function fits(column: Sql, patterns: readonly Pattern[]): Sql {
  const globs = patterns.filter((pattern) => pattern.length > 1).map(likeOf);
  return sql`(${column} = ANY(${patterns.flatMap((pattern) => exactValue(pattern) ?? [])}::text[])
    OR ${column} LIKE ANY(${globs}::text[]))`;
}

/** Undefined for what is judged elsewhere: standings all at once, times as id bounds, payloads as text. */
function conditionSql(condition: Condition): Sql | undefined {
  switch (condition.field) {
    case 'topic':
    case 'queue':
    case 'key':
    case 'tenant':
      // A missing key or tenant is found by "", and not by *.
      return sql`coalesce(${fits(raw(`m.${condition.field}`), condition.patterns)},
        ${condition.patterns.some((pattern) => exactValue(pattern) === '')})`;
    case 'identity':
      return sql`m.id = ANY(${condition.ids}::bigint[]) OR m.event_id = ANY(${condition.events}::uuid[])
        OR ${fits(sql`m.key`, condition.keys)}`;
    case 'error':
      return sql`p.error ILIKE ANY(${condition.patterns.map(likeOf)}::text[])`;
    case 'group':
      return sql`p.error_group = ANY(${condition.values}::text[])`;
    default:
      return undefined;
  }
}

export interface Candidate {
  id: bigint;
  size: number;
}

/** Those of the ids that pass every term which needs no payload, in the order given. */
export async function filterIds(scope: Scope, query: Query, ids: readonly bigint[]): Promise<Candidate[]> {
  const terms = query.terms.filter((term) => !needsPayload(term, scope));
  const conditions = terms.flatMap((term) => {
    const condition = conditionSql(term);
    return condition ? sql`(${condition}) IS ${raw(term.negated ? 'NOT TRUE' : 'TRUE')}` : [];
  });
  const allowed = allowedStandings(query);
  const byStanding = allowed.length < allStandings.length;
  if (byStanding) conditions.push(sql`${standingAt(scope.overdueBefore)} = ANY(${allowed}::text[])`);
  const needsPlace = byStanding || terms.some(({ field }) => field === 'error' || field === 'group');

  const rows = await scope.db.query<{ id: string; size: number }>(sql`
    SELECT m.id, m.size FROM ${messagesWithIds(ids)} ${needsPlace ? placeJoin : raw('')}
    WHERE ${join([sql`true`, ...conditions], ' AND ')} ORDER BY c.nth`);
  return rows.map(({ id, size }) => ({ id: BigInt(id), size }));
}
