// Postgres stores one fact about a message's progress: its `Place`. What people are shown, its `Status`, is worked out
// from the place and the clock whenever it is read. docs/concepts.md has the diagram.

/** `ready` and `sent` are tables. The others are values of the column `hold` in the table `held`. */
export const places = [
  'ready',
  'queued',
  'scheduled',
  'retrying',
  'failed',
  'blocked',
  'consumer',
  'sent',
  'discarded',
] as const;
export type StoredPlace = (typeof places)[number];

/** Where a message is. `gone` means that it has been deleted. */
export type Place = StoredPlace | 'gone';

/** A message in one of these places has a due time, and is overdue once it has waited too long past it. */
export const timedPlaces: readonly StoredPlace[] = ['ready', 'scheduled', 'retrying'];

/** Whether a message is healthy and due. A `queued` one waits for its key or its tenant's turn, and is never overdue. */
export function isDue(place: Place): boolean {
  return place === 'ready' || place === 'queued';
}

/**
 * A message in one of these places keeps the later ones with its key waiting, if its row in `held` has the key.
 * A `consumer` row has it only on an ordered queue that blocks on failures.
 */
export const placesThatHoldKeys: readonly Place[] = ['retrying', 'failed', 'blocked', 'consumer'];

export function holdsKeyUp(place: Place): boolean {
  return placesThatHoldKeys.includes(place);
}

export const states = ['pending', 'stuck', 'sent', 'discarded'] as const;
export type State = (typeof states)[number];

export const causes = ['failed', 'blocked', 'overdue', 'consumer'] as const;
export type Cause = (typeof causes)[number];

export const waits = ['due', 'turn', 'scheduled', 'retrying'] as const;

/** How far a sent message's job has got. `done` means settled: it completed, or someone removed it on purpose. */
export const progresses = ['waiting', 'running', 'done'] as const;
export type Progress = (typeof progresses)[number];

/** The three fields by which the API and queries describe a message. */
export interface Status {
  state: State;
  /** Why it is stuck. */
  cause: Cause | null;
  /** What it waits for, while it is pending. */
  waiting: (typeof waits)[number] | null;
}

export function statusOf(place: StoredPlace, overdue = false): Status {
  if (place === 'sent' || place === 'discarded') return { state: place, cause: null, waiting: null };
  if (place === 'failed' || place === 'blocked' || place === 'consumer')
    return { state: 'stuck', cause: place, waiting: null };
  if (place === 'queued') return { state: 'pending', cause: null, waiting: 'turn' };
  if (overdue) return { state: 'stuck', cause: 'overdue', waiting: null };
  return { state: 'pending', cause: null, waiting: place === 'ready' ? 'due' : place };
}

/** What a row of the table `steps` records. */
export const stepKinds = [
  'attempt-failed',
  'consumer-attempt-failed',
  'consumer-failed',
  'consumer-recovered',
  'lost',
  'retried',
  'edited',
  'redirected',
  'replayed',
  'purged',
  'restored',
  'cancelled',
  'sibling-deleted',
  'sibling-purged',
] as const;
export type StepKind = (typeof stepKinds)[number];
