import { OutdeckSdkError } from './errors.js';

/** The part of a BullMQ job that the SDK reads. */
export interface JobLike {
  id?: string | undefined;
  name: string;
  queueName: string;
  data: unknown;
  opts: object;
  /** When the job was added. */
  timestamp?: number;
}

/** What travels beside a job's data. */
export interface DeliveredEvent {
  /** The same for every queue, retry and replay of the event. */
  id: string;
  topic: string;
  key: string | null;
  tenant: string | null;
  headers: Readonly<Record<string, string>>;
  /** Names the replay, where an operator asked for the work to be done again. */
  reprocess: string | null;
}

const JOB_ID = /^([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})-\d+$/;

/** The form of the id alone proves nothing: an application's own `jobId` is often a UUID and a number too. */
const eventIdOf = (job: JobLike): string | undefined =>
  'outdeck' in job.opts ? JOB_ID.exec(job.id ?? '')?.[1] : undefined;

/** False for a job that came from `queue.add`. */
export function isOutdeckJob(job: JobLike): boolean {
  return eventIdOf(job) !== undefined;
}

/** The event that a job delivers. */
export function eventOf(job: JobLike): DeliveredEvent {
  const id = eventIdOf(job);
  if (!id) {
    throw new OutdeckSdkError(
      'BAD_ARGUMENT',
      `Job ${job.id} on "${job.queueName}" did not come from Outdeck, so it has no event id. Add it with emit, or give the inbox { allowPlainJobs: true }. In a test, build it with jobFor.`,
    );
  }
  const { topic, key, tenant, headers, reprocess } = (job.opts as { outdeck?: Partial<DeliveredEvent> }).outdeck ?? {};
  return {
    id,
    topic: topic ?? job.name,
    key: key ?? null,
    tenant: tenant ?? null,
    headers: headers ?? {},
    reprocess: reprocess ?? null,
  };
}
