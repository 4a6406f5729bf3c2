import { z } from 'zod';
import { formatDuration, plural } from './format';

const count = z
  .int()
  .min(0)
  .max(2 ** 31 - 1);
const removal = z.union([z.boolean(), count, z.strictObject({ age: count.optional(), count: count.optional() })]);

/** The BullMQ job options that a route may set. */
export const jobOptionsShape = z.strictObject({
  attempts: z.int().min(1).max(10_000).optional(),
  backoff: z
    .strictObject({
      type: z.string().min(1).max(100),
      delay: count.optional(),
      jitter: z.number().min(0).max(1).optional(),
    })
    .optional(),
  priority: z.int().min(0).max(2_097_151).optional(),
  removeOnComplete: removal.optional(),
  removeOnFail: removal.optional(),
});
export type JobOptions = z.infer<typeof jobOptionsShape>;

/** What an event may say about its own jobs. `outdeck.enqueue` checks it. */
export const eventJobShape = z.object({
  name: z.string().optional(),
  ...jobOptionsShape.pick({ priority: true, attempts: true, backoff: true }).shape,
});
export type EventJob = z.infer<typeof eventJobShape>;

/** An event's job options in words, such as "priority 1, 5 attempts, fixed back-off of 2 s". */
export function describeJobOptions({ priority, attempts, backoff }: EventJob): string {
  const delay = backoff?.delay === undefined ? '' : ` of ${formatDuration(backoff.delay)}`;
  const jitter = backoff?.jitter ? ` with jitter ${backoff.jitter}` : '';
  return [
    priority !== undefined && (priority > 0 ? `priority ${priority}` : 'no priority'),
    attempts && plural(attempts, 'attempt'),
    backoff && `${backoff.type} back-off${delay}${jitter}`,
  ]
    .filter(Boolean)
    .join(', ');
}

/** The column `messages.job`: what sets one message's job apart from its route's. */
export interface JobOverrides extends EventJob {
  /** Set by a retry for one delivery. They win over the event's own options, which stay for later deliveries. */
  options?: JobOptions;
  /** Set by a replay that should run again even where an inbox has seen the event. */
  reprocess?: string;
}

const JOB_ID = /^([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})-(\d{1,18})$/;

export function jobIdOf(eventId: string, delivery: string): string {
  return `${eventId}-${delivery}`;
}

/** Undefined for a job that Outdeck did not add. */
export function parseJobId(jobId: string): { eventId: string; delivery: string } | undefined {
  const [, eventId, delivery] = JOB_ID.exec(jobId) ?? [];
  return eventId && delivery ? { eventId, delivery } : undefined;
}

/** Why BullMQ would refuse this queue name, if it would. */
export function queueNameProblem(name: string): string | undefined {
  if (name.trim() === '') return 'A queue name cannot be empty.';
  if (name.includes(':')) return `"${name}" is not a valid BullMQ queue name, because it contains a colon.`;
  if (new TextEncoder().encode(name).length > 255) return 'A queue name cannot be longer than 255 bytes.';
  return undefined;
}
