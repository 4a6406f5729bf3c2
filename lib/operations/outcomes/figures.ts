import pTimeout from 'p-timeout';
import { isOutdeckError } from '@/lib/domain/errors';
import {
  FINISH_WINDOW_SECONDS,
  type Finish,
  type FinishFigure,
  finishFigures,
  meanTimes,
  type TimeSums,
  whyUnknown,
} from '@/lib/domain/finish';
import { readUnfinishedJobs, type UnfinishedJobs } from '@/lib/queue/outcomes/unfinished-jobs';
import { databaseNow } from '@/lib/store/clock';
import { inSnapshot } from '@/lib/store/health/counts';
import { readPresentSince } from '@/lib/store/health/history';
import { type Finishes, readUnsettledQueues, recentFinishes, type UnsettledQueue } from '@/lib/store/outcomes/finishes';
import type { Outbox } from '../outbox';
import { catchUpOf, readBusyPace, readInflow, type Unsent } from './time-to-catch-up';

/** Redis is asked about so many queues, and about so many jobs of them all, however many there are. */
const ASKED = { maxQueues: 200, maxJobs: 1_000 };
const REDIS_DEADLINE_MS = 2_000;
/** The jobs that ended in the last moments are not counted yet. */
const COUNTED_AFTER_MS = 1_000;
const MIN_WINDOW_MS = 2_000;
/** From this many jobs on, a rate is measured from when the consumers began, if that is within the window. */
const STEADY_JOBS = 5;

/** Each figure, or the reason why it is unknown. */
type Readings = { [Figure in FinishFigure]: NonNullable<Finish[Figure]> | string };
type Present = Pick<Readings, 'unfinished' | 'running' | 'consumerLagSeconds' | 'oldestRunningSeconds'>;
type Flow = Pick<Readings, 'completedPerSecond' | 'failedPerSecond' | 'timeToFinish'>;

function finishOf(readings: Readings): Finish {
  const figures = finishFigures.map((name) => [name, readings[name]] as const);
  const rounded = (value: unknown): unknown => (typeof value === 'number' ? Math.round(value * 1000) / 1000 : value);
  return {
    ...Object.fromEntries(figures.map(([name, value]) => [name, typeof value === 'string' ? null : rounded(value)])),
    unknown: Object.fromEntries(figures.filter(([, value]) => typeof value === 'string')),
  } as Finish;
}

/** Unknown as soon as one of the readings is. */
function combine(readings: (number | string)[], join: (a: number, b: number) => number): number | string {
  return (
    readings.find((reading) => typeof reading === 'string') ?? (readings as number[]).reduce((a, b) => join(a, b), 0)
  );
}

const add = (a: number, b: number): number => a + b;

function totalPresent(queues: Present[]): Present {
  const of = (name: keyof Present): (number | string)[] => queues.map((queue) => queue[name]);
  return {
    unfinished: combine(of('unfinished'), add),
    running: combine(of('running'), add),
    consumerLagSeconds: combine(of('consumerLagSeconds'), Math.max),
    oldestRunningSeconds: combine(of('oldestRunningSeconds'), Math.max),
  };
}

function presentOf(
  stored: UnsettledQueue,
  live: UnfinishedJobs | undefined,
  nowMs: number,
  isFollowed: boolean,
): Present {
  if (!live) {
    const why = whyUnknown.noRedis;
    return { unfinished: why, running: why, consumerLagSeconds: why, oldestRunningSeconds: why };
  }
  const age = (ms: number | undefined): number => Math.max(0, nowMs - (ms ?? nowMs)) / 1000;
  const { count, oldest, oldestSentAt } = stored;
  const finished = live.first < 0 ? oldest.length : live.first;
  const unfinished = Math.max(0, Math.min(count - finished, live.atMost));
  // Where all the jobs that were looked at have finished, a worker is about to settle them, or nobody is.
  const nearest = isFollowed ? age(oldest.at(-1)?.sentMs ?? Number(oldestSentAt)) : whyUnknown.noWorker;
  return {
    unfinished,
    running: Math.min(live.running, unfinished),
    consumerLagSeconds: unfinished === 0 ? 0 : live.first < 0 ? nearest : age(oldest[live.first]?.sentMs),
    oldestRunningSeconds: age(live.oldestStartedMs),
  };
}

/** Gives nothing where Redis cannot tell. */
async function askRedis({ redis }: Outbox, stored: UnsettledQueue): Promise<UnfinishedJobs | undefined> {
  // Of the queues past the bound, only what workers have recorded is known.
  if (stored.oldest.length === 0)
    return {
      first: -1,
      atMost: Infinity,
      deferred: 0,
      running: stored.running,
      oldestStartedMs: stored.oldestStartedAt?.getTime(),
    };
  const jobIds = stored.oldest.map(({ jobId }) => jobId);
  return pTimeout(readUnfinishedJobs(redis, { ...stored, server: null }, jobIds), {
    milliseconds: REDIS_DEADLINE_MS,
    message: false,
  }).catch((error: unknown) => {
    if (!isOutdeckError(error)) throw error;
    return undefined;
  });
}

interface Window {
  fromMs: number;
  toMs: number;
}

