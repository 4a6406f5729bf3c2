import { z } from 'zod';

// What became of sent messages' jobs, in figures. One that cannot be known is null, and `unknown` says why.

/** Rates and times cover about this long. */
export const FINISH_WINDOW_SECONDS = 20;

const timeToFinishShape = z.object({
  relayMs: z.number().describe('From being due, which is its commit unless it was scheduled or retried, to being sent'),
  waitingMs: z.number().describe("From being sent to the start of its job's last attempt"),
  runningMs: z.number().describe('The last attempt'),
  totalMs: z.number(),
});
export type TimeToFinish = z.infer<typeof timeToFinishShape>;

const figuresShape = z.object({
  unfinished: z.number().nullable().describe('Sent messages whose jobs wait or run'),
  running: z.number().nullable().describe('Those of them whose jobs run'),
  consumerLagSeconds: z
    .number()
    .nullable()
    .describe('How long ago the oldest message was sent whose job has not finished. 0 if there is none'),
  oldestRunningSeconds: z.number().nullable().describe('How long the oldest running job has run. 0 if there is none'),
  completedPerSecond: z.number().nullable(),
  failedPerSecond: z.number().nullable().describe('Jobs that failed for good'),
  timeToFinish: timeToFinishShape.nullable().describe('The means of the jobs that completed lately'),
  catchUpSeconds: z.number().nullable().describe('Until the consumers have finished all that is due, at these rates'),
});
export type FinishFigure = keyof z.infer<typeof figuresShape>;
export const finishFigures = figuresShape.keyof().options;

export const finishShape = figuresShape.extend({
  unknown: z.partialRecord(figuresShape.keyof(), z.string()).describe('For each figure that is null, why'),
});
export type Finish = z.infer<typeof finishShape>;

export const whyUnknown = {
  noRedis: 'Redis cannot be asked.',
  noWorker: 'No worker is following the jobs.',
  justStarted: 'A worker has only just begun to follow the jobs.',
  nothingCompleted: `No job completed in the last ${FINISH_WINDOW_SECONDS} s.`,
  noTimes: 'The jobs were removed as they finished, and their events were gone before a worker read them.',
  nothingFinishes: 'A queue has jobs, and finishes none.',
  tooNew: 'The unfinished jobs are too new to tell.',
  fallingBehind: 'Lately, jobs have arrived about as fast as they finish, or faster.',
} as const;

/** One step of a chart. */
export const finishPointShape = z.object({
  consumerLagSeconds: z.number().nullable().describe('The highest in the step'),
  oldestRunningSeconds: z.number().nullable().describe('The highest in the step'),
  unfinished: z.number().nullable().describe('At the end of the step'),
  completedPerSecond: z.number().nullable().describe('Null, like the other figures of jobs, where no worker ran'),
  failedPerSecond: z.number().nullable(),
  timeToFinish: timeToFinishShape.nullable().describe('Null where no job is known to have completed'),
});
export type FinishPoint = z.infer<typeof finishPointShape>;

/** The times of `timed` jobs, added up. */
export interface TimeSums {
  timed: number;
  relayMs: number;
  waitingMs: number;
  runningMs: number;
}

export function meanTimes({ timed, relayMs, waitingMs, runningMs }: TimeSums): TimeToFinish | null {
  if (timed === 0) return null;
  const mean = (sum: number): number => Math.round((sum / timed) * 10) / 10;
  return {
    relayMs: mean(relayMs),
    waitingMs: mean(waitingMs),
    runningMs: mean(runningMs),
    totalMs: mean(relayMs + waitingMs + runningMs),
  };
}

/** When a job's last attempt began and ended, in milliseconds since 1970, as far as Redis told. */
export interface JobTimes {
  startedMs?: number | undefined;
  endedMs?: number | undefined;
}

/** An attempt after which BullMQ put the job back, to be tried again. */
export interface FailedAttempt {
  /** Null, like the error, where the job was removed before a worker read it. */
  attempt: number | null;
  error: string | null;
  atMs: number;
  /** False where `atMs` only puts the attempt in order. */
  isTimeKnown: boolean;
}
