import { formatTerm } from '@/lib/domain/query/format';
import { checkQuery, parseQuery } from '@/lib/domain/query/parse';
import { allowedStatuses, type Term, tabFields, termsOn } from '@/lib/domain/query/terms';
import { momentAt } from '@/lib/domain/query/times';
import type { State } from '@/lib/domain/states';

/** The query's text is the one source of the view. Tabs, facets and the time range read it and rewrite it here. */

export type FacetField = 'state' | 'cause' | 'progress' | 'queue' | 'topic' | 'tenant';

function asserted<Field extends Term['field']>(q: string, fields: Field[]): (Term & { field: Field })[] {
  return checkQuery(q) ? [] : termsOn(parseQuery(q), ...fields).filter((term) => !term.negated);
}

/** The query with `replacement` in place of what it asked of these fields. */
export function withTerms(q: string, fields: readonly Term['field'][], replacement: string): string {
  // Negated terms go too, because the count beside a tab or a value leaves out every term on its field.
  const terms = checkQuery(q) ? [] : termsOn(parseQuery(q), ...fields);
  const kept = [0, ...terms.map(({ end }) => end)].map((from, index) => q.slice(from, terms[index]?.start).trim());
  const [before, ...after] = kept;
  return [before, replacement, ...after].filter(Boolean).join(' ');
}

/** The exact values that the query asks for. Patterns with a wildcard are not among them. */
export function chosenValues(q: string, field: FacetField): string[] {
  return asserted(q, [field]).flatMap((term): string[] =>
    'values' in term ? term.values : term.patterns.filter((pattern) => pattern.length === 1).flat(),
  );
}

/** The state that every match must have, however the query says so. */
export function onlyState(q: string): State | undefined {
  const open = new Set((checkQuery(q) ? [] : allowedStatuses(parseQuery(q))).map(({ state }) => state));
  return open.size === 1 ? [...open][0] : undefined;
}

export function withValueToggled(q: string, field: FacetField, value: string): string {
  const chosen = chosenValues(q, field);
  const values = chosen.includes(value) ? chosen.filter((other) => other !== value) : [...chosen, value];
  const term = values.length > 0 ? formatTerm(field, ...values) : '';
  if (field !== 'cause' && field !== 'progress') return withTerms(q, [field], term);
  return withTerms(q, tabFields, `state:${field === 'cause' ? 'stuck' : 'sent'} ${term}`.trim());
}

/** The query's `after:` and `before:` terms, as they were typed. */
export function periodOf(q: string): string {
  return asserted(q, ['after', 'before'])
    .map(({ start, end }) => q.slice(start, end))
    .join(' ');
}

export function periodTerms(from: number, to: number): string {
  const spell = (time: number): string => new Date(time).toISOString().replace('.000Z', 'Z');
  return `after:${spell(from)} before:${spell(to)}`;
}

export interface QueryProps {
  q: string;
  onSearch(q: string): void;
}

/** The query's period as two times. An open start is an hour before the end, and an open end is now. */
export function periodBounds(q: string): [from: Date, to: Date] {
  const now = new Date();
  const [from, to = now] = (['after', 'before'] as const).map((field) =>
    asserted(q, [field])
      .map(({ moment }) => momentAt(moment, now))
      .at(0),
  );
  return [from ?? momentAt({ agoMs: 3_600_000 }, to), to];
}
