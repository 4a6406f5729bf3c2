import type { Pattern } from './patterns';
import { withoutValues } from './query/masking';
import { parseQuery } from './query/parse';
import type { Term } from './query/terms';

export const ERASED = '[erased]';

/** A shorter value, such as 93, may be in any text by chance. */
const MIN_TELLING_LENGTH = 5;
/** With a star beside it, a shorter text would fit most words. */
const MIN_GLOB_LENGTH = 3;
const STAR = '[a-z0-9._%+@-]{0,64}';
/** Not inside a word, where an escape such as %20 or \n does not count as part of one. */
const WORD_START = String.raw`(?:(?<![a-z0-9])|(?<=%[0-9a-f]{2}|\\[nrt]|\\u[0-9a-f]{4}))`;
const WORD_END = '(?![a-z0-9])';

const hex = (number: number | undefined, digits: number): string => (number ?? 0).toString(16).padStart(digits, '0');

/** A regular expression for one character as it is, JSON-escaped any number of times, or URL-encoded. */
function spellings(character: string): string {
  if (/[a-z0-9]/i.test(character)) return character;
  const escapes = [...new Set([character.toLowerCase(), character.toUpperCase()])].flatMap((text) => [
    text.replace(/./gs, (unit) => String.raw`\\{1,8}u${hex(unit.charCodeAt(0), 4)}`),
    [...new TextEncoder().encode(text)].map((byte) => `%(?:25)?${hex(byte, 2)}`).join(''),
  ]);
  const backslashes = '"\\/'.includes(character) ? String.raw`\\{0,7}` : '';
  const literal = String.raw`${backslashes}\u{${hex(character.codePointAt(0), 1)}}`;
  return `(?:${[literal, ...escapes, ...(character === ' ' ? [String.raw`\+`] : [])].join('|')})`;
}

/** One value of an erasure's query, in any letter case and spelling. */
export class ErasedValue {
  /** Whether it is long enough that a text which holds it is probably about it. */
  readonly isTelling: boolean;
  /** For LIKE on lower-case text. It fits every text that holds the value, and some others. */
  readonly like: string;
  private readonly core: RegExp;
  private readonly whole: RegExp;

  /** `pieces` are the texts between a glob's stars. */
  constructor(pieces: string[], isOpen: { start: boolean; end: boolean }) {
    const text = pieces.join('');
    const body = pieces.map((piece) => [...piece].map(spellings).join('')).join(String.raw`\S{0,64}?`);
    const start = !isOpen.start && /^[a-z0-9]/i.test(text) ? WORD_START : '';
    const end = !isOpen.end && /[a-z0-9]$/i.test(text) ? WORD_END : '';
    this.isTelling = new TextEncoder().encode(text).length >= MIN_TELLING_LENGTH;
    this.like = `%${pieces
      .join('%')
      .replace(/[^a-z0-9]+/gi, '%')
      .toLowerCase()}%`;
    this.core = new RegExp(start + body + end, 'iu');
    this.whole = new RegExp((isOpen.start ? STAR : start) + body + (isOpen.end ? STAR : end), 'giu');
  }

  isIn(text: string): boolean {
    return text.split(ERASED).some((part) => this.core.test(part));
  }

  redact(text: string): string {
    if (!this.isIn(text)) return text;
    return text
      .split(ERASED)
      .map((part) => part.replace(this.whole, ERASED))
      .join(ERASED);
  }
}

function valuesOfPattern(pattern: Pattern): ErasedValue[] {
  const pieces = pattern.filter(Boolean);
  if (pieces.join('').trim().length < (pattern.length > 1 ? MIN_GLOB_LENGTH : 1)) return [];
  if (pieces.length <= 2) return [new ErasedValue(pieces, { start: pattern[0] === '', end: pattern.at(-1) === '' })];
  // Each further star would multiply the time that a search can take.
  return valuesOfPattern([
    '',
    pieces.reduce((longest, piece) => (piece.length > longest.length ? piece : longest)),
    '',
  ]);
}

function patternsOf(term: Term): readonly Pattern[] {
  if (term.negated || term.field === 'topic' || term.field === 'queue') return [];
  if (term.field === 'identity') return term.keys;
  if (term.field === 'group') return term.values.map((label) => [label]);
  return 'patterns' in term ? term.patterns : [];
}

/** The values that a query looks for in payloads, keys, tenants and errors, longest first. */
export function valuesOfQuery(query: string): ErasedValue[] {
  const patterns = parseQuery(query).terms.flatMap(patternsOf);
  return patterns.toSorted((one, other) => other.join('').length - one.join('').length).flatMap(valuesOfPattern);
}

export function holdsAny(text: string, values: readonly ErasedValue[]): boolean {
  return values.some((value) => value.isIn(text));
}

function isJson(text: string): boolean {
  try {
    return JSON.parse(text) !== undefined;
  } catch {
    return false;
  }
}

/** JSON text stays JSON. */
export function redact(text: string, values: readonly ErasedValue[]): string {
  const redacted = values.reduce((rest, value) => value.redact(rest), text);
  return redacted !== text && isJson(text) && !isJson(redacted) ? `"${ERASED}"` : redacted;
}

/** The query as an erasure's receipt shows it. */
export function redactedQuery(query: string): string {
  return redact(withoutValues(query, ERASED), valuesOfQuery(query));
}
