import { exactValue, fitsPattern, type Pattern } from '../patterns';
import { hasArrived, intoItem, intoKey, type PayloadPath, startTrail, type Trail } from './paths';

// Payloads are read as text and never parsed whole: parsing rounds big numbers, drops repeated
// keys, and overflows the stack on nesting that Postgres accepts. The text may be cut short.

/** A stretch of the JSON text. `end` is exclusive. */
interface Span {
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

/** A string's content, or a number or literal as it is written. */
export function scalarText(token: string): string {
  if (!token.startsWith('"')) return token;
  return token.includes('\\') ? JSON.parse(token) : token.slice(1, -1);
}

interface Container {
  trail: Trail;
  /** The next item's index in an array; undefined in an object. */
  index: number | undefined;
}

/** Where the values that the paths name lie in a JSON text. A named object or array is given whole. */
export function* valuesAt(json: string, paths: readonly PayloadPath[]): Generator<Span> {
  const open: Container[] = [];
  for (let token = nextToken(json, 0); token; token = nextToken(json, token.end)) {
    if (json[token.start] === '}' || json[token.start] === ']') {
      open.pop();
      continue;
    }
    const parent = open.at(-1);
    let trail: Trail;
    if (!parent) trail = startTrail(paths);
    else if (parent.index !== undefined) trail = intoItem(parent.trail, parent.index++);
    else {
      const key = json.slice(token.start, token.end);
      token = nextToken(json, token.end);
      if (!token) return;
      trail = intoKey(parent.trail, scalarText(key));
    }
    const mark = json[token.start];
    if (trail.length === 0 || hasArrived(trail)) {
      token = { start: token.start, end: endOfValue(json, token) };
      if (trail.length > 0) yield token;
    } else if (mark === '{' || mark === '[') open.push({ trail, index: mark === '[' ? 0 : undefined });
  }
}

/** The strings, numbers and literals at or under the paths, as JSON tokens. Keys are left out. */
export function* scalarsAt(json: string, paths: readonly PayloadPath[]): Generator<string> {
  const colon = /\s*:/y;
  for (const value of valuesAt(json, paths)) {
    for (
      let token = nextToken(json, value.start);
      token && token.start < value.end;
      token = nextToken(json, token.end)
    ) {
      colon.lastIndex = token.end;
      if (!'{}[]'.includes(json.charAt(token.start)) && !colon.test(json)) yield json.slice(token.start, token.end);
    }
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
  for (const token of scalarsAt(json, [path])) {
    const text = scalarText(token);
    if (patterns.some((pattern) => fitsPattern(text, pattern))) return true;
    if (!token.startsWith('"') && numbers.includes(withoutTrailingZeros(token))) return true;
  }
  return false;
}

/** Text that every payload which fits the pattern holds, unless it spells the value with escapes. */
export function telltale(pattern: Pattern): string {
  return withoutTrailingZeros(pattern.reduce((longest, piece) => (piece.length > longest.length ? piece : longest)));
}
