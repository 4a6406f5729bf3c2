export const states = ['pending', 'stuck', 'sent', 'discarded'] as const;
export type State = (typeof states)[number];

export const causes = ['failed', 'blocked', 'overdue', 'consumer'] as const;
export type Cause = (typeof causes)[number];

/** Why a row is in the table `held`. */
export type Hold = 'scheduled' | 'retrying' | 'failed' | 'blocked' | 'consumer' | 'discarded';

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
