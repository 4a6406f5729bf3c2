import type { JobTimes } from '@/lib/domain/finish';
import { type JobState, readJobStates, readStacks } from '@/lib/queue/outcomes/job-states';
import { forgetFinished } from '@/lib/queue/outcomes/ledger-entries';
import type { Transaction } from '@/lib/store/database';
import type { Followed, FollowedLane } from '@/lib/store/outcomes/followed';
import { type ConsumerFailure, recordConsumerFailures, recover, settle } from '@/lib/store/outcomes/settle';
import type { Lane } from '@/lib/store/relay/lanes';
import type { Lost } from '@/lib/store/relay/losses';
import { releaseKeys } from '@/lib/store/relay/moves';
import type { Outbox } from '../outbox';
import { withLanes } from '../relay/lanes';
import { repairLines } from '../relay/ordering';
import type { JobLog } from './job-log';

/** Stacks can be long, so they are read and stored a few at a time. */
const FAILURES_AT_ONCE = 100;

export interface Inspection {
  /** In the order of the messages. */
  jobs: JobState[];
  /** The caller must send these again. */
  lost: Lost[];
}

const hasEnded = (job: JobState | undefined): boolean => job?.state === 'completed' || job?.state === 'failed';

async function recordFailures(
  { db, redis }: Outbox,
  lane: FollowedLane,
  failures: ConsumerFailure[],
  unseenForMs: number | null,
): Promise<void> {
  for (let from = 0; from < failures.length; from += FAILURES_AT_ONCE) {
    const some = failures.slice(from, from + FAILURES_AT_ONCE);
    const stacks = await readStacks(
      redis,
      lane,
      some.map(({ message }) => message.jobId),
    );
    await recordConsumerFailures(
      db,
      some.map((failure, index) => ({ ...failure, stack: stacks[index] || null })),
      unseenForMs,
    );
  }
}

/** Failed jobs that someone retried in BullMQ have completed. What was blocked behind them goes on. */
export async function recoverInLane(tx: Transaction, { queue, lastBatch }: Lane, messages: Followed[]): Promise<void> {
  const keys = messages.flatMap(({ key }) => key ?? []);
  await recover(tx, messages, lastBatch, 'completed');
  await releaseKeys(tx, queue, keys);
}

/** Takes the lane only where a key is held. */
async function recoverCompleted(outbox: Outbox, lane: FollowedLane, messages: Followed[]): Promise<void> {
  if (messages.every(({ key }) => key === null)) return recover(outbox.db, messages, lane.lastBatch, 'completed');
  await withLanes(outbox, [lane.queue], ({ tx }) => recoverInLane(tx, lane, messages));
}

/** Looks at these messages' jobs and records what became of them. Gives nothing while the receipt is behind. */
export async function inspectJobs(
  outbox: Outbox,
  lane: FollowedLane,
  messages: readonly Followed[],
  log: JobLog,
  options: { thorough?: boolean } = {},
): Promise<Inspection | undefined> {
  const { db, redis } = outbox;
  const jobs = messages.length > 0 ? await readJobStates(redis, lane, messages, options) : [];
  if (!jobs) return undefined;
  const lacksTimes = ({ jobId, isUnsettled }: Followed, index: number): boolean =>
    isUnsettled && hasEnded(jobs[index]) && !jobs[index]?.endedMs && !log.timesOf(jobId).endedMs;
  if (messages.some(lacksTimes)) await log.read(lane);

  const failures: ConsumerFailure[] = [];
  const lost: Lost[] = [];
  const finished: string[] = [];
  const stoppedKeys = new Set<string>();
  const settled: Record<'completed' | 'removed', (Followed & JobTimes)[]> = { completed: [], removed: [] };
  const recovered: Record<'completed' | 'running', Followed[]> = { completed: [], running: [] };
  for (const [index, message] of messages.entries()) {
    const job = jobs[index] as JobState;
    const { id, batch, key } = message;
    const { startedMs, endedMs } = job.endedMs ? job : log.timesOf(message.jobId);
    if (hasEnded(job)) finished.push(message.jobId);
    if (message.isUnsettled) log.addAttempts(message.jobId, job.failedAttempts ?? []);
    if (batch === null) {
      // Removing a failed job fixes nothing, so its message stays stuck.
      if (job.state === 'completed') recovered.completed.push(message);
      // A failure that holds its key does so until its retried job has completed.
      else if (key === null && (job.state === 'open' || job.state === 'untouched')) recovered.running.push(message);
    } else if (job.state === 'stops-line') stoppedKeys.add(key ?? '');
    else if (job.state === 'failed') failures.push({ message, stack: null, ...job, startedMs, endedMs });
    else if (job.state === 'lost') lost.push({ id, batch });
    else if (job.state === 'completed') settled.completed.push({ ...message, startedMs, endedMs });
    else if (job.state === 'removed') settled.removed.push(message);
  }

  const unseenForMs = log.caughtUpAt === undefined ? null : performance.now() - log.caughtUpAt;
  await log.saveAttempts(lane.queue);
  await recordFailures(outbox, lane, failures, unseenForMs);
  await settle(db, settled.completed, 'completed', unseenForMs);
  await settle(db, settled.removed, 'gone', unseenForMs);
  log.forget(finished);
  await recoverCompleted(outbox, lane, recovered.completed);
  await recover(db, recovered.running, lane.lastBatch, null);
  await forgetFinished(redis, lane, finished);
  await repairLines(outbox, lane.queue, [...stoppedKeys]);
  return { jobs, lost };
}
