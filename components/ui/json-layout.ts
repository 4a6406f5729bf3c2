import { createScanner } from 'jsonc-parser';

export interface Piece {
  /** Where it starts in the JSON text. */
  at: number;
  /** The line end, indent or space that goes before it. */
  lead: string;
  text: string;
  kind: 'key' | 'value' | 'mark';
}

/** Deeper levels share one indent, or a deeply nested payload would grow with the square of its size. */
const MAX_INDENT = 20;

const opens = (text: string): boolean => text === '{' || text === '[';
const closes = (text: string): boolean => text === '}' || text === ']';

/**
 * Lays JSON out by its tokens and never parses it, so numbers keep their digits, keys keep their order and
 * repeats, and text that was cut short still shows.
 */
export function layOutJson(json: string): Piece[] {
  const scanner = createScanner(json, true);
  const pieces: Piece[] = [];
  let depth = 0;
  for (scanner.scan(); scanner.getTokenOffset() < json.length; scanner.scan()) {
    const at = scanner.getTokenOffset();
    const text = json.slice(at, scanner.getPosition());
    const previous = pieces.at(-1);
    const after = previous?.text ?? '';
    if (closes(text)) depth = Math.max(depth - 1, 0);
    if (text === ':' && previous) previous.kind = 'key';
    const breaks = after === ',' || opens(after) !== closes(text);
    const lead = breaks ? `\n${'  '.repeat(Math.min(depth, MAX_INDENT))}` : after === ':' ? ' ' : '';
    pieces.push({ at, lead, text, kind: /^[[\]{},:]$/.test(text) ? 'mark' : 'value' });
    if (opens(text)) depth += 1;
  }
  return pieces;
}

export function indentJson(json: string): string {
  return layOutJson(json)
    .map(({ lead, text }) => lead + text)
    .join('');
}
