import { setTimeout } from 'node:timers/promises';
import { isOutdeckError } from '@/lib/domain/errors';
import type { JobState } from '@/lib/domain/message-detail';
import { DELAYED_SCORES_PER_MS } from './keys';
import type { QueueServer } from './server';

/** A message and its history must still show while Redis is frozen. */
const PATIENCE_MS = 2_000;

const isoTime = (epochMs: number | undefined): string | null => (epochMs ? new Date(epochMs).toISOString() : null);

function withoutJob(id: string, problem: string | null): JobState {
  const unknowns = {
    attemptsMade: null,
    attemptsAllowed: null,
    processedAt: null,
    finishedAt: null,
    delayedUntil: null,
    error: null,
  };
  return { id, state: problem ? 'unknown' : 'absent', problem, ...unknowns };
}

/** Reads single fields, where BullMQ's `getJob` would fetch and parse the whole payload. */
function askRedis(server: QueueServer, queueName: string, id: string): Promise<JobState> {
  return server.useQueue(queueName, async (queue) => {
    const [state, [added, processed, finished, made, options, error], score] = await Promise.all([
      queue.getJobState(id),
      server.use((client) =>
        client.hmget(queue.toKey(id), 'timestamp', 'processedOn', 'finishedOn', 'atm', 'opts', 'failedReason'),
      ),
      server.use((client) => client.zscore(queue.toKey('delayed'), id)),
    ]);
    if (state === 'unknown' || !added) return withoutJob(id, null);
    return {
      id,
      state,
      problem: null,
      attemptsMade: Number(made),
      attemptsAllowed: Number(JSON.parse(options ?? '{}').attempts) || 1,
      processedAt: isoTime(Number(processed)),
      finishedAt: isoTime(Number(finished)),
      delayedUntil: state === 'delayed' ? isoTime(Math.floor(Number(score) / DELAYED_SCORES_PER_MS)) : null,
      error: state === 'completed' ? null : (error ?? null),
    };
  });
}

/** What BullMQ says of a job now. Where Redis cannot be asked, the answer says so instead of failing. */
export function readLiveJob(server: QueueServer, queue: string, id: string): Promise<JobState> {
  return Promise.race([
    askRedis(server, queue, id).catch((error: unknown) => {
      if (isOutdeckError(error)) return withoutJob(id, error.message);
      throw error;
    }),
    setTimeout(PATIENCE_MS, withoutJob(id, 'Redis did not answer in time.'), { ref: false }),
  ]);
}
