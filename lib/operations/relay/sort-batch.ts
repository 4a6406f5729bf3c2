import { backoffMs } from '@/lib/domain/backoff';
import { type JobOverrides, queueNameProblem } from '@/lib/domain/jobs';
import type { NewJob } from '@/lib/queue/relay/add-jobs';
import { optionsJson, type SharedOptions, sharedOptions } from '@/lib/queue/relay/job-options';
import type { Claimed, Setback } from '@/lib/store/relay/claims';
import type { Lane } from '@/lib/store/relay/lanes';

const MAX_ATTEMPTS = 5;
const RETRY = { firstMs: 1_000, maxMs: 60_000 };

/** A job that Redis refused in an earlier turn, which was rolled back. */
export interface Refusal {
  jobId: string;
  error: string;
}

export interface SortedBatch {
  messages: Claimed[];
  jobs: NewJob[];
  setbacks: Setback[];
}

/** Gives a function that parts a turn's batches, one after the other, into jobs to add and messages to hold back. */
export function batchSorter(lane: Lane, refusal: Refusal | undefined): (claimed: Claimed[]) => SortedBatch {
  const nameProblem = queueNameProblem(lane.queue);
  const heldKeys = new Set<string | null>();
  const unrouted = sharedOptions();
  const routed = new Map<number | null, SharedOptions & { maxBytes: number | null }>(
    Object.entries(lane.routes).map(([id, { options, maxBytes }]) => [
      Number(id),
      { ...sharedOptions(options), maxBytes },
    ]),
  );

  /** Waiting mends neither a name nor a size, so those fail at once. */
  function setbackOf(message: Claimed): Setback | undefined {
    if (nameProblem) return { message, error: `${nameProblem} Set a route for the topic, then retry.` };
    const maxBytes = routed.get(message.route_id)?.maxBytes;
    if (maxBytes && message.size > maxBytes) {
      return { message, error: `The payload is ${message.size} bytes, over its route's limit of ${maxBytes} bytes.` };
    }
    if (message.job_id !== refusal?.jobId) return undefined;
    const attempts = message.attempts + 1;
    return {
      message,
      error: refusal.error,
      retryInMs: attempts < MAX_ATTEMPTS ? backoffMs(attempts, RETRY) : undefined,
    };
  }

  function jobOf(message: Claimed, data: string): NewJob {
    const own: JobOverrides | undefined = message.job === null ? undefined : JSON.parse(message.job);
    const shared = own?.options
      ? sharedOptions(lane.routes[message.route_id ?? -1]?.options, own.options)
      : (routed.get(message.route_id) ?? unrouted);
    const options = optionsJson(shared, message.job_id, message, own?.reprocess);
    return { id: message.job_id, name: own?.name ?? message.topic, data, options, priority: shared.priority };
  }

  return (claimed) => {
    const sorted: SortedBatch = { messages: [], jobs: [], setbacks: [] };
    for (const message of claimed) {
      const { key, payload } = message;
      if (payload === null || (heldKeys.size > 0 && heldKeys.has(key))) {
        sorted.setbacks.push({ message });
        continue;
      }
      const setback = setbackOf(message);
      if (setback) {
        sorted.setbacks.push(setback);
        if (key !== null) heldKeys.add(key);
      } else {
        sorted.messages.push(message);
        sorted.jobs.push(jobOf(message, payload));
      }
    }
    return sorted;
  };
}
