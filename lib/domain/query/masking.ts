import { MASK, type Masks, replaced } from '../payloads/mask';
import { isCovered } from '../payloads/paths';
import { checkQuery, parseQuery } from './parse';
import { badQuery, type Query, type Term, termsOn } from './terms';

/** Such a term would match nothing, and its negation everything, so the reader is told instead. */
export function refuseMaskedTerms(query: Query, masks: Masks): void {
  const masked = termsOn(query, 'payload').find((term) => isCovered(term.path, masks));
  if (masked) throw badQuery(masked, 'This payload path is masked.', 'Only an admin can search it.');
}

/** Whether a term is about text that may repeat a masked value. */
export function mayRepeatMaskedValue(term: Term): boolean {
  return term.field === 'identity' ? term.keys.length > 0 : ['error', 'group', 'key', 'tenant'].includes(term.field);
}

/**
 * Someone else's query, without the values that might be masked ones. Text that may be no query at all, such as a
 * queue's name in the audit log, keeps its bare words.
 */
export function maskQueryText(text: string, masks: Masks, { isQuery = true } = {}): string {
  return masks.length === 0 || checkQuery(text) ? text : withoutValues(text, MASK, { isQuery });
}

/** A query with `mask` in place of its payload, error, group, key and tenant values. */
export function withoutValues(text: string, mask: string, { isQuery = true } = {}): string {
  const values = parseQuery(text).terms.flatMap((term) => {
    const isWord = term.field === 'identity';
    if (!(term.field === 'payload' || mayRepeatMaskedValue(term)) || (isWord && !isQuery)) return [];
    if (isWord) return { ...term, replacement: term.negated ? `-${mask}` : mask };
    return { start: text.indexOf(':', term.start) + 1, end: term.end, replacement: mask };
  });
  return replaced(text, values);
}