function timeReading(ended: Finishes[]): Readings['timeToFinish'] {
  const sum = (name: keyof TimeSums | 'completed'): number => ended.reduce((total, each) => total + each[name], 0);
  const sums = {
    timed: sum('timed'),
    relayMs: sum('relayMs'),
    waitingMs: sum('waitingMs'),
    runningMs: sum('runningMs'),
  };
  return meanTimes(sums) ?? (sum('completed') > 0 ? whyUnknown.noTimes : whyUnknown.nothingCompleted);
}

/** The moment from which a queue's rates are measured. */
function startOf(ended: Finishes | undefined, { fromMs, toMs }: Window): number {
  const beganMs = ended && ended.completed + ended.failed >= STEADY_JOBS ? Number(ended.oldestStartedAt ?? 0) : 0;
  return Math.min(toMs - MIN_WINDOW_MS, Math.max(fromMs, beganMs));
}

function flowOf(ended: Finishes | undefined, window: Window | string): Flow {
  if (typeof window === 'string') return { completedPerSecond: window, failedPerSecond: window, timeToFinish: window };
  const { completed = 0, failed = 0 } = ended ?? {};
  const seconds = (window.toMs - startOf(ended, window)) / 1000;
  return {
    completedPerSecond: completed / seconds,
    failedPerSecond: failed / seconds,
    timeToFinish: timeReading(ended ? [ended] : []),
  };
}

export interface FinishOptions {
  /** False if the caller has found Redis to be away, or not the outbox's own. */
  canAskRedis: boolean;
  /** False if the caller knows that no worker is alive. */
  hasWorker?: boolean;
}

/** How far the consumers of these queues have got, for each queue and for all of them. */
export async function readFinishFigures(
  outbox: Outbox,
  queues: readonly Unsent[],
  { canAskRedis, hasWorker = true }: FinishOptions,
): Promise<{ queues: Map<string, Finish>; total: Finish }> {
  const stored = await inSnapshot(outbox.db, async (tx) => {
    const nowMs = Number(await databaseNow(tx));
    const presentSince = await readPresentSince(tx, new Date(nowMs));
    const toMs = Math.floor((nowMs - COUNTED_AFTER_MS) / 1000) * 1000;
    const fromMs = Math.max(toMs - FINISH_WINDOW_SECONDS * 1000, Math.ceil(Number(presentSince ?? 0) / 1000) * 1000);
    const span = { fromMs, toMs };
    const ended = await recentFinishes(tx, new Date(fromMs), new Date(toMs));
    const unsettled = await readUnsettledQueues(tx, {
      queue: queues.length === 1 ? queues[0]?.name : undefined,
      ...ASKED,
    });
    const measured = unsettled.map((queue) => ({ ...queue, fromMs: startOf(ended.get(queue.queue), span) }));
    const inflow = await readInflow(tx, measured, nowMs);
    const busyPace = await readBusyPace(tx, measured, nowMs);
    return { nowMs, isFollowed: hasWorker && presentSince !== undefined, span, ended, unsettled, inflow, busyPace };
  });
  const { nowMs, isFollowed, span, ended, inflow, busyPace } = stored;
  const presents = new Map<string, Present>();
  const deferred = new Map<string, number>();
  await Promise.all(
    stored.unsettled.map(async (queue) => {
      const live = canAskRedis ? await askRedis(outbox, queue) : undefined;
      presents.set(queue.queue, presentOf(queue, live, nowMs, isFollowed));
      deferred.set(queue.queue, live?.deferred ?? 0);
    }),
  );

  const followed = span.toMs - span.fromMs < MIN_WINDOW_MS ? whyUnknown.justStarted : span;
  const window = isFollowed ? followed : whyUnknown.noWorker;
  const readings = queues.map((unsent): Readings => {
    const present = presents.get(unsent.name) ?? totalPresent([]);
    // Jobs may be finishing in a Redis that this process cannot see, and that the workers cannot either.
    const isBlind = typeof present.unfinished === 'string' && !ended.has(unsent.name);
    const flow = flowOf(ended.get(unsent.name), isBlind ? whyUnknown.noRedis : window);
    const more = {
      busyPace: busyPace.get(unsent.name),
      sentPerSecond: inflow.get(unsent.name) ?? 0,
      deferred: deferred.get(unsent.name) ?? 0,
    };
    return { ...present, ...flow, catchUpSeconds: catchUpOf({ ...unsent, ...present, ...flow, ...more }) };
  });
  const all = (name: Exclude<FinishFigure, 'timeToFinish'>): (number | string)[] => readings.map((each) => each[name]);
  const total = finishOf({
    ...totalPresent(readings),
    completedPerSecond: combine(all('completedPerSecond'), add),
    failedPerSecond: combine(all('failedPerSecond'), add),
    timeToFinish:
      typeof window === 'string' ? window : timeReading(queues.flatMap(({ name }) => ended.get(name) ?? [])),
    // A fast queue's consumers do not help a slow one.
    catchUpSeconds: combine(all('catchUpSeconds'), Math.max),
  });
  return { queues: new Map(queues.map(({ name }, index) => [name, finishOf(readings[index] as Readings)])), total };
}
