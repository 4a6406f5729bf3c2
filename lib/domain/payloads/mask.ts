import { type Actor, hasRole } from '../actors';
import { errorGroup } from '../failures';
import { type PayloadPath, parsePayloadPath } from './paths';
import { scalarsAt, scalarText, valuesAt } from './scan';

export const MASK = '[masked]';
/** A shorter value is hidden only where it stands alone, or "1" would shred every error. */
const MIN_EMBEDDED_LENGTH = 4;

/** The paths that are hidden from one reader. */
export type Masks = readonly PayloadPath[];

export function masksFor(outbox: { maskedPaths: readonly string[] }, actor: Pick<Actor, 'role'>): Masks {
  if (hasRole(actor, 'admin')) return [];
  return outbox.maskedPaths
    .flatMap((path) => [path, path.replace(/^\s*payload(?=[.[])/i, '')])
    .map(parsePayloadPath)
    .filter((path) => path.length > 0);
}

/** Replaces the masked values and leaves every other character as it was. The text may be cut short. */
export function maskPayload(json: string, masks: Masks): string {
  if (masks.length === 0) return json;
  // No path reaches into a document that is kept as a string, as an attached row with broken JSON is.
  if (/^\s*"(\s|\\[nrt])*[{[]/.test(json)) return `"${MASK}"`;
  let masked = '';
  let copied = 0;
  for (const { start, end } of valuesAt(json, masks)) {
    masked += `${json.slice(copied, start)}"${MASK}"`;
    copied = end;
  }
  return masked + json.slice(copied);
}

/** The ways in which an error may spell a value. */
function spellings(token: string): string[] {
  const text = scalarText(token).trim();
  if (!token.startsWith('"')) return /\d/.test(token) ? [token, String(Number(token))] : [];
  const encoded = encodeURIComponent(text.replace(/\p{Surrogate}/gu, ''));
  const inForm = new URLSearchParams({ '': text }).toString().slice(1);
  const inQuery = Object.assign(new URL('http://host'), { search: text }).search.slice(1);
  const inUrls = [encoded, inForm, inQuery, encodeURI(decodeURIComponent(encoded))];
  const grouped = [text, ...inUrls].map(errorGroup).filter((group) => /\p{L}/u.test(group.replace(/<\w+>/g, '')));
  return [text, token.slice(1, -1), JSON.stringify(text).slice(1, -1), ...inUrls, ...grouped];
}

/** Lower case, with every character left at its index. */
function folded(text: string): string {
  return text.replaceAll('İ', 'i').toLowerCase();
}

function markEchoes(text: string, secret: string, hidden: Uint8Array): void {
  const isWordCharacter = (at: number): boolean => /[\p{L}\p{N}]/u.test(text.charAt(at));
  for (let at = text.indexOf(secret); at >= 0; at = text.indexOf(secret, at + 1)) {
    const end = at + secret.length;
    if (secret.length >= MIN_EMBEDDED_LENGTH || !(isWordCharacter(at - 1) || isWordCharacter(end)))
      hidden.fill(1, at, end);
  }
  // Errors are cut to a length, which may leave the start of a value at their end.
  const opening = secret.slice(0, MIN_EMBEDDED_LENGTH);
  for (let at = text.indexOf(opening, text.length - secret.length); at >= 0; at = text.indexOf(opening, at + 1)) {
    if (secret.length > MIN_EMBEDDED_LENGTH && secret.startsWith(text.slice(at))) hidden.fill(1, at);
  }
}

export type Scrub = (text: string) => string;

/** Gives a function that hides these payloads' masked values wherever an error, a stack or a note repeats them. */
export function scrubberFor(payloads: readonly string[], masks: Masks): Scrub {
  if (masks.length === 0) return (text) => text;
  const tokens = new Set(payloads.flatMap((payload) => [...scalarsAt(payload, masks)]));
  const secrets = new Set([...tokens].flatMap(spellings).filter(Boolean).map(folded));
  return (text) => {
    const hidden = new Uint8Array(text.length);
    const searched = folded(text);
    for (const secret of secrets) markEchoes(searched, secret, hidden);
    let shown = '';
    for (let at = 0; at < text.length; at += 1) {
      if (!hidden[at]) shown += text[at];
      else if (!hidden[at - 1]) shown += MASK;
    }
    return shown;
  };
}
