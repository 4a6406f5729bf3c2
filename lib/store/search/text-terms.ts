import sql, { join } from 'sql-template-tag';
import { fitsAny } from '@/lib/domain/patterns';
import { type Masks, maskPayload } from '@/lib/domain/payloads/mask';
import { payloadHas, telltale } from '@/lib/domain/payloads/match';
import type { Term } from '@/lib/domain/query/terms';
import { allErrorGroups } from './error-groups';
import { byId, messagesWithIds } from './lookups';
import { shownError } from './payloads';
import type { Scope } from './scope';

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
