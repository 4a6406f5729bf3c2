import { exactValue, fitsPattern, type Pattern } from '../patterns';
import type { PayloadPath } from './paths';
import { scalarsAt, scalarText } from './scan';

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
