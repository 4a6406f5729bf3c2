import { MASK, type Masks } from '../payloads/mask';
import { isCovered } from '../payloads/paths';
import { checkQuery, parseQuery } from './parse';
import { badQuery, type Query, termsOn } from './terms';

/** Such a term would match nothing, and its negation everything, so the reader is told instead. */
export function refuseMaskedTerms(query: Query, masks: Masks): void {
  const masked = termsOn(query, 'payload').find((term) => isCovered(term.path, masks));
  if (masked) throw badQuery(masked, 'This payload path is masked.', 'Only an admin can search it.');
}

/** Someone else's query, without the values that might be masked ones. Any other text is left as it is. */
export function maskQueryText(text: string, masks: Masks): string {
  if (masks.length === 0 || checkQuery(text)) return text;
  return termsOn(parseQuery(text), 'payload', 'error', 'group').reduceRight(
    (shown, { start, end }) => `${shown.slice(0, text.indexOf(':', start) + 1)}${MASK}${shown.slice(end)}`,
    text,
  );
}
