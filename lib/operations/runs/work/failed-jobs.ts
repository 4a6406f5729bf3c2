import { isOutdeckError } from '@/lib/domain/errors';
import { jobIdOf } from '@/lib/domain/jobs';
import { removeFailedJobs } from '@/lib/queue/failed-jobs';
import { jobIdentities, type Located } from '@/lib/store/actions/locate';
import type { Transaction } from '@/lib/store/database';
import type { Outbox } from '../../outbox';
import { idsOf } from './chunk';

export const consumerFailures = (messages: Located[]): Located[] =>
  messages.filter(({ place }) => place === 'consumer');

/**
 * Removes the failed jobs of the consumer failures among `messages`, and says for which it could not. It comes before
 * the commit: a crash in between leaves the message stuck and retryable, never with two jobs.
 */
export async function clearFailedJobs(
  { outbox, tx, redisAsked }: { outbox: Outbox; tx: Transaction; redisAsked: boolean },
  messages: Located[],
): Promise<Map<string, 'retried-elsewhere' | 'redis-unavailable'>> {
  const failures = consumerFailures(messages);
  if (!redisAsked || failures.length === 0) return new Map(failures.map(({ id }) => [id, 'redis-unavailable']));

  const left = new Map<string, 'retried-elsewhere' | 'redis-unavailable'>();
  const identities = await jobIdentities(tx, idsOf(failures));
  for (const queue of new Set(identities.map((job) => job.queue))) {
    const jobs = new Map(
      identities.filter((job) => job.queue === queue).map((job) => [jobIdOf(job.eventId, job.delivery), job.id]),
    );
    try {
      const alive = new Set(await removeFailedJobs(outbox.redis, queue, [...jobs.keys()]));
      for (const [jobId, id] of jobs) if (alive.has(jobId)) left.set(id, 'retried-elsewhere');
    } catch (error) {
      if (!isOutdeckError(error, 'REDIS_UNAVAILABLE', 'QUEUE_REFUSED')) throw error;
      for (const id of jobs.values()) left.set(id, 'redis-unavailable');
    }
  }
  return left;
}
