import { backoffMs } from '@/lib/domain/backoff';
import { type JobOptions, type JobOverrides, queueNameProblem } from '@/lib/domain/jobs';
import type { NewJob } from '@/lib/queue/relay/add-jobs';
import { optionsJson, type SharedOptions, sharedOptions } from '@/lib/queue/relay/job-options';
import type { Claimed, RouteLimits, Setback, TakenLane } from '@/lib/store/relay/claims';
import { KEY_LINE } from '@/lib/store/relay/lines';

const MAX_ATTEMPTS = 5;
const RETRY = { firstMs: 1_000, maxMs: 60_000 };

export interface SortedBatch {
  messages: Claimed[];
  jobs: NewJob[];
  setbacks: Setback[];
}

export type BatchSorter = (claimed: Claimed[]) => SortedBatch;

type Route = RouteLimits & { shared: SharedOptions };

/**
 * Gives a function that splits a lane's batches, one after the other, into jobs to add and messages to hold back.
 * `refusals` has Redis's reason for each job that it is known to refuse. Messages with `waitingKeys` go into their key's line.
 */
export function batchSorter(
  { queue, ordered, fair }: TakenLane,
  refusals: ReadonlyMap<string, string>,
  waitingKeys: ReadonlySet<string | null>,
): BatchSorter {
  const nameProblem = queueNameProblem(queue);
  const heldKeys = new Set<string | null>();
  const kind = ordered ? 'ordered' : 'unordered';
  const routes = new Map<string, Route>();
  const unrouted = routeOf('{}');
  let latestRoute = unrouted;

  function routeOf(json: string): Route {
    const known = routes.get(json);
    if (known) return known;
    const limits: RouteLimits = JSON.parse(json);
    const route = { ...limits, shared: sharedOptions(kind, limits.options) };
    routes.set(json, route);
    return route;
  }

  /** Waiting fixes neither a name nor a size, so those fail at once. */
  function setbackOf(message: Claimed, { maxBytes }: Route): Setback | undefined {
    if (nameProblem) return { message, error: `${nameProblem} Set a route for the topic, then retry.` };
    if (maxBytes && message.size > maxBytes) {
      return { message, error: `The payload is ${message.size} bytes, over its route's limit of ${maxBytes} bytes.` };
    }
    const error = refusals.size > 0 ? refusals.get(message.job_id) : undefined;
    if (error === undefined) return undefined;
    const attempts = message.attempts + 1;
    return { message, error, retryInMs: attempts < MAX_ATTEMPTS ? backoffMs(attempts, RETRY) : undefined };
  }

  /** A fair queue ignores an event's priority, with which one tenant's backlog could keep another's jobs waiting. */
  function eventOptions({ priority, attempts, backoff }: JobOverrides): JobOptions {
    return {
      ...(priority !== undefined && !fair && { priority }),
      ...(attempts && { attempts }),
      ...(backoff && { backoff }),
    };
  }

  function jobOf(message: Claimed, route: Route, data: string): NewJob {
    const own: JobOverrides | undefined = message.job === null ? undefined : JSON.parse(message.job);
    const shared = own ? sharedOptions(kind, route.options, eventOptions(own), own.options) : route.shared;
    const name = own?.name ?? route.jobName ?? message.topic;
    const topic = name === message.topic ? undefined : message.topic;
    const options = optionsJson(shared, message.job_id, message, { reprocess: own?.reprocess, topic });
    return {
      id: message.job_id,
      name,
      data,
      options,
      priority: shared.priority,
      key: message.key,
    };
  }

  return (claimed) => {
    const sorted: SortedBatch = { messages: [], jobs: [], setbacks: [] };
    const queuedKeys = new Set(waitingKeys);
    for (const message of claimed) {
      const { key, payload } = message;
      if (message.route !== null) latestRoute = routeOf(message.route);
      const route = message.route_id === null ? unrouted : latestRoute;
      if (payload === null || (heldKeys.size > 0 && heldKeys.has(key))) {
        sorted.setbacks.push({ message });
        continue;
      }
      const line = message.line ?? (queuedKeys.size > 0 && queuedKeys.has(key) ? KEY_LINE + key : undefined);
      if (line) {
        sorted.setbacks.push({ message, line });
        if (key !== null) queuedKeys.add(key);
        continue;
      }
      const setback = setbackOf(message, route);
      if (setback) {
        sorted.setbacks.push(setback);
        if (key !== null) heldKeys.add(key);
      } else {
        sorted.messages.push(message);
        sorted.jobs.push(jobOf(message, route, payload));
      }
    }
    return sorted;
  };
}
