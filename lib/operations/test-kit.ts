import { AssertionError } from 'node:assert';
import { jobIdOf, queueNameProblem } from '@/lib/domain/jobs';
import { statusOf } from '@/lib/domain/states';
import { QueueActivity } from '@/lib/queue/activity';
import { readLiveJob } from '@/lib/queue/job-state';
import { databaseNow } from '@/lib/store/clock';
import { isLockTimeout } from '@/lib/store/database';
import {
  bringForward,
  type MessageFilter,
  queuesAtWork,
  readTestMessages,
  type TestMessage,
} from '@/lib/store/test-kit';
import { drain } from './drain';
import type { Outbox } from './outbox';
import { sweepOnce } from './outcomes/sweep';

// What the test kit of outdeck-relay does. A failed check lists the events that were there instead.

const LISTED = 10;
const SHOWN_PAYLOAD_LENGTH = 200;
/** A due time passes, and a pause ends, without a trace in Redis. */
const LOOK_AGAIN_MS = 250;

export interface Wanted extends MessageFilter {
  /** As it is after JSON. An object matches if the payload has at least its fields. */
  payload?: unknown;
}

type TestState = 'scheduled' | 'pending' | 'sent' | 'completed' | 'removed' | 'stuck' | 'cancelled' | 'discarded';

export function testStateOf({ place, outcome, isCancelled }: TestMessage): TestState {
  if (isCancelled) return 'cancelled';
  if (outcome) return outcome === 'gone' ? 'removed' : outcome;
  return place === 'scheduled' ? place : statusOf(place).state;
}

function contains(actual: unknown, wanted: unknown): boolean {
  if (typeof wanted !== 'object' || typeof actual !== 'object' || !wanted || !actual) return actual === wanted;
  const lengthOf = (value: object): number => (Array.isArray(value) ? value.length : -1);
  return (
    lengthOf(actual) === lengthOf(wanted) &&
    Object.entries(wanted).every(([field, value]) => contains((actual as Record<string, unknown>)[field], value))
  );
}

export async function findMessages({ db }: Outbox, { payload, ...filter }: Wanted): Promise<TestMessage[]> {
  const messages = await readTestMessages(db, filter);
  return messages.filter((message) => payload === undefined || contains(JSON.parse(message.payload), payload));
}

/** A cancelled or replaced event counts as never emitted. */
async function findLive(outbox: Outbox, wanted: Wanted): Promise<TestMessage[]> {
  return (await findMessages(outbox, wanted)).filter(({ isCancelled }) => !isCancelled);
}

async function progressOf({ redis }: Outbox, message: TestMessage): Promise<string> {
  const state = testStateOf(message);
  if (message.sendAt) return `scheduled for ${message.sendAt.toISOString()}; makeDue() sends it now`;
  if (message.place === 'blocked') return 'stuck behind an earlier event with its key';
  if (message.place === 'queued') return "pending until its key is free or its tenant's turn comes";
  if (message.error && !message.isCancelled) return `${state}: ${message.error}`;
  if (state === 'pending') return 'pending, not sent yet';
  if (state !== 'sent') return state;
  const job = await readLiveJob(redis, message.queue, jobIdOf(message.id, message.delivery));
  if (job.error) return `its job is ${job.state} after ${job.attemptsMade} failed attempt(s): ${job.error}`;
  const isUntouched = job.state === 'waiting' || job.state === 'prioritized';
  return `its job is ${job.state}${isUntouched ? ', and no consumer has taken it' : ''}`;
}

async function fail(outbox: Outbox, problem: string, messages: TestMessage[]): Promise<never> {
  const lines = messages.slice(0, LISTED).map(async (message) => {
    const { topic, key, tenant, queue, payload } = message;
    const shown = payload.length > SHOWN_PAYLOAD_LENGTH ? `${payload.slice(0, SHOWN_PAYLOAD_LENGTH)}…` : payload;
    const facts = [topic, key !== null && `key ${key}`, tenant !== null && `tenant ${tenant}`, `queue ${queue}`, shown];
    return `  ${facts.filter(Boolean).join(', ')}: ${await progressOf(outbox, message)}`;
  });
  const more = messages.length > LISTED ? ['  and more'] : [];
  throw new AssertionError({ message: [problem, ...(await Promise.all(lines)), ...more].join('\n') });
}

