import type { Outbox } from '../outbox';
import type { HeldLanes } from './lanes';

export interface Ordering {
  ordered: boolean;
  skipsFailures: boolean;
}

/** Brings a queue's jobs and failures in line with a new setting. The caller holds its lane and saves the setting. */
export async function changeOrdering(
  _outbox: Outbox,
  _held: HeldLanes,
  _queue: string,
  _change: { from: Ordering; to: Ordering },
): Promise<void> {}
