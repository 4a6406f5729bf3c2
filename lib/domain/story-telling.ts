import type { ShownPayload } from './message-story';
import { type Masks, maskPayload } from './payloads/mask';

export const MAX_SHOWN_LENGTH = 65_536;

/** The start of a payload, cut between characters, with the reader's masks on it. */
export function shownPayload(payload: string, masks: Masks): ShownPayload {
  const start = payload.slice(0, MAX_SHOWN_LENGTH).replace(/\p{Surrogate}$/u, '');
  const text = maskPayload(start, masks);
  return { text, truncated: start.length < payload.length, masked: text !== start };
}

/** Changes every string in a JSON record, however deep it lies. */
export function mapStrings(record: Record<string, unknown>, change: (text: string) => string): Record<string, unknown> {
  return JSON.parse(JSON.stringify(record), (_key, value: unknown) =>
    typeof value === 'string' ? change(value) : value,
  );
}
