import { isOutdeckError, NO_REDIS_URL, OutdeckError } from '@/lib/domain/errors';
import type { Fleet } from '@/lib/operations/outbox';
import { requireCurrentSchema } from '@/lib/operations/schema';
import { runWorker } from './worker';

/** Shorter than the ten seconds that Docker allows before it kills. */
const STOP_DEADLINE_MS = 9_000;
const POSTGRES_SILENCE_MS = 60_000;

/** Refuses what waiting cannot mend. A server that is down is no reason: it will be back. */
async function checkSetUp({ outboxes }: Fleet): Promise<void> {
  if (outboxes.some(({ redis }) => !redis.url)) throw new OutdeckError('BAD_SETTING', NO_REDIS_URL);
  // With several outboxes, one that is behind must not keep the others from relaying.
  const [only, ...others] = outboxes;
  if (!only || others.length > 0) return;
  await requireCurrentSchema(only.db).catch((error: unknown) => {
    if (!isOutdeckError(error, 'POSTGRES_UNAVAILABLE')) throw error;
  });
}

export async function startWorker(fleet: Fleet, signal: AbortSignal): Promise<void> {
  for (const { db } of fleet.outboxes) db.giveUpOnSilenceAfter(POSTGRES_SILENCE_MS);
  await checkSetUp(fleet);
  signal.addEventListener('abort', () => {
    setTimeout(() => {
      fleet.log.error('a server does not answer, so the work in hand is left; the next worker takes it over');
      process.exit(1);
    }, STOP_DEADLINE_MS).unref();
  });
  await runWorker(fleet, signal);
}
