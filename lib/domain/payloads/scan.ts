import { exactValue, fitsPattern, type Pattern } from '../patterns';
import { hasArrived, intoItem, intoKey, type PayloadPath, startTrail, type Trail } from './paths';

// Payloads are read as text and never parsed whole: parsing rounds big numbers, drops repeated
// keys, and overflows the stack on nesting that Postgres accepts. The text may be cut short.

/** A stretch of the JSON text. `end` is exclusive. */
export interface Span {
  start: number;
  end: number;
}

const TOKEN = /[{}[\]"]|[^\s{}[\]",:]+/g;

function endOfString(json: string, opening: number): number {
  for (let quote = json.indexOf('"', opening + 1); quote >= 0; quote = json.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (json[quote - 1 - backslashes] === '\\') backslashes += 1;
    if (backslashes % 2 === 0) return quote + 1;
  }
  return json.length;
}

function nextToken(json: string, from: number): Span | undefined {
  TOKEN.lastIndex = from;
  const found = TOKEN.exec(json);
  return found
    ? { start: found.index, end: found[0] === '"' ? endOfString(json, found.index) : TOKEN.lastIndex }
    : undefined;
}

function endOfValue(json: string, first: Span): number {
  let depth = 0;
  for (let token: Span | undefined = first; token; token = nextToken(json, token.end)) {
    const mark = json[token.start];
    if (mark === '{' || mark === '[') depth += 1;
    if (mark === '}' || mark === ']') depth -= 1;
    if (depth === 0) return token.end;
  }
  return json.length;
}

function* tokensIn(json: string, { start, end }: Span): Generator<Span> {
  for (let token = nextToken(json, start); token && token.start < end; token = nextToken(json, token.end)) yield token;
}

const ESCAPES: Readonly<Record<string, string>> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t' };

/** A string's content, or a number or literal as it is written. Unlike JSON.parse, it takes a string that is cut short. */
export function scalarText(token: string): string {
  if (!token.startsWith('"')) return token;
  return token
    .slice(1, token.endsWith('"') ? -1 : undefined)
    .replace(/\\(?:u([\da-f]{4})|(.))/gi, (_, code: string | undefined, letter: string) =>
      code ? String.fromCharCode(Number.parseInt(code, 16)) : (ESCAPES[letter] ?? letter),
    );
}

/** Whether the scanner can follow this text. It cannot follow a Python dict, say, or JSON in the middle of a log line. */
export function isScannable(text: string): boolean {
  let end = 0;
  for (const token of tokensIn(text, { start: 0, end: text.length })) {
    if (!/^\s*(?:[,:]\s*)?$/.test(text.slice(end, token.start))) return false;
    if (!/^(["{}[\]]|(-?\d[\d.e+-]*|true|false|null)$)/i.test(text.slice(token.start, token.end))) return false;
    end = token.end;
  }
  return true;
}

interface Container {
  trail: Trail;
  /** The next item's index in an array; undefined in an object. */
  index: number | undefined;
}

interface Value extends Span {
  /** How far the paths have come at this value. Empty if none leads here. */
  trail: Trail;
}

/** Cuts a JSON text into values. An object or array is given whole where a path ends at it, or where none leads into it. */
export function* valuesOf(json: string, start: Trail): Generator<Value> {
  const open: Container[] = [];
  for (let token = nextToken(json, 0); token; token = nextToken(json, token.end)) {
    if (json[token.start] === '}' || json[token.start] === ']') {
      open.pop();
      continue;
    }
    const parent = open.at(-1);
    let trail: Trail;
    if (!parent) trail = start;
    else if (parent.index !== undefined) trail = intoItem(parent.trail, parent.index++);
    else {
      const key = json.slice(token.start, token.end);
      token = nextToken(json, token.end);
      if (!token) return;
      trail = intoKey(parent.trail, scalarText(key));
    }
    const mark = json[token.start];
    if ((mark === '{' || mark === '[') && trail.length > 0 && !hasArrived(trail))
      open.push({ trail, index: mark === '[' ? 0 : undefined });
    else {
      token = { start: token.start, end: endOfValue(json, token) };
      yield { ...token, trail };
    }
  }
}

/** Where the strings, numbers and literals lie in a stretch of JSON text. Keys are left out. */
export function* scalarsIn(json: string, within: Span = { start: 0, end: json.length }): Generator<Span> {
  const colon = /\s*:/y;
  for (const token of tokensIn(json, within)) {
    colon.lastIndex = token.end;
    if (!'{}[]'.includes(json.charAt(token.start)) && !colon.test(json)) yield token;
  }
}

/** The strings, numbers and literals at or under a path, as JSON tokens. */
export function* scalarsAt(json: string, path: PayloadPath): Generator<string> {
  for (const value of valuesOf(json, startTrail([path]))) {
    if (hasArrived(value.trail)) for (const { start, end } of scalarsIn(json, value)) yield json.slice(start, end);
  }
}

/** 1.10 and 1.1 are one number. It stays text, so that no digit is rounded away. */
function withoutTrailingZeros(text: string): string {
  if (!/^-?\d+\.\d+$/.test(text)) return text;
  let end = text.length;
  while (text[end - 1] === '0') end -= 1;
  return text.slice(0, text[end - 1] === '.' ? end - 1 : end);
}

export function payloadHas(json: string, path: PayloadPath, patterns: readonly Pattern[]): boolean {
  const numbers = patterns.flatMap((pattern) => exactValue(pattern) ?? []).map(withoutTrailingZeros);
  for (const token of scalarsAt(json, path)) {
    const text = scalarText(token);
    if (patterns.some((pattern) => fitsPattern(text, pattern))) return true;
    if (!token.startsWith('"') && numbers.includes(withoutTrailingZeros(token))) return true;
  }
  return false;
}

/** Text that every payload which fits the pattern holds, unless it spells the value with escapes. */
export function requiredText(pattern: Pattern): string {
  return withoutTrailingZeros(pattern.reduce((longest, piece) => (piece.length > longest.length ? piece : longest)));
}
