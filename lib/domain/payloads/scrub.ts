import { ERASED } from '../erased-values';
import { errorGroup } from '../failures';
import { MASK, type Masks, maskedValues, maskPayload, replaced } from './mask';
import { type Span, scalarsIn, scalarText } from './scan';

// A masked value is often repeated outside the payload: in an error, the key, the tenant or a header.

/** A shorter value is hidden only where it stands alone, or "1" would shred every error. */
const MIN_EMBEDDED_LENGTH = 4;

/** The ways in which plain text may spell a value. */
function spellings(token: string): string[] {
  if (!token.startsWith('"')) return /^(true|false|null)$/.test(token) ? [] : [token, String(Number(token) || token)];
  const text = scalarText(token).trim();
  const escaped = JSON.stringify(text).slice(1, -1);
  const credential = text.replace(/^(Bearer|Basic) /i, '');
  return [text, token.slice(1, -1), escaped, JSON.stringify(escaped).slice(1, -1), credential];
}

function spellingsInUrls(token: string): string[] {
  const text = scalarText(token)
    .trim()
    .replace(/\p{Surrogate}/gu, '');
  const inForm = new URLSearchParams({ '': text }).toString().slice(1);
  const inQuery = Object.assign(new URL('http://host'), { search: text }).search.slice(1);
  return token.startsWith('"') ? [encodeURIComponent(text), encodeURI(text), inForm, inQuery] : [];
}

/** Lower case, with every character left at its index. */
function folded(text: string): string {
  return text.replaceAll('İ', 'i').toLowerCase();
}

function markRepeats(text: string, secret: string, hidden: Uint8Array): void {
  const isWordCharacter = (at: number): boolean => /[\p{L}\p{N}]/u.test(text.charAt(at));
  for (let at = text.indexOf(secret); at >= 0; at = text.indexOf(secret, at + 1)) {
    const end = at + secret.length;
    if (secret.length >= MIN_EMBEDDED_LENGTH || !(isWordCharacter(at - 1) || isWordCharacter(end)))
      hidden.fill(1, at, end);
  }
}

/** Errors are cut to a length, which may leave the start of a value at their end. */
function markCutRepeat(text: string, secret: string, hidden: Uint8Array): void {
  if (secret.length <= MIN_EMBEDDED_LENGTH) return;
  const opening = secret.slice(0, MIN_EMBEDDED_LENGTH);
  for (let at = text.indexOf(opening, text.length - secret.length); at >= 0; at = text.indexOf(opening, at + 1))
    if (secret.startsWith(text.slice(at))) hidden.fill(1, at);
}

/** Whether `erasedOriginal` wrote this in place of a payload. No JSON begins so. */
export const isErasedOriginal = (json: string): boolean => json.startsWith(ERASED);

/** The values that `erasedOriginal` left. Their paths are gone, so any of them may have been masked. */
export const valuesLeftIn = (erased: string): string[] => JSON.parse(erased.slice(ERASED.length));

/** Paths reach the headers as if they lay in the payload under `headers`. */
const HEADERS_PREFIX = '{"headers":';

/** Hides one message's masked values wherever else they appear. */
export class Scrubber {
  private readonly values: string[];
  /** An erasure has taken a payload away, so an error may repeat a masked value that is no longer known. */
  private readonly hidesErrors: boolean;

  /** `payloads` are the message's own and those that edits replaced. `borrowed` are other messages' masked values. */
  constructor(
    private readonly masks: Masks,
    payloads: readonly string[],
    private readonly rawHeaders: string | null = null,
    borrowed: readonly string[] = [],
  ) {
    const documents = rawHeaders === null ? payloads : [...payloads, `${HEADERS_PREFIX}${rawHeaders}}`];
    const secretsOf = (json: string): string[] =>
      masks.length > 0 && isErasedOriginal(json) ? valuesLeftIn(json) : maskedValues(json, masks);
    this.values = [...new Set([...documents.flatMap(secretsOf), ...borrowed])];
    this.hidesErrors = masks.length > 0 && payloads.some(isErasedOriginal);
  }

  /** The masked values that a key or a tenant repeats. A short one is left out, as it may be there by chance. */
  repeatedIn(name: string): string[] {
    return this.values.filter(
      (value) => scalarText(value).length >= MIN_EMBEDDED_LENGTH && hideInName(name, [value]) !== name,
    );
  }

  /** An error, a stack or a note. */
  text(text: string): string {
    return this.hidesErrors ? MASK : this.replace(text, [markRepeats, markCutRepeat], () => MASK);
  }

  /** A key, a tenant or another text that is never cut short. */
  name(name: string, mask: string = MASK): string {
    return this.replace(name, [markRepeats], () => mask);
  }

  /** The label of an error's group. Values go first: once grouping has changed their digits, they cannot be found. */
  groupLabel(error: string): string {
    if (this.hidesErrors) return MASK;
    return errorGroup(this.replace(error, [markRepeats, markCutRepeat], (value) => (/^\d+$/.test(value) ? '0' : MASK)));
  }

  headers(): string | null {
    if (this.rawHeaders === null || this.masks.length === 0) return this.rawHeaders;
    const json = maskPayload(`${HEADERS_PREFIX}${this.rawHeaders}}`, this.masks).slice(HEADERS_PREFIX.length, -1);
    const repeats = [...scalarsIn(json)].flatMap((span) => {
      const text = scalarText(json.slice(span.start, span.end));
      const shown = text === MASK ? text : this.name(text);
      return shown === text ? [] : { ...span, replacement: JSON.stringify(shown) };
    });
    return replaced(json, repeats);
  }

  private replace(text: string, markers: (typeof markRepeats)[], maskOf: (value: string) => string): string {
    // An erasure may have cut a piece out of a masked value, whose rest would no longer be recognised.
    if (this.masks.length > 0 && text.includes(ERASED)) return maskOf(text);
    if (this.values.length === 0) return text;
    const encoded = /[%+]/.test(text) ? this.values.flatMap(spellingsInUrls) : [];
    const hidden = new Uint8Array(text.length + 1);
    const searched = folded(text);
    for (const secret of new Set([...this.values.flatMap(spellings), ...encoded]))
      if (secret) for (const mark of markers) mark(searched, folded(secret), hidden.subarray(0, -1));
    const parts: (Span & { replacement: string })[] = [];
    for (let start = hidden.indexOf(1); start >= 0; ) {
      const end = hidden.indexOf(0, start);
      parts.push({ start, end, replacement: maskOf(text.slice(start, end)) });
      start = hidden.indexOf(1, end);
    }
    return replaced(text, parts);
  }
}

/** A key or a tenant without the given masked values. */
export function hideInName(name: string, values: readonly string[], mask: string = MASK): string {
  return new Scrubber([], [], null, values).name(name, mask);
}
