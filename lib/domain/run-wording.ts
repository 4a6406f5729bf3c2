import type { Counts, EffectCode, SkipCode } from './eligibility';
import { formatCount, plural } from './format';
import type { Action, Run } from './runs';

export const skipWording: Record<SkipCode, string> = {
  gone: 'not found: deleted, or never there',
  sent: 'already sent',
  discarded: 'already discarded',
  'already-due': 'already due, and waiting only for a worker, Redis or a paused queue',
  'behind-failed': 'blocked behind a failed message with the same key: retry or purge that one',
  'retried-elsewhere': 'already retried in BullMQ, so nothing was sent',
  'redis-unavailable': 'failed in a consumer, and Redis could not be asked about the job: try again when it is back',
  'not-sent': 'not in the state sent: use retry or restore',
  'same-event': 'covered by another match for the same event and queue',
  'other-queue': 'never sent to that queue, and no route leads there',
  overdue: 'overdue but healthy: add cause:overdue to the query to purge those',
  blocked: 'blocked but healthy: add cause:blocked to the query to purge those',
  'not-discarded': 'not discarded',
  'already-there': 'on that queue already, or with a message for the same event there',
  changed: 'changed by something else since the preview',
};

export const effectWording: Record<EffectCode, string> = {
  released: 'more released, having been blocked behind them',
  rerouted: 'moved to the queue that a route now names',
  'fanned-out': 'added for further queues that routes now name',
  'history-deleted': 'sent and now deleted from the history for good',
  'maybe-delivered': 'may have been delivered, because Redis could not be asked',
  rescheduled: 'scheduled again for the original time',
};

const pastTense: Record<Action, string> = {
  retry: 'retried',
  replay: 'replayed',
  purge: 'purged',
  restore: 'restored',
  redirect: 'redirected',
};

const countMessages = (count: number): string => plural(count, 'message');

/** Counts as sentences, largest first. */
export function explainCounts<Code extends string>(
  counts: Counts<Code>,
  wording: Record<Code, string>,
): Run['skipped'] {
  return (Object.entries(counts) as [Code, number][])
    .filter(([, count]) => count > 0)
    .sort(([, one], [, other]) => other - one)
    .map(([code, count]) => ({ code, count, message: `${formatCount(count)} ${wording[code]}.` }));
}

type Totals = Pick<Run, 'action' | 'status' | 'matched' | 'changed' | 'remaining'>;

export function summarise({ action, status, matched, changed, remaining }: Totals): string {
  const done = pastTense[action];
  const share = (count: number): string =>
    count === matched ? countMessages(count) : `${formatCount(count)} of ${countMessages(matched)}`;
  if (matched === 0) return status === 'preview' ? 'No message matches.' : `No message matched, so none was ${done}.`;
  switch (status) {
    case 'preview':
      return remaining === 0 ? `Nothing would be ${done}.` : `${share(remaining)} will be ${done}.`;
    case 'done':
      return changed === 0 ? `Nothing was ${done}.` : `${share(changed)} ${changed === 1 ? 'was' : 'were'} ${done}.`;
    case 'cancelled':
      return `Cancelled with ${countMessages(changed)} ${done} and ${formatCount(remaining)} untouched.`;
    case 'canary':
      return `A canary of ${countMessages(changed)} was ${done}, with ${formatCount(remaining)} to go once resumed.`;
    case 'paused':
      return `Paused with ${countMessages(changed)} ${done} and ${formatCount(remaining)} to go.`;
    case 'running':
      return `${countMessages(changed)} ${done} so far, with ${formatCount(remaining)} to go.`;
  }
}
