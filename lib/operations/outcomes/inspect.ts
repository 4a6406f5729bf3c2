import type { Ending } from '@/lib/queue/outcomes/events';
import { type JobState, readJobStates } from '@/lib/queue/outcomes/job-states';
import type { Followed, FollowedLane } from '@/lib/store/outcomes/followed';
import { type ConsumerFailure, recordConsumerFailures, recover, settle } from '@/lib/store/outcomes/settle';
import type { Outbox } from '../outbox';

/** A job that is gone may still have its ending in the event stream. */
function withEnding(job: JobState, ending: Ending | undefined): JobState {
  if (job.state !== 'gone' || !ending || ending.event === 'removed') return job;
  return ending.event === 'failed'
    ? { state: 'failed', error: ending.error, stack: null, attempts: null }
    : { state: 'completed' };
}

/** Looks at these messages' jobs and records what became of them. Gives their states, or nothing after a loss. */
export async function inspectJobs(
  { db, redis }: Outbox,
  lane: FollowedLane,
  messages: readonly Followed[],
  endings: ReadonlyMap<string, Ending>,
): Promise<JobState[] | undefined> {
  if (messages.length === 0) return [];
  const newestBatch = Math.max(...messages.map((message) => message.batch ?? 0));
  const jobs = await readJobStates(
    redis,
    lane,
    newestBatch,
    messages.map((message) => message.jobId),
  );
  if (!jobs) return undefined;

  const failures: ConsumerFailure[] = [];
  const settled: Record<'completed' | 'gone', Followed[]> = { completed: [], gone: [] };
  const recovered: Record<'completed' | 'running', Followed[]> = { completed: [], running: [] };
  for (const [index, message] of messages.entries()) {
    const job = withEnding(jobs[index] as JobState, endings.get(message.jobId));
    if (message.batch === null) {
      // A failed job that is merely missing was not mended: its message stays stuck.
      if (job.state !== 'failed' && job.state !== 'gone')
        recovered[job.state === 'completed' ? 'completed' : 'running'].push(message);
    } else if (job.state === 'failed') failures.push({ message, ...job });
    else if (job.state === 'completed' || (job.state === 'gone' && !message.isSettled))
      settled[job.state].push(message);
  }

  await recordConsumerFailures(db, failures);
  await settle(db, settled.completed, 'completed');
  await settle(db, settled.gone, 'gone');
  await recover(db, recovered.completed, lane.lastBatch, 'completed');
  await recover(db, recovered.running, lane.lastBatch, null);
  return jobs;
}
