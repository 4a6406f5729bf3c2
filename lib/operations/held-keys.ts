import pTimeout from 'p-timeout';
import { isOutdeckError, OutdeckError } from '@/lib/domain/errors';
import { parseJobId } from '@/lib/domain/jobs';
import type { KeyHold } from '@/lib/domain/lines';
import { type KeyHead, readKeyHeads, readStartedJobs } from '@/lib/queue/held-keys';
import { readHeldSeconds } from '@/lib/queue/outcomes/back-offs';
import { keysInFlight, messageIdsOf } from '@/lib/store/lines/held-keys';
import type { Outbox } from './outbox';
import { loadBinding } from './relay/binding';

/** A frozen Redis must not keep what Postgres knows from the screen. */
const PATIENCE_MS = 2_000;

/** A key whose first job keeps later ones waiting in Redis. */
export interface JobHold {
  /** The job's message. */
  id: string;
  key: string;
  hold: KeyHold;
  since: Date;
  /** The key's later jobs. More messages may wait in Postgres. */
  behind: number;
}

/** Gives what `read` does, or else why Redis could not be asked. */
async function askingRedis<Result>(read: Promise<Result>): Promise<Result | OutdeckError> {
  const fallback = (): OutdeckError => new OutdeckError('REDIS_UNAVAILABLE', 'Redis did not answer in time.');
  try {
    return await pTimeout(read, { milliseconds: PATIENCE_MS, fallback });
  } catch (error) {
    if (isOutdeckError(error, 'REDIS_UNAVAILABLE', 'QUEUE_REFUSED')) return error;
    throw error;
  }
}

const jobsNamed = (ids: string[]) => ids.flatMap((id) => parseJobId(id) ?? []);

async function headsOf(
  outbox: Outbox,
  queue: string,
  keys: string[],
): Promise<(KeyHead & { id: string })[] | OutdeckError> {
  const { outboxId } = await loadBinding(outbox);
  const heads = await askingRedis(readKeyHeads(outbox.redis, { outboxId, queue }, keys));
  if (heads instanceof OutdeckError) return heads;
  const ids = await messageIdsOf(outbox.db, queue, jobsNamed(heads.map(({ jobId }) => jobId)));
  return heads.flatMap((head) => {
    const id = ids.get(head.jobId);
    return id ? { ...head, id } : [];
  });
}

/** The message whose job is the first of its key in Redis. Null where there is none, or Redis cannot be asked. */
export async function firstOfKey(outbox: Outbox, queue: string, key: string): Promise<string | null> {
  const heads = await headsOf(outbox, queue, [key]);
  return heads instanceof OutdeckError ? null : (heads[0]?.id ?? null);
}

/**
 * The keys that jobs hold, longest first. However many keys there are, it looks only at those of the `limit` running,
 * delayed and oldest unfinished jobs. A key whose first job only waits for a free consumer is not held.
 */
export async function readJobHolds(
  outbox: Outbox,
  queue: string,
  limit: number,
): Promise<{ holds: JobHold[]; complete: boolean } | OutdeckError> {
  await loadBinding(outbox);
  const started = await askingRedis(readStartedJobs(outbox.redis, queue, limit));
  if (started instanceof OutdeckError) return started;
  const heads = await headsOf(outbox, queue, await keysInFlight(outbox.db, queue, jobsNamed(started.ids), limit));
  if (heads instanceof OutdeckError) return heads;
  const holds = heads.flatMap(({ hold, ...head }) => (hold === 'waiting' ? [] : { ...head, hold }));
  return { holds: holds.sort((a, b) => Number(a.since) - Number(b.since)), complete: started.complete };
}

/** How much of the time since then a key spent behind a job whose back-off is over. 0 where Redis cannot be asked. */
export async function backedOffSeconds(outbox: Outbox, queue: string, since: Date, now: Date): Promise<number> {
  const { outboxId } = await loadBinding(outbox);
  const seconds = await askingRedis(readHeldSeconds(outbox.redis, { outboxId, queue, server: null }, since, now));
  return seconds instanceof OutdeckError ? 0 : seconds;
}
