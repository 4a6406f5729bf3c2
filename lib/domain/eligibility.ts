import type { Action } from './runs';
import type { Place } from './states';

export type SkipCode =
  | 'gone'
  | 'sent'
  | 'discarded'
  | 'already-due'
  | 'behind-failed'
  | 'retried-elsewhere'
  | 'redis-unavailable'
  | 'not-sent'
  | 'same-event'
  | 'other-queue'
  | 'overdue'
  | 'blocked'
  | 'not-discarded'
  | 'already-there'
  | 'changed';

export type EffectCode = 'released' | 'rerouted' | 'fanned-out' | 'history-deleted' | 'maybe-delivered' | 'rescheduled';

export type Counts<Code extends string> = Partial<Record<Code, number>>;

const outstanding = ['ready', 'scheduled', 'retrying', 'failed', 'blocked', 'consumer'] as const;

function all(places: readonly Place[], code: SkipCode): Partial<Record<Place, SkipCode>> {
  return Object.fromEntries(places.map((place) => [place, code]));
}

/** The places in which an action leaves a message alone. The preview and the run both judge by this. */
export const skipByPlace: Record<Action, Partial<Record<Place, SkipCode>>> = {
  retry: { gone: 'gone', sent: 'sent', discarded: 'discarded' },
  redirect: { gone: 'gone', sent: 'sent', discarded: 'discarded' },
  replay: { gone: 'gone', ...all([...outstanding, 'discarded'], 'not-sent') },
  purge: { gone: 'gone', discarded: 'discarded' },
  restore: { gone: 'gone', ...all([...outstanding, 'sent'], 'not-discarded') },
};

/**
 * Whether a purge may still take a message that has moved since its preview. It may not once the message was
 * sent, or once someone has mended what made it stuck.
 */
export function isAsPreviewed(previewed: Place, now: Place): boolean {
  if (previewed === now) return true;
  return now !== 'sent' && now !== 'consumer' && ['ready', 'scheduled', 'retrying', 'blocked'].includes(previewed);
}
