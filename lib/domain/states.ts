export const states = ['pending', 'stuck', 'sent', 'discarded'] as const;
export type State = (typeof states)[number];

export const causes = ['failed', 'blocked', 'overdue', 'consumer'] as const;
export type Cause = (typeof causes)[number];

/** Why a row is in the table `held`. */
export type Hold = 'scheduled' | 'retrying' | 'failed' | 'blocked' | 'consumer' | 'discarded';

/** Where a message's row is: in `ready`, in `sent`, under a hold, or nowhere any more. */
export type Place = Hold | 'ready' | 'sent' | 'gone';

/** A message in one of these places keeps the later ones with its key waiting. */
export const placesThatHoldKeys: readonly Place[] = ['retrying', 'failed', 'blocked'];

export function holdsKeyUp(place: Place): boolean {
  return placesThatHoldKeys.includes(place);
}

/** What a row of the table `steps` records. */
export const stepKinds = [
  'attempt-failed',
  'consumer-failed',
  'consumer-recovered',
  'lost',
  'retried',
  'edited',
  'redirected',
  'replayed',
  'purged',
  'restored',
  'sibling-deleted',
] as const;
export type StepKind = (typeof stepKinds)[number];
