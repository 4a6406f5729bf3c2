import { isOutdeckError } from '@/lib/domain/errors';
import { parseJobId } from '@/lib/domain/jobs';
import { Rotation } from '@/lib/domain/rotation';
import type { JobEvents } from '@/lib/queue/outcomes/job-events';
import { type FollowedLane, followedByJob, lanesWithUnsettled } from '@/lib/store/outcomes/followed';
import { recordRunning } from '@/lib/store/outcomes/running';
import type { Outbox } from '../outbox';
import { requireOwnRedis } from '../relay/binding';
import { inspectJobs } from './inspect';
import type { JobLog, JobLogs } from './job-log';

const JOBS_AT_ONCE = 1_000;
/** How many queues on which nothing moved are looked at in one round. */
const QUIET_LANES = 25;
/** A job that ends sooner goes from waiting to done, which spares quick consumers a write in each round. */
const SHOWN_RUNNING_AFTER_MS = 100;
/** For so long, a job that ended is looked for again, as the relay may not have marked its message yet. */
const AWAIT_MARK_MS = 2_000;

/** What the settler keeps of one queue between rounds. */
interface Memory {
  lastBatch?: number;
  finishedCount?: number;
  hasMoved?: boolean;
  /** The running jobs as they were last recorded. */
  running?: string;
}

export interface Round {
  /** How many finished jobs it dealt with. */
  settled: number;
  /** A queue has more finished jobs than one round takes. */
  hasMore: boolean;
}

/**
 * Settles messages moments after their jobs end, since a loss in Redis repeats every job that is not settled. It looks
 * only at what consumers have just done. The slower `Sweeper` finds the rest, such as jobs that were removed or lost.
 */
export class Settler {
  private memories = new Map<string, Memory>();
  private readonly quiet = new Rotation(QUIET_LANES);

  constructor(
    private readonly outbox: Outbox,
    private readonly logs: JobLogs,
  ) {}

  /** The lanes with jobs to follow. After a restart of Postgres, the relay or a sweep must first renew a lane's receipt. */
  async lanes(): Promise<FollowedLane[]> {
    const lanes = await lanesWithUnsettled(this.outbox.db);
    if (lanes.length > 0) await requireOwnRedis(this.outbox);
    return lanes.filter((lane) => lane.server === lane.currentServer);
  }

  /** One look at the lanes. `goesOn` is asked before each, and ends the round by saying no. */
  async round(lanes: FollowedLane[], goesOn: () => Promise<boolean> = async () => true): Promise<Round> {
    const round = { settled: 0, hasMore: false };
    const followed = lanes.map((lane) => ({ lane, memory: this.memories.get(lane.queue) ?? {} }));
    const memories = new Map(followed.map(({ lane, memory }) => [lane.queue, memory]));
    for (const [queue, { running = '[]' }] of this.memories)
      if (running !== '[]' && !memories.has(queue)) await recordRunning(this.outbox.db, queue, []);
    this.memories = memories;
    this.logs.dropUnused();
    const isActive = ({ lane, memory }: (typeof followed)[number]): boolean =>
      memory.hasMoved === true || memory.lastBatch !== lane.lastBatch;
    for (const { lane, memory } of this.quiet.activeAndNext(followed, isActive)) {
      if (!(await goesOn())) break;
      try {
        const { settled, hasMore } = await this.settleLane(lane, memory, this.logs.of(lane.queue));
        round.settled += settled;
        round.hasMore ||= hasMore;
      } catch (error) {
        if (!isOutdeckError(error, 'QUEUE_REFUSED', 'QUEUE_BUSY')) throw error;
      }
    }
    return round;
  }

  /** Call when another worker may have followed the jobs meanwhile. */
  forget(): void {
    this.memories.clear();
  }

  private async settleLane(lane: FollowedLane, memory: Memory, log: JobLog): Promise<Round> {
    const startedAt = performance.now();
    const events = await log.read(lane, { maxFinished: JOBS_AT_ONCE, expectsEvents: memory.hasMoved === true });
    const { moved, retried, finished, finishedCount } = events;
    const hasMoved = moved.length + retried.length > 0 || finishedCount !== (memory.finishedCount ?? 0);
    // A job that has a successor on an ordered queue leaves no entry in the ledger.
    const unlisted = lane.ordered === null ? [] : log.endedSince(startedAt - AWAIT_MARK_MS).slice(-2 * JOBS_AT_ONCE);
    // What stays in the ledger of a queue at rest is a copy's of this database.
    const mayHaveEnded = hasMoved || memory.hasMoved || memory.lastBatch !== lane.lastBatch;
    const jobIds = mayHaveEnded ? [...new Set([...finished, ...unlisted])] : [];
    const jobs = jobIds.flatMap((jobId) => parseJobId(jobId) ?? []);
    const messages = jobs.length > 0 ? await followedByJob(this.outbox.db, lane.queue, jobs) : [];
    const found = await inspectJobs(this.outbox, lane, messages, log);
    await this.noteRunning(lane, memory, events);

    const settled = found ? messages.length : 0;
    const hasMore = finishedCount > finished.length && settled >= JOBS_AT_ONCE / 10;
    log.settledAt = startedAt;
    if (found && !hasMore) log.caughtUpAt = startedAt;
    Object.assign(memory, { lastBatch: lane.lastBatch, finishedCount, hasMoved: hasMoved || settled > 0 });
    return { settled, hasMore };
  }

  private async noteRunning({ queue }: FollowedLane, memory: Memory, events: JobEvents): Promise<void> {
    // Either way from now, because a consumer's clock may be ahead.
    const running = events.running.filter(
      ({ startedMs }) => Math.abs(Date.now() - startedMs) >= SHOWN_RUNNING_AFTER_MS,
    );
    const seen = JSON.stringify(running);
    if (seen !== memory.running) await recordRunning(this.outbox.db, queue, running);
    memory.running = seen;
  }
}
