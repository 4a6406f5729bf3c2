import { z } from 'zod';
import { catchUpShape } from './catch-up';
import { findingShape } from './findings';
import { type Finish, finishShape, whyUnknown } from './finish';
import { formatDuration } from './format';
import type { Count } from './messages';
import { queueSettingsShape } from './queue-settings';

const count = z.number();
const time = z.iso.datetime();
const sampledCounts = z.object({ pending: z.boolean(), stuck: z.boolean() });

const figures = {
  pending: count,
  stuck: count,
  sent: count,
  discarded: count,
  lagSeconds: z.number().describe('The age of the oldest due message, without time on a stopped queue'),
  atLeast: sampledCounts.describe('Which counts are only lower bounds, as their samples were too uneven'),
  estimated: sampledCounts.describe('Which counts come from a sample'),
  causes: z.object({ failed: count, blocked: count, overdue: count, consumer: count }).describe('The parts of stuck'),
  backlog: count.describe('Messages that the relay could send now, pending or overdue'),
  scheduled: count.describe('Messages that wait for their time or for another attempt'),
  inLine: count.describe("The part of pending that waits for its key or its tenant's turn"),
  lineWaitSeconds: z
    .number()
    .describe('How long the oldest of those has waited since any pause ended, without paused tenants'),
  inPerSecond: z.number(),
  outPerSecond: z.number(),
  drainSeconds: z.number().nullable().describe('Null when there is no backlog or it is not shrinking'),
};
export type Figures = z.infer<z.ZodObject<typeof figures>>;

/** A figure together with how far it can be trusted. */
export function countOf(
  { estimated, atLeast, ...counts }: Pick<Figures, 'pending' | 'stuck' | 'estimated' | 'atLeast'>,
  state: 'pending' | 'stuck',
): Count {
  return { count: counts[state], exact: !estimated[state], ...(atLeast[state] && { atLeast: true }) };
}

/** A fair queue keeps its backlog in line, so its jobs in Redis are young however late its consumers are. */
export function waitsMostlyInLine({ lineWaitSeconds, consumerLagSeconds }: Figures & Finish): boolean {
  return consumerLagSeconds !== null && lineWaitSeconds > 2 * consumerLagSeconds;
}

export function catchUpText({ catchUpSeconds, unknown }: Finish): string {
  if (unknown.catchUpSeconds === whyUnknown.fallingBehind) return 'Consumers are not catching up';
  if (catchUpSeconds === null) return `Time to catch up is unknown. ${unknown.catchUpSeconds}`;
  if (catchUpSeconds === 0) return 'Consumers keep up';
  const rounded = catchUpSeconds < 120 ? catchUpSeconds : Math.round(catchUpSeconds / 60) * 60;
  return `Caught up in about ${formatDuration(rounded * 1000)}`;
}

const always = { outbox: z.string(), at: time, findings: z.array(findingShape) };

export const statusShape = z.discriminatedUnion('readable', [
  z.object({
    ...figures,
    ...finishShape.shape,
    ...always,
    readable: z.literal(true),
    workers: count.describe('Workers that are alive'),
    inTables: count.describe('The part of pending that no worker has taken from attached tables yet'),
  }),
  z
    .object({
      pending: z.null(),
      stuck: z.null(),
      sent: z.null(),
      lagSeconds: z.null(),
      consumerLagSeconds: z.null(),
      ...always,
      readable: z.literal(false),
    })
    .describe('Postgres is down or its schema does not match. The findings say which.'),
]);
export type Status = z.infer<typeof statusShape>;

export const outboxLabelShape = z.object({ name: z.string(), environment: z.string().nullable() });

export const fleetEntryShape = outboxLabelShape.extend({
  status: statusShape.nullable().describe('Null while the outbox has not answered yet'),
});
export type FleetEntry = z.infer<typeof fleetEntryShape>;

const jobCountsShape = z.object({
  waiting: count,
  waitingChildren: count.describe("Jobs that wait for another job: on an ordered queue, for their key's"),
  active: count,
  delayed: count,
  failed: count,
  completed: count,
  consumers: count.nullable().describe('Null where Redis does not allow CLIENT LIST'),
  listening: z.boolean().describe('Whether a consumer has given a sign of life lately. It needs no CLIENT LIST'),
  paused: z.boolean().describe('Whether the queue is paused in BullMQ, which stops its consumers'),
});
export type JobCounts = z.infer<typeof jobCountsShape>;

export const runningJobShape = z.object({
  id: z.string(),
  seconds: z.number().describe('How long it has run'),
  consumer: z.string().describe("The BullMQ worker's name, or else the start of its id"),
});
export type RunningJob = z.infer<typeof runningJobShape>;

export const queueShape = z.object({
  name: z.string(),
  ...figures,
  ...finishShape.shape,
  lastSentAt: time.nullable(),
  pause: z
    .object({ at: time.nullable(), until: time.nullable(), by: z.string().nullable(), reason: z.string().nullable() })
    .nullable(),
  settings: queueSettingsShape,
  maxDepth: count.nullable(),
  throttled: z.boolean().describe('Whether back-pressure holds its messages in Postgres now'),
  catchUp: catchUpShape.nullable().describe("Given while it is getting a route's history"),
  failure: z.object({ since: time, error: z.string() }).nullable(),
  jobs: jobCountsShape.nullable().describe('Null where Redis could not be asked'),
});
export type QueueHealth = z.infer<typeof queueShape>;

type QueueState = 'paused' | 'refusing' | 'throttled' | 'catching up' | 'open';

export function queueState({ pause, failure, throttled, catchUp }: QueueHealth): QueueState {
  if (pause) return 'paused';
  if (failure) return 'refusing';
  if (throttled) return 'throttled';
  return catchUp ? 'catching up' : 'open';
}

export const workerShape = z.object({
  id: z.string(),
  host: z.string(),
  pid: z.number(),
  version: z.string(),
  state: z.enum(['alive', 'stalled', 'lost', 'stopped']),
  startedAt: time,
  seenAt: time,
  sent: count,
  loops: z.array(
    z.object({
      name: z.string(),
      succeededAt: time.nullable(),
      error: z.string().nullable(),
      errorCode: z.string().nullable(),
    }),
  ),
});
export type WorkerHealth = z.infer<typeof workerShape>;

export function isRunning({ state }: WorkerHealth): boolean {
  return state === 'alive' || state === 'stalled';
}

/** Whether a loop's error keeps its worker from sending. The errors of all other loops leave the relay running. */
export function stopsRelaying({ name, errorCode }: WorkerHealth['loops'][number]): boolean {
  return errorCode !== null && (name === 'relay' || (name === 'redis' && errorCode.startsWith('REDIS_')));
}

export const incidentShape = z.object({
  id: z.string(),
  noticedAt: time,
  queue: z.string(),
  messages: count,
  resent: z.boolean(),
});
export type Incident = z.infer<typeof incidentShape>;
