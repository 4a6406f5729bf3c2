import type { FailedAttempt, JobTimes } from '@/lib/domain/finish';
import { parseJobId } from '@/lib/domain/jobs';
import { type JobEvents, readJobEvents } from '@/lib/queue/outcomes/job-events';
import { recordFailedAttempts } from '@/lib/store/outcomes/attempts';
import type { Lane } from '@/lib/store/relay/lanes';
import type { Outbox } from '../outbox';

/** Reading an event holds Redis up for about 3 µs, so this keeps the reads to a twentieth of its time. */
const EVENTS_PER_MS = 15;
/** BullMQ keeps 10,000 events, and a few more between trims. */
const MAX_EVENTS = 11_000;
const MAX_JOBS = 20_000;
/** A job can end before the relay's turn has marked its message. Even a frozen turn is over after this long. */
const KEEP_MS = 30_000;

/** What one process has read in a queue's event stream, until the messages have it. */
export class JobLog {
  /** When this process last dealt with all of the queue's finished jobs. */
  caughtUpAt: number | undefined;
  /** When this process's settler last took its turn at them. */
  settledAt = -Infinity;
  readAt = -Infinity;
  private cursor = '0';
  private readonly times = new Map<string, JobTimes & { readAt: number }>();
  private readonly attempts = new Map<string, { list: FailedAttempt[]; readAt: number }>();

  constructor(private readonly outbox: Outbox) {}

  async read(lane: Lane, { maxFinished = 0, expectsEvents = true } = {}): Promise<JobEvents> {
    const readAt = performance.now();
    const maxEvents = Math.ceil(Math.min(MAX_EVENTS, 100 + (readAt - this.readAt) * EVENTS_PER_MS));
    this.readAt = readAt;
    const events = await readJobEvents(this.outbox.redis, lane, {
      after: this.cursor,
      maxEvents,
      maxFinished,
      expectsEvents,
      isOrdered: lane.ordered === true,
    });
    this.cursor = events.cursor;
    const running = events.running.map((job) => ({ ...job, endedMs: 0 }));
    for (const { jobId, startedMs, endedMs } of [...events.moved, ...running]) {
      const known = this.times.get(jobId);
      // Setting it anew keeps the map in the order of `readAt`.
      this.times.delete(jobId);
      this.times.set(jobId, { startedMs: startedMs || known?.startedMs, endedMs: endedMs || undefined, readAt });
    }
    for (const { jobId, attempts } of events.retried) this.addAttempts(jobId, attempts);
    for (const jobs of [this.times, this.attempts]) {
      for (const [jobId, job] of jobs) {
        if (jobs.size <= MAX_JOBS && job.readAt > readAt - KEEP_MS) break;
        jobs.delete(jobId);
      }
    }
    return events;
  }

  timesOf(jobId: string): JobTimes {
    return this.times.get(jobId) ?? {};
  }

  /** The jobs whose end was read at or after this moment. */
  endedSince(moment: number): string[] {
    return [...this.times].flatMap(([jobId, { endedMs, readAt }]) => (endedMs && readAt >= moment ? jobId : []));
  }

  forget(jobIds: readonly string[]): void {
    for (const jobId of jobIds) this.times.delete(jobId);
  }

  addAttempts(jobId: string, list: readonly FailedAttempt[]): void {
    if (list.length === 0 || !parseJobId(jobId)) return;
    const known = this.attempts.get(jobId) ?? { list: [], readAt: performance.now() };
    this.attempts.set(jobId, { ...known, list: [...known.list, ...list] });
  }

  /** Puts the failed attempts into their messages' histories. Those of a message that is not marked yet stay here. */
  async saveAttempts(queue: string): Promise<void> {
    const waiting = new Map(this.attempts);
    if (waiting.size === 0) return;
    const jobs = new Map([...waiting].map(([jobId, { list }]) => [jobId, list]));
    for (const jobId of await recordFailedAttempts(this.outbox.db, queue, jobs))
      if (this.attempts.get(jobId) === waiting.get(jobId)) this.attempts.delete(jobId);
  }
}

/** The logs of an outbox's queues. A worker's loops share them, so that it reads each event once. */
export class JobLogs {
  private readonly logs = new Map<string, JobLog>();

  constructor(private readonly outbox: Outbox) {}

  of(queue: string): JobLog {
    const log = this.logs.get(queue) ?? new JobLog(this.outbox);
    this.logs.set(queue, log);
    return log;
  }

  dropUnused(): void {
    const usedAfter = performance.now() - KEEP_MS;
    for (const [queue, { readAt, caughtUpAt = readAt }] of this.logs)
      if (Math.max(readAt, caughtUpAt) < usedAfter) this.logs.delete(queue);
  }
}
