import sql, { join, raw, type Sql } from 'sql-template-tag';
import { exactValue, fitsAny, type Pattern } from '@/lib/domain/patterns';
import { type Masks, maskPayload } from '@/lib/domain/payloads/mask';
import { payloadHas, requiredText } from '@/lib/domain/payloads/scan';
import type { Scrubber } from '@/lib/domain/payloads/scrub';
import { mayRepeatMaskedValue } from '@/lib/domain/query/masking';
import {
  allowedPlaces,
  allowedProgress,
  type Condition,
  type Query,
  restrictsProgress,
  restrictsStatus,
  type Term,
} from '@/lib/domain/query/terms';
import { isInChain } from './chain';
import { byId, isOverdue, messagesWithIds, placeJoin, progressOf } from './lookups';
import { type Contents, contentColumns, type GroupKey, scrubbersFor, withShownLabels } from './masking';
import { likeOf } from './names';
import type { Scope } from './scope';

// The indexes give candidates. These filters check them: first in Postgres, then here, on their payloads.

/** Whether a term is tested here and not in Postgres. */
export function needsPayload(term: Term, { masks }: Scope): boolean {
  // In the C locale, Postgres knows the cases of ASCII letters only.
  if (term.field === 'error' && /\P{ASCII}/u.test(term.patterns.join())) return true;
  return term.field === 'payload' || (masks.length > 0 && mayRepeatMaskedValue(term));
}

function fits(column: Sql, patterns: readonly Pattern[]): Sql {
  const globs = patterns.filter((pattern) => pattern.length > 1).map(likeOf);
  return sql`(${column} = ANY(${patterns.flatMap((pattern) => exactValue(pattern) ?? [])}::text[])
    OR ${column} LIKE ANY(${globs}::text[]))`;
}

/** A missing key or tenant is found by "", and not by a star. */
function asksForNone(patterns: readonly Pattern[]): boolean {
  return patterns.some((pattern) => exactValue(pattern) === '');
}

/** Undefined for what is tested elsewhere: statuses all at once, times as id bounds, payloads as text. */
function conditionSql(condition: Condition): Sql | undefined {
  switch (condition.field) {
    case 'topic':
    case 'queue':
    case 'key':
    case 'tenant':
      return sql`coalesce(${fits(raw(`m.${condition.field}`), condition.patterns)}, ${asksForNone(condition.patterns)})`;
    case 'identity':
      return sql`m.id = ANY(${condition.ids}::bigint[]) OR m.event_id = ANY(${condition.events}::uuid[])
        OR ${fits(sql`m.key`, condition.keys)}`;
    case 'chain':
      return isInChain(condition);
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
  if (restrictsProgress(query))
    conditions.push(sql`(p.place <> 'sent' OR ${progressOf} = ANY(${allowedProgress(query)}::text[]))`);
  const needsPlace = byStatus || terms.some(({ field }) => field === 'error' || field === 'group');

  const rows = await scope.db.query<{ id: string; size: number }>(sql`
    SELECT m.id, m.size FROM ${messagesWithIds(ids)} ${needsPlace ? placeJoin : raw('')}
    WHERE ${join([sql`true`, ...conditions], ' AND ')} ORDER BY c.nth`);
  return rows.map(({ id, size }) => ({ id: BigInt(id), size }));
}

interface Texts extends Contents, GroupKey {
  id: string;
  eventId: string;
  error: string | null;
}

/** Judges what the reader would be shown, so that no query can confirm a guess at a masked value. */
function holds(
  term: Term,
  row: Texts & { shownLabel: string | null },
  masks: Masks,
  scrubberOf: (row: Texts) => Scrubber,
): boolean {
  // No query can hold a NUL, so only a star matches the masked part of a name.
  const nameFits = (name: string | null, patterns: Pattern[]): boolean =>
    name !== null && fitsAny(scrubberOf(row).name(name, '\0'), patterns);
  switch (term.field) {
    case 'payload':
      return payloadHas(maskPayload(row.payload, masks), term.path, term.patterns);
    case 'group':
      return row.shownLabel !== null && term.values.includes(row.shownLabel);
    case 'error': {
      const patterns = term.patterns.map((pattern) => pattern.map((piece) => piece.toLowerCase()));
      return row.error !== null && fitsAny(scrubberOf(row).text(row.error).toLowerCase(), patterns);
    }
    case 'key':
    case 'tenant':
      return row[term.field] === null ? asksForNone(term.patterns) : nameFits(row[term.field], term.patterns);
    case 'identity':
      return term.ids.includes(row.id) || term.events.includes(row.eventId) || nameFits(row.key, term.keys);
    default:
      return false;
  }
}

/**
 * Those of the ids whose texts pass the terms. Postgres only narrows them by substring, since its JSON
 * operators fail on \u0000 and lone surrogates anywhere in a payload.
 */
export async function passingPayloads(scope: Scope, terms: readonly Term[], ids: readonly bigint[]): Promise<bigint[]> {
  const { db, masks } = scope;
  const substrings = terms.flatMap((term) => {
    if (term.field !== 'payload' || term.negated) return [];
    const needles = [...new Set(term.patterns.map(requiredText)), '\\'];
    return sql`(${join(
      needles.map((needle) => sql`strpos(m.payload, ${needle}) > 0`),
      ' OR ',
    )})`;
  });
  const asks = (...fields: Term['field'][]): boolean => terms.some(({ field }) => fields.includes(field));
  const errors = asks('error', 'group')
    ? byId('held', `error, ${asks('group') ? 'error_group' : 'NULL'} AS label, hold`, 'm.id')
    : sql`(SELECT NULL AS error, NULL AS label, NULL AS hold)`;
  const rows = await db.query<Texts>(sql`
    SELECT m.id, m.event_id AS "eventId", m.queue, ${contentColumns(masks)}, h.*
    FROM ${messagesWithIds(ids)} LEFT JOIN LATERAL ${errors} h ON true
    WHERE ${join([sql`true`, ...substrings], ' AND ')} ORDER BY c.nth`);
  const scrubberOf = await scrubbersFor(db, masks, asks('error', 'key', 'tenant', 'identity') ? rows : []);
  return (await withShownLabels(scope, rows))
    .filter((row) => terms.every((term) => holds(term, row, masks, scrubberOf) !== term.negated))
    .map((row) => BigInt(row.id));
}
