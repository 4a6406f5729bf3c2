import type { Inputs } from '@/components/api/client';
import { durationText, parseDuration } from '@/lib/domain/durations';
import type { JobOptions } from '@/lib/domain/jobs';
import { quoteQueueName, type Route, splitQueueNames } from '@/lib/domain/routes';
import { sizeText } from '@/lib/domain/sizes';

/** A route as it is typed. An empty field means the default. */
export interface RouteForm {
  pattern: string;
  queues: string;
  attempts: string;
  backoffType: string;
  backoffDelay: string;
  priority: string;
  maxBytes: string;
  jobName: string;
  prefix: string;
  from: string;
}

export const DEFAULT_BACKOFF = { type: 'exponential', delay: 1_000 };

export function formOf(route: Partial<Route>): RouteForm {
  const { attempts, backoff, priority } = route.options ?? {};
  return {
    pattern: route.pattern ?? '',
    queues: route.queues?.map(quoteQueueName).join('\n') ?? '',
    attempts: String(attempts ?? ''),
    backoffType: backoff?.type ?? DEFAULT_BACKOFF.type,
    backoffDelay: backoff?.delay === undefined ? '' : durationText(backoff.delay),
    priority: String(priority ?? ''),
    maxBytes: route.maxBytes ? sizeText(route.maxBytes) : '',
    jobName: route.jobName ?? '',
    prefix: route.prefix ?? '',
    from: '',
  };
}

const numberIn = (text: string): number | undefined => (text.trim() === '' ? undefined : Number(text));

/** A bare number is milliseconds, as in BullMQ. NaN where the text is no duration. */
export const delayIn = (text: string): number | undefined => parseDuration(text) ?? numberIn(text);

/** Options that the form has no field for are kept from `before`. */
export function routeOf(form: RouteForm, before: JobOptions = {}): Omit<Inputs['routes']['set'], 'outbox'> {
  const delay = delayIn(form.backoffDelay);
  const isDefaultBackoff = delay === undefined && form.backoffType === DEFAULT_BACKOFF.type && !before.backoff?.jitter;
  return {
    pattern: form.pattern,
    queues: splitQueueNames(form.queues),
    maxBytes: form.maxBytes.trim() || null,
    jobName: form.jobName.trim() || null,
    prefix: form.prefix.trim() || null,
    from: form.from.trim() || undefined,
    options: {
      ...before,
      attempts: numberIn(form.attempts),
      priority: numberIn(form.priority),
      backoff: isDefaultBackoff
        ? undefined
        : { ...before.backoff, type: form.backoffType, delay: delay ?? DEFAULT_BACKOFF.delay },
    },
  };
}
