import { isOutdeckError } from '@/lib/domain/errors';
import { parseJobId } from '@/lib/domain/jobs';
import { type Ending, type QueueActivity, readActivity } from '@/lib/queue/outcomes/events';
import {
  type FollowedLane,
  followedByJob,
  lanesToFollow,
  nextFailures,
  nextUnsettled,
} from '@/lib/store/outcomes/followed';
import type { Outbox } from '../outbox';
import { requireOwnRedis } from '../relay/binding';
import { inspectJobs } from './inspect';

const CHUNK = 1_000;
/** Longer than a frozen worker can keep a batch unmarked. */
const AWAIT_MARK_MS = 60_000;

interface Memory {
  /** Where the last sweep stopped reading the event stream. */
  cursor?: string;
  /** What the queue looked like then. While it looks the same, no job has changed. */
  look?: string;
  /** Failed jobs whose messages were not marked as sent yet, with the time until which to wait for that. */
  early: Map<string, { ending: Ending; until: number }>;
  failuresAfter: string;
  owesFailureRound: boolean;
}

/** A consumer can fail a job and remove it before the relay has committed its mark, and the stream is read only once. */
function stillEarly({ early }: Memory, { endings }: QueueActivity, matched: Set<string>): Memory['early'] {
  const now = Date.now();
  const kept: Memory['early'] = new Map();
  for (const [jobId, ending] of endings) {
    const until = early.get(jobId)?.until ?? now + AWAIT_MARK_MS;
    if (ending.event === 'failed' && !matched.has(jobId) && parseJobId(jobId) && until > now)
      kept.set(jobId, { ending, until });
  }
  return kept;
}

/** Follows jobs in BullMQ: settles the messages whose jobs are finished or gone, and makes failures stuck. */
export class Sweeper {
  private readonly memories = new Map<string, Memory>();

  constructor(private readonly outbox: Outbox) {}

  /** One sweep of every queue. It yields after each chunk of work, so the caller can pause or stop it. */
  async *sweep(): AsyncGenerator<void> {
    const lanes = await lanesToFollow(this.outbox.db);
    if (lanes.length === 0) return;
    await requireOwnRedis(this.outbox);
    for (const lane of lanes) {
      try {
        yield* this.sweepLane(lane);
      } catch (error) {
        if (!isOutdeckError(error, 'QUEUE_REFUSED')) throw error;
      }
    }
  }

  private async *sweepLane(lane: FollowedLane): AsyncGenerator<void> {
    const memory: Memory = this.memories.get(lane.queue) ?? {
      early: new Map(),
      failuresAfter: '0',
      owesFailureRound: true,
    };
    this.memories.set(lane.queue, memory);
    const activity = await readActivity(this.outbox.redis, lane.queue, memory.cursor);
    const look = [lane.lastBatch, activity.cursor, activity.open].join();

    if (look !== memory.look) {
      for (const [jobId, { ending }] of memory.early)
        if (!activity.endings.has(jobId)) activity.endings.set(jobId, ending);
      const matched = yield* this.inspectEnded(lane, activity);
      memory.early = stillEarly(memory, activity, matched);
      if (lane.hasUnsettled) yield* this.inspectUnsettled(lane, activity);
      // A job that failed and was removed during the sweep was taken for gone. Its event puts that right.
      const since = await readActivity(this.outbox.redis, lane.queue, activity.cursor);
      yield* this.inspectEnded(lane, since);
      Object.assign(memory, { cursor: activity.cursor, look, owesFailureRound: true });
    }
    if (lane.hasFailures && (memory.owesFailureRound || memory.failuresAfter !== '0')) {
      if (memory.failuresAfter === '0') memory.owesFailureRound = false;
      const failures = await nextFailures(this.outbox.db, lane.queue, memory.failuresAfter, CHUNK);
      await inspectJobs(this.outbox, lane, failures, activity.endings);
      memory.failuresAfter = failures[CHUNK - 1]?.id ?? '0';
    }
  }

  /** The jobs that the stream names and that a walk from the oldest might not reach. Gives those that have a message. */
  private async *inspectEnded(lane: FollowedLane, { endings }: QueueActivity): AsyncGenerator<void, Set<string>> {
    const matched = new Set<string>();
    const named = [...endings].flatMap(([jobId, { event }]) =>
      event !== 'completed' || lane.hasFailures ? (parseJobId(jobId) ?? []) : [],
    );
    for (let from = 0; from < named.length; from += CHUNK) {
      const messages = await followedByJob(this.outbox.db, lane.queue, named.slice(from, from + CHUNK));
      await inspectJobs(this.outbox, lane, messages, endings);
      for (const { jobId } of messages) matched.add(jobId);
      yield;
    }
    return matched;
  }

  private async *inspectUnsettled(lane: FollowedLane, activity: QueueActivity): AsyncGenerator<void> {
    // Consumers take jobs in the order they were added, unless there are priorities.
    const isInOrder = activity.prioritized === 0 || activity.endings.size === 0;
    // What is sent meanwhile is for the next sweep, or a busy queue would keep this one from the others.
    for (let afterBatch = 0; afterBatch < lane.lastBatch; ) {
      const messages = await nextUnsettled(this.outbox.db, lane.queue, afterBatch, CHUNK);
      const jobs = await inspectJobs(this.outbox, lane, messages, activity.endings);
      yield;
      if (!jobs || messages.length < CHUNK || (isInOrder && jobs.at(-1)?.state === 'untouched')) return;
      afterBatch = messages.at(-1)?.batch ?? afterBatch;
    }
  }
}
