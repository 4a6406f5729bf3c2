import { formatCount, plural } from './format';
import type { Action, Run } from './runs';

export type SkipCode = keyof typeof skipWording;
export type EffectCode = keyof typeof effectWording;
export type Counts<Code extends string> = Partial<Record<Code, number>>;

const skipWording = {
  gone: 'not found: deleted, or never there',
  sent: 'already sent',
  discarded: 'already discarded',
  cancelled: 'cancelled by the application, which is final: emit the event again',
  locked: 'being cancelled or deleted by a transaction that is still open: look again',
  'already-due': 'already due, and waiting only for a worker, Redis or a paused queue',
  'behind-failed': 'blocked behind a failed message with the same key: retry or purge that one',
  'retried-elsewhere': 'already retried in BullMQ, so nothing was sent',
  'redis-unavailable': 'with a job that Redis could not be asked about: try again when it is back',
  'not-sent': 'not in the state sent: use retry or restore',
  'same-event': 'covered by another match for the same event and queue',
  'other-queue': 'never sent to that queue, and no route leads there',
  overdue: 'overdue but healthy: add cause:overdue to the query to purge those',
  blocked: 'blocked but healthy: add cause:blocked to the query to purge those',
  'not-discarded': 'not discarded',
  'already-there': 'on that queue already, or with a message for the same event there',
  unrouted: 'would be stuck again at once: add a route for the topic, or redirect',
  'too-large': "would be stuck again at once: raise the route's size limit, or edit the payload",
  'routes-changed': 'routed differently since the preview: look again',
  'purged-there': 'purged from that queue: use restore',
  'undelivered-there': 'stuck or pending on that queue: use retry',
  'on-hold': 'sent, and retention is on hold, so no history is deleted',
  'job-started': 'sent, with a job that is running or has just failed',
  'job-running': 'with a job that a consumer was running',
  changed: 'changed by someone or something else meanwhile: look again',
};

/** As a forecast, and as a result. # stands for the count, and [one|many] for the word that fits it. */
const effectWording = {
  released: [
    '# blocked behind them will be released, as will any that arrive with their keys meanwhile',
    '# more released, having been blocked behind them',
  ],
  'sent-early': ['# scheduled for later will be sent now', '# sent ahead of the scheduled time'],
  rerouted: ['Up to # will move to the queue that a route now names', '# moved to the queue that a route now names'],
  'fanned-out': [
    'Up to # will be added for further queues that routes now name',
    '# added for further queues that routes now name',
  ],
  'history-deleted': [
    '# already sent will be deleted from the history for good',
    '# sent and now deleted from the history for good',
  ],
  'job-removed': [
    '# sent may have a job that still waits. It will be removed, and never run',
    '# of those had not been seen to finish, and no job of theirs will run now',
  ],
  'maybe-delivered': ['', '# may have been delivered, because Redis could not be asked'],
  rescheduled: ['', '# scheduled again for the original time'],
  'left-held': ['', '# marked as failed, to keep the messages left with that key held: retry or purge to go on'],
  'never-runs': ['# of them [is|are] not handled yet, and never will be', ''],
  'jobs-deleted': ['', '# [job|jobs] deleted from Redis'],
  'entries-deleted': ['', "# [entry|entries] deleted from BullMQ's event streams"],
  'audit-redacted': ["# audit [entry|entries] will lose the query's values", '# audit [entry|entries] redacted'],
  'texts-redacted': ['', '# [run, alert, note or error|runs, alerts, notes and errors] redacted'],
  'pauses-ended': [
    '# paused [tenant|tenants] will be resumed, where no message is left',
    '# paused [tenant|tenants] resumed',
  ],
} as const;

const pastTense: Record<Action, string> = {
  retry: 'retried',
  replay: 'replayed',
  purge: 'purged',
  restore: 'restored',
  redirect: 'redirected',
  erase: 'erased',
};

const countMessages = (count: number): string => plural(count, 'message');

/** Counts as sentences, largest first. */
function explain<Code extends string>(counts: Counts<Code>, wording: (code: Code) => string): Run['skipped'] {
  return (Object.entries(counts) as [Code, number][])
    .filter(([, count]) => count > 0)
    .sort(([, one], [, other]) => other - one)
    .map(([code, count]) => {
      const words = wording(code).replace(/\[(.*?)\|(.*?)\]/, count === 1 ? '$1' : '$2');
      return { code, count, message: `${words.replace('#', formatCount(count))}.` };
    });
}

export function explainSkips(counts: Counts<SkipCode>): Run['skipped'] {
  return explain(counts, (code) => `# ${skipWording[code]}`);
}

export function explainEffects(counts: Counts<EffectCode>, isForecast: boolean): Run['effects'] {
  return explain(counts, (code) => effectWording[code][isForecast ? 0 : 1]);
}

type Totals = Pick<Run, 'action' | 'status' | 'matched' | 'changed' | 'remaining'> & { effects: Counts<EffectCode> };

export function summarise({ action, status, matched, changed, remaining, effects }: Totals): string {
  const along = effects.released ? `, and ${formatCount(effects.released)} more will be sent` : '';
  const done = pastTense[action];
  const share = (count: number): string =>
    count === matched ? countMessages(count) : `${formatCount(count)} of ${countMessages(matched)}`;
  if (action === 'erase' && status === 'running' && remaining === 0)
    return `${countMessages(changed)} erased. Looking for traces in Postgres and Redis.`;
  if (action === 'erase' && status === 'preview' && matched === 0)
    return "No message matches. Any traces of the query's values will still be removed.";
  if (matched === 0) return status === 'preview' ? 'No message matches.' : `No message matched, so none was ${done}.`;
  switch (status) {
    case 'preview':
      return remaining === 0 ? `Nothing would be ${done}.` : `${share(remaining)} will be ${done}${along}.`;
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
