import type { Pattern } from './patterns';
import { withoutValues } from './query/masking';
import { parseQuery } from './query/parse';
import type { Term } from './query/terms';

export const ERASED = '[erased]';
export const ERASED_JSON = `"${ERASED}"`;

/** A shorter value, such as 93, may be in any text by chance. */
const MIN_TELLING_LENGTH = 5;
/** With a star beside it, a shorter text would fit most words. */
const MIN_GLOB_LENGTH = 3;
const STAR = '[a-z0-9._%+@-]{0,64}';
/** Not inside a word, where an escape such as %20 or \n does not count as part of one. */
const WORD_START = String.raw`(?:(?<![a-z0-9])|(?<=%[0-9a-f]{2}|\\[nrt]|\\u[0-9a-f]{4}))`;
const WORD_END = '(?![a-z0-9])';
/**
 * The words that make a longer name of a value, as in mary.ada@example.com or acme-eu. They are ASCII, because Chinese
 * or Korean prose touches a name without a space.
 */
const JOINED_BEFORE = /[a-z0-9]{1,32}[._+-]$/i;
const JOINED_AFTER = /^[._+-][a-z0-9]{1,32}/i;
/** Enough for the longest such word, and for the escapes around it. */
const JOINED_LENGTH = 64;

/** A word must read the same in a payload's JSON, in a URL and in plain text. */
function unescaped(text: string): string {
  return text.replace(/%(?:25)?([0-9a-f]{2})|\\+u([0-9a-f]{4})|\\+[nrt]/gi, (_, byte?: string, unit?: string) =>
    String.fromCharCode(Number.parseInt(byte ?? unit ?? '20', 16)),
  );
}

/** The word before a value and the word after it, where they are joined to it. */
type JoinedWords = string[];

function joinedWords(text: string, start: number, end: number): JoinedWords {
  const before = JOINED_BEFORE.exec(unescaped(text.slice(Math.max(0, start - JOINED_LENGTH), start))) ?? [];
  const after = JOINED_AFTER.exec(unescaped(text.slice(end, end + JOINED_LENGTH))) ?? [];
  return [...before, ...after].map((word) => word.toLowerCase());
}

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
  /** An e-mail address names one person, whatever else the query says. */
  readonly isAddress: boolean;
  /** For LIKE on lower-case text. It fits every text that holds the value, and some others. */
  readonly like: string;
  private readonly core: RegExp;
  private readonly whole: RegExp;

  /** `pieces` are the texts between a glob's stars. Where one of the `spared` words is joined to it, it does not count. */
  constructor(
    readonly term: Term,
    private readonly pieces: string[],
    private readonly isOpen: { start: boolean; end: boolean },
    private readonly spared: readonly string[] = [],
  ) {
    const text = pieces.join('');
    const body = pieces.map((piece) => [...piece].map(spellings).join('')).join(String.raw`\S{0,64}?`);
    const start = !isOpen.start && /^[a-z0-9]/i.test(text) ? WORD_START : '';
    const end = !isOpen.end && /[a-z0-9]$/i.test(text) ? WORD_END : '';
    this.isTelling = new TextEncoder().encode(text).length >= MIN_TELLING_LENGTH;
    this.isAddress = !isOpen.start && (isOpen.end ? /^[^@]+@/ : /^[^@]+@.*\.\p{L}{2,}$/u).test(text);
    this.like = `%${pieces
      .join('%')
      .replace(/[^a-z0-9]+/gi, '%')
      .toLowerCase()}%`;
    this.core = new RegExp(start + body + end, 'iu');
    this.whole = new RegExp((isOpen.start ? STAR : start) + body + (isOpen.end ? STAR : end), 'giu');
  }

  sparing(words: readonly string[]): ErasedValue {
    return words.length > 0 ? new ErasedValue(this.term, this.pieces, this.isOpen, words) : this;
  }

  private isSpared(words: JoinedWords): boolean {
    return words.some((word) => this.spared.includes(word));
  }

  /** For each place where the text has the value, the words that are joined to it there. */
  placesIn(text: string): JoinedWords[] {
    return text
      .split(ERASED)
      .filter((part) => this.core.test(part))
      .flatMap((part) =>
        [...part.matchAll(this.whole)].map(({ 0: found, index }) => joinedWords(part, index, index + found.length)),
      );
  }

  isIn(text: string): boolean {
    if (this.spared.length > 0) return this.placesIn(text).some((words) => !this.isSpared(words));
    return text.split(ERASED).some((part) => this.core.test(part));
  }

  /** Whether a name is the value, and no more than that. */
  is(name: string): boolean {
    return name !== ERASED && this.redact(name) === ERASED;
  }

  redact(text: string): string {
    if (!this.isIn(text)) return text;
    return text
      .split(ERASED)
      .map((part) =>
        part.replace(this.whole, (found: string, index: number) =>
          this.isSpared(joinedWords(part, index, index + found.length)) ? found : ERASED,
        ),
      )
      .join(ERASED);
  }
}

function valuesOfPattern(term: Term, pattern: Pattern): ErasedValue[] {
  const pieces = pattern.filter(Boolean);
  if (pieces.join('').trim().length < (pattern.length > 1 ? MIN_GLOB_LENGTH : 1)) return [];
  if (pieces.length <= 2)
    return [new ErasedValue(term, pieces, { start: pattern[0] === '', end: pattern.at(-1) === '' })];
  // Each further star would multiply the time that a search can take.
  return valuesOfPattern(term, [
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
  return parseQuery(query)
    .terms.flatMap((term) => patternsOf(term).map((pattern) => ({ term, pattern })))
    .toSorted((one, other) => other.pattern.join('').length - one.pattern.join('').length)
    .flatMap(({ term, pattern }) => valuesOfPattern(term, pattern));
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
  return redacted !== text && isJson(text) && !isJson(redacted) ? ERASED_JSON : redacted;
}

/** The query as an erasure's receipt shows it. */
export function redactedQuery(query: string): string {
  return redact(withoutValues(query, ERASED), valuesOfQuery(query));
}
