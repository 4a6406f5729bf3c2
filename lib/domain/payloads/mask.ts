import { type Actor, hasRole } from '../actors';
import { fitsPattern } from '../patterns';
import { hasArrived, lastName, type PayloadPath, parsePayloadPath, startTrail, type Trail } from './paths';
import { isScannable, type Span, scalarsIn, scalarText, valuesOf } from './scan';

export const MASK = '[masked]';
/** JSON in a string in JSON in a string is followed this deep. A string that goes deeper is hidden whole. */
const MAX_STRING_DEPTH = 8;

/** The paths that are hidden from one reader. */
export type Masks = readonly PayloadPath[];

export function masksFor(outbox: { maskedPaths: readonly string[] }, actor: Pick<Actor, 'role'>): Masks {
  if (hasRole(actor, 'admin')) return [];
  return outbox.maskedPaths
    .flatMap((path) => [path, path.replace(/^\s*payload(?=[.[])/i, '')])
    .map(parsePayloadPath)
    .filter((path) => path.length > 0);
}

/** A stretch of JSON text that the reader must not see as it is. */
interface Hidden extends Span {
  replacement: string;
  /** The masked strings and numbers in it, as JSON tokens. */
  secrets(): string[];
}

/** Every string and number in a value, also those of any JSON that its strings hold. */
export function allScalars(json: string, depth = 0): string[] {
  return [...scalarsIn(json)].flatMap(({ start, end }) => {
    // Text that only resembles JSON may have single quotes.
    const token = json.slice(start, end).replace(/^'|'$/g, '');
    const text = scalarText(token);
    const opening = token.startsWith('"') && depth < MAX_STRING_DEPTH ? text.search(/[{[]/) : -1;
    if (opening < 0) return token;
    return [token, ...allScalars(isScannable(text) ? text : text.slice(opening), depth + 1)];
  });
}

function hiddenWhole(json: string, { start, end }: Span): Hidden {
  return { start, end, replacement: `"${MASK}"`, secrets: () => allScalars(json.slice(start, end)) };
}

function hasMaskedKey(text: string, masks: Masks): boolean {
  const keys = [...text.toLowerCase().matchAll(/(?<![\p{L}\p{N}_$@-])([\p{L}\p{N}_$@-]+)\\*["']? ?[:=]/gu)];
  return masks.map(lastName).some((name) => keys.some(([, key = '']) => fitsPattern(key, name)));
}

/** A string may hold a document. Paths lead on into it, and also start afresh at its top. */
function hiddenInString(json: string, span: Span, trail: Trail, masks: Masks, depth: number): Hidden[] {
  const token = json.slice(span.start, span.end);
  if (!/[{[]|\\u00[57]/.test(token)) return [];
  const text = scalarText(token);
  if (depth === MAX_STRING_DEPTH) return [hiddenWhole(json, span)];
  if (!isScannable(text)) return hasMaskedKey(text, masks) ? [hiddenWhole(json, span)] : [];
  const inner = findHidden(text, masks, [...trail, ...startTrail(masks)], depth + 1);
  if (inner.length === 0) return [];
  const secrets = (): string[] => inner.flatMap((part) => part.secrets());
  return [{ ...span, replacement: JSON.stringify(replaced(text, inner)), secrets }];
}

function findHidden(json: string, masks: Masks, start: Trail = startTrail(masks), depth = 0): Hidden[] {
  const found: Hidden[] = [];
  for (const value of valuesOf(json, start)) {
    if (hasArrived(value.trail)) found.push(hiddenWhole(json, value));
    else
      for (const scalar of scalarsIn(json, value))
        if (json[scalar.start] === '"') found.push(...hiddenInString(json, scalar, value.trail, masks, depth));
  }
  return found;
}

export function replaced(text: string, parts: readonly (Span & { replacement: string })[]): string {
  const pieces = parts.map(({ start, replacement }, at) => text.slice(parts[at - 1]?.end ?? 0, start) + replacement);
  return pieces.join('') + text.slice(parts.at(-1)?.end ?? 0);
}

/** Replaces the masked values and leaves the rest as it was. The text may be cut short. */
export function maskPayload(json: string, masks: Masks): string {
  if (masks.length === 0) return json;
  // An attached row with broken JSON is kept as one string, in which no path can be trusted to find its value.
  if (/^\s*"(\s|\\[nrt])*[{[]/.test(json)) return `"${MASK}"`;
  return replaced(json, findHidden(json, masks));
}

/** The strings and numbers that masking hides in a document, as JSON tokens. */
export function maskedValues(json: string, masks: Masks): string[] {
  return masks.length === 0 ? [] : findHidden(json, masks).flatMap((part) => part.secrets());
}