/** Lists the topic's events if it has any, because they are the likely near misses. */
async function failWithoutMatch(outbox: Outbox, kind: string, wanted: Wanted): Promise<never> {
  const problem = `No ${kind} matches ${JSON.stringify(wanted)}.`;
  const ofTopic = wanted.topic ? await readTestMessages(outbox.db, { topic: wanted.topic }, LISTED + 1) : [];
  if (ofTopic.length > 0) return fail(outbox, `${problem} That topic has, newest first:`, ofTopic.reverse());
  const others = await readTestMessages(outbox.db, {}, LISTED + 1);
  if (others.length > 0) return fail(outbox, `${problem} The outbox holds, newest first:`, others.reverse());
  return fail(outbox, `${problem} The outbox is empty. Has the transaction committed, and on this database?`, []);
}

export async function expectEmitted(outbox: Outbox, wanted: Wanted): Promise<TestMessage[]> {
  await sweepOnce(outbox);
  const messages = await findLive(outbox, wanted);
  return messages.length > 0 ? messages : failWithoutMatch(outbox, 'event', wanted);
}

/** Makes the matching scheduled events due, relays them, and gives their number. */
export async function makeDue(outbox: Outbox, wanted: Wanted): Promise<number> {
  const scheduled = (await findMessages(outbox, wanted)).filter(({ place }) => place === 'scheduled');
  if (scheduled.length === 0) return failWithoutMatch(outbox, 'scheduled event', wanted);
  const ids = scheduled.map(({ messageId }) => messageId);
  await outbox.db
    .transaction((tx) => bringForward(tx, ids))
    .catch((error: unknown) => {
      if (!isLockTimeout(error)) throw error;
      return fail(outbox, 'A transaction that is still open cancels or replaces one of these:', scheduled);
    });
  await drain(outbox);
  return new Set(scheduled.map(({ id }) => id)).size;
}

/**
 * Relays, and waits until the jobs of all matching events have completed. While none matches, it waits only as long as
 * other jobs are unfinished, because their handlers may still emit one.
 */
export async function expectConsumed(outbox: Outbox, wanted: Wanted, timeoutMs: number): Promise<TestMessage[]> {
  // Tests often set or stop `Date`, so the times are Postgres's.
  const deadline = Number(await databaseNow(outbox.db)) + timeoutMs;
  const isHopeless = (message: TestMessage): boolean =>
    ['stuck', 'removed', 'discarded'].includes(testStateOf(message)) || Number(message.sendAt) > deadline;
  const activity = new QueueActivity(outbox.redis);
  try {
    for (;;) {
      await drain(outbox);
      // The application's own relay may have recorded a batch since the drain's sweep.
      await sweepOnce(outbox);
      const leftMs = deadline - Number(await databaseNow(outbox.db));
      // Read before the messages, so that a handler cannot emit and finish unseen between the two reads.
      const atWork = await queuesAtWork(outbox.db, Math.max(leftMs, 0));
      const messages = await findLive(outbox, wanted);
      const open = messages.filter(({ outcome }) => outcome !== 'completed');
      if (messages.length > 0 && open.length === 0) return messages;

      const matching = `the events that match ${JSON.stringify(wanted)}`;
      if (open.some(isHopeless))
        return await fail(outbox, `Of ${matching}, these will not be consumed:`, open.filter(isHopeless));
      if (open.length > 0 && leftMs <= 0)
        return await fail(outbox, `Of ${matching}, these were not consumed within ${timeoutMs} ms:`, open);
      if (open.length === 0 && (atWork.length === 0 || leftMs <= 0))
        return await failWithoutMatch(outbox, 'event', wanted);
      const queues = [...atWork, ...open.map(({ queue }) => queue)].filter((queue) => !queueNameProblem(queue));
      if (queues.length > 0) await activity.next(queues, Math.min(leftMs, LOOK_AGAIN_MS));
    }
  } finally {
    activity.close();
  }
}
