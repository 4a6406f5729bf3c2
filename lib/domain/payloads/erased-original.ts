import { ERASED_JSON, type ErasedValue, holdsAny, redact } from '../erased-values';
import { replaced } from './mask';
import { isScannable, scalarsIn, scalarText } from './scan';
import { Scrubber } from './scrub';

/** The JSON with only the scalars that `keeps` accepts, also inside strings that hold JSON. Undefined if none is left. */
function keptOf(json: string, keeps: (token: string) => boolean): string | undefined {
  const parts = [...scalarsIn(json)].map((span) => {
    const token = json.slice(span.start, span.end);
    if (keeps(token)) return { ...span, replacement: token };
    const text = scalarText(token);
    const inner = /^\s*[{[]/.test(text) && isScannable(text) ? keptOf(text, keeps) : undefined;
    return { ...span, replacement: inner === undefined ? ERASED_JSON : JSON.stringify(inner) };
  });
  return parts.some(({ replacement }) => replacement !== ERASED_JSON) ? replaced(json, parts) : undefined;
}

/**
 * What is left of a payload that an edit replaced, once it is found to hold an erased value. The rest of it is about
 * the same person, and goes too. Only what the message's other `texts` repeat anyway stays, such as a card number in
 * an error: masking finds that by its path in the payload, and would show it if it were gone from there.
 */
export function erasedOriginal(json: string, values: readonly ErasedValue[], texts: readonly string[]): string {
  const kept = keptOf(json, (token) => {
    const scrubber = new Scrubber([], [], null, [token]);
    return !holdsAny(token, values) && texts.some((text) => scrubber.text(text) !== text);
  });
  return kept === undefined ? ERASED_JSON : redact(kept, values);
}
