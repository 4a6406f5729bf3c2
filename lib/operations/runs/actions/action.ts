import type { Counts, EffectCode, SkipCode } from '@/lib/domain/eligibility';
import { isOutdeckError } from '@/lib/domain/errors';
import { jobIdOf } from '@/lib/domain/jobs';
import { removeFailedJobs } from '@/lib/queue/remove-jobs';
import type { Slice } from '@/lib/store/actions/chunks';
import { jobIdentities, type Located } from '@/lib/store/actions/locate';
import type { Destination } from '@/lib/store/actions/reroute';
import type { RunRecord } from '@/lib/store/actions/runs';
import type { Transaction } from '@/lib/store/database';
import type { Outbox } from '../../outbox';

/** What an action is handed for one slice of a run, inside that slice's transaction. */
export interface ChunkWork {
  outbox: Outbox;
  tx: Transaction;
  redisAsked: boolean;
  run: RunRecord;
  slice: Slice;
  /** The queues that the slice's topics should go to. Their lanes are held too. */
  destinations: Destination[];
  totals: Totals;
}

/** Changes the messages that it can, and gives their ids. */
export type Verb = (work: ChunkWork, messages: Located[]) => Promise<string[]>;

export const idsOf = (messages: readonly { id: string }[]): string[] => messages.map((message) => message.id);

/** A run's totals, carried forward over one slice. Each selected message ends up changed or skipped, once. */
export class Totals {
  changed: number;
  readonly skipped: Counts<SkipCode>;
  readonly effects: Counts<EffectCode>;
  private readonly open: Set<string>;
  private readonly followers: Set<string>;

  constructor(run: RunRecord, slice: Slice) {
    this.changed = run.changed;
    this.skipped = { ...run.skipped };
    // A preview's effects are a forecast.
    this.effects = run.status === 'preview' ? {} : { ...run.effects };
    this.followers = new Set(slice.followers);
    this.open = new Set(slice.ids);
  }

  /** Counts each message for which `reasonOf` has a reason as skipped, and gives the others. */
  sift(messages: Located[], reasonOf: (message: Located) => SkipCode | false | undefined): Located[] {
    return messages.filter((message) => {
      const reason = reasonOf(message);
      if (reason) this.skip(message.id, reason);
      return !reason;
    });
  }

  note(effect: EffectCode, count: number): void {
    if (count > 0) this.effects[effect] = (this.effects[effect] ?? 0) + count;
  }

  /** What is neither among `changed` nor skipped was taken by something else at the last moment. */
  close(changed: string[]): void {
    for (const id of changed) {
      this.open.delete(id);
      if (this.followers.has(id)) this.note('released', 1);
      else this.changed += 1;
    }
    for (const id of this.open) this.skip(id, 'changed');
  }

  private skip(id: string, reason: SkipCode): void {
    this.open.delete(id);
    if (!this.followers.has(id)) this.skipped[reason] = (this.skipped[reason] ?? 0) + 1;
  }
}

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
