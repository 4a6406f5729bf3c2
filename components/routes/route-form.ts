import type { JobOptions } from '@/lib/domain/jobs';
import { quoteQueueName, type Route, splitQueueNames } from '@/lib/domain/routes';

/** A route as it is typed. An empty field means the default. */
export interface RouteForm {
  pattern: string;
  queues: string;
  attempts: string;
  backoffType: string;
  backoffDelay: string;
  priority: string;
  maxBytes: string;
}

export const DEFAULT_BACKOFF = { type: 'exponential', delay: 1_000 };

export function formOf(route: Partial<Route>): RouteForm {
  const { attempts, backoff, priority } = route.options ?? {};
  return {
    pattern: route.pattern ?? '',
    queues: route.queues?.map(quoteQueueName).join('\n') ?? '',
    attempts: String(attempts ?? ''),
    backoffType: backoff?.type ?? DEFAULT_BACKOFF.type,
    backoffDelay: String(backoff?.delay ?? ''),
    priority: String(priority ?? ''),
    maxBytes: String(route.maxBytes ?? ''),
  };
}

const numberIn = (text: string): number | undefined => (text.trim() === '' ? undefined : Number(text));

/** Options that the form has no field for are kept from `before`. */
export function routeOf(form: RouteForm, before: JobOptions = {}): Omit<Route, 'updatedAt'> {
  const delay = numberIn(form.backoffDelay);
  const isDefaultBackoff = delay === undefined && form.backoffType === DEFAULT_BACKOFF.type && !before.backoff?.jitter;
  return {
    pattern: form.pattern,
    queues: splitQueueNames(form.queues),
    maxBytes: numberIn(form.maxBytes) ?? null,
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
