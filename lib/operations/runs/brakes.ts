import { plural } from '@/lib/domain/format';
import { DEFAULT_MAX_FAILURES } from '@/lib/domain/runs';
import { inspectQueues } from '@/lib/queue/health-queues';
import type { RunRecord } from '@/lib/store/runs/records';
import { countReplayFailures } from '@/lib/store/runs/watch';
import type { Outbox } from '../outbox';

/** How many jobs a replay may be ahead of its consumers. */
const MAX_LEAD = 10_000;

/** Why a replay must pause until a person resumes it, if it must. */
export async function reasonToHalt({ db }: Outbox, run: RunRecord): Promise<string | undefined> {
  const failures = await countReplayFailures(db, run);
  if (failures - run.acceptedFailures < (run.options.maxFailures ?? DEFAULT_MAX_FAILURES)) return undefined;
  return `It paused itself, because ${failures} of its jobs failed in their consumer. Mend that, then resume it.`;
}

/**
 * Why a replay must let consumers catch up, if it must. At the relay's speed it would fill Redis, put all of its jobs
 * ahead of live ones, and end before its first failure could halt it.
 */
export async function reasonToWait({ redis }: Outbox, run: RunRecord, queues: string[]): Promise<string | undefined> {
  if (run.action !== 'replay' || run.cursor < MAX_LEAD || run.options.ratePerSecond !== undefined) return undefined;
  for (const [queue, { waiting, active, consumers, paused }] of await inspectQueues(redis, queues)) {
    if (waiting >= MAX_LEAD && (consumers ?? active) > 0 && !paused)
      return `It keeps pace with the consumers of ${queue}, which have ${plural(waiting, 'job')} to do. Set a rate to choose the pace yourself.`;
  }
  return undefined;
}
