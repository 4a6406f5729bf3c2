import sql, { join, raw, type Sql } from 'sql-template-tag';
import { exactValue, fitsAny, type Pattern } from '@/lib/domain/patterns';
import { type Masks, maskPayload } from '@/lib/domain/payloads/mask';
import { payloadHas, telltale } from '@/lib/domain/payloads/scan';
import { allowedPlaces, type Condition, type Query, restrictsStatus, type Term } from '@/lib/domain/query/terms';
import { allErrorGroups } from './error-groups';
import { byId, isOverdue, messagesWithIds, placeJoin } from './lookups';
import { likeOf } from './names';
import { shownError } from './rows';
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

/** Undefined for what is judged elsewhere: statuses all at once, times as id bounds, payloads as text. */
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
  const { onTime, overdue } = allowedPlaces(query);
  const byStatus = restrictsStatus(query);
  if (byStatus)
    conditions.push(
      sql`p.place = ANY(CASE WHEN ${isOverdue(scope.overdueBefore)} THEN ${overdue}::text[] ELSE ${onTime}::text[] END)`,
    );
  const needsPlace = byStatus || terms.some(({ field }) => field === 'error' || field === 'group');

  const rows = await scope.db.query<{ id: string; size: number }>(sql`
    SELECT m.id, m.size FROM ${messagesWithIds(ids)} ${needsPlace ? placeJoin : raw('')}
    WHERE ${join([sql`true`, ...conditions], ' AND ')} ORDER BY c.nth`);
  return rows.map(({ id, size }) => ({ id: BigInt(id), size }));
}

interface Texts {
  id: string;
  size: number;
  payload: string;
  error: string | null;
  /** The label of its group, as the reader sees it. */
  group: string | null;
}

/** Judges what the reader would be shown, so that no query can probe for a masked value. */
function holds(term: Term, { payload, size, error, group }: Texts, masks: Masks): boolean {
  if (term.field === 'payload') return payloadHas(maskPayload(payload, masks), term.path, term.patterns);
  if (term.field === 'group') return group !== null && term.values.includes(group);
  if (term.field !== 'error' || error === null) return false;
  const patterns = term.patterns.map((pattern) => pattern.map((piece) => piece.toLowerCase()));
  return fitsAny(shownError(error, payload, size, masks).toLowerCase(), patterns);
}

/**
 * Those of the ids whose texts pass the terms. Postgres only sifts by substring, since its JSON
 * operators fail on \u0000 and lone surrogates anywhere in a payload.
 */
export async function passingPayloads(scope: Scope, terms: readonly Term[], ids: readonly bigint[]): Promise<bigint[]> {
  const { db, masks } = scope;
  const sieves = terms.flatMap((term) => {
    if (term.field !== 'payload' || term.negated) return [];
    const needles = [...new Set(term.patterns.map(telltale)), '\\'];
    return sql`(${join(
      needles.map((needle) => sql`strpos(m.payload, ${needle}) > 0`),
      ' OR ',
    )})`;
  });
  const errors = terms.some((term) => term.field !== 'payload')
    ? byId('held', 'error, error_group, hold', 'm.id')
    : sql`(SELECT NULL AS error, NULL AS error_group, NULL AS hold)`;
  const rows = await db.query<Texts & { hold: string | null; queue: string }>(sql`
    SELECT m.id, m.size, m.payload, h.error, h.error_group AS "group", h.hold, m.queue
    FROM ${messagesWithIds(ids)} LEFT JOIN LATERAL ${errors} h ON true
    WHERE ${join([sql`true`, ...sieves], ' AND ')} ORDER BY c.nth`);
  // A group has one label for all its messages, which its oldest one's payload masks.
  const groups = terms.some(({ field }) => field === 'group') ? await allErrorGroups(scope) : [];
  const labelOf = ({ group, hold, queue, payload, size }: (typeof rows)[number]): string | null => {
    if (group === null) return null;
    if (!groups) return shownError(group, payload, size, masks);
    return groups.find((known) => known.label === group && known.hold === hold && known.queue === queue)?.error ?? null;
  };
  return rows
    .map((row) => ({ ...row, group: labelOf(row) }))
    .filter((row) => terms.every((term) => holds(term, row, masks) !== term.negated))
    .map((row) => BigInt(row.id));
}
