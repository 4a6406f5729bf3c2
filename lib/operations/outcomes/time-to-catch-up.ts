import { type TimeToFinish, whyUnknown } from '@/lib/domain/finish';
import type { Figures } from '@/lib/domain/health';
import type { Queryable } from '@/lib/store/database';
import { type ByQueue, endedSince, sentSince } from '@/lib/store/outcomes/finishes';

/** A queue whose oldest unfinished job is younger than this has caught up. */
const CAUGHT_UP_SECONDS = 2;
/** Traffic that comes in bursts shows its rate only over a longer time than the other rates cover. */
const TRAFFIC_MS = 60_000;
/** What was sent this soon after the oldest unfinished job is the backlog itself, and may never come again. */
const BURST_MS = 5_000;
/** A smaller lead over the traffic than this share is noise, and would promise a time that jumps about. */
const LEAST_GAIN = 0.1;
/** Fewer jobs than this do not show a pace. */
const LEAST_PACED = 10;

/** A queue with unsettled messages, whose rates are measured from `fromMs`. */
interface Measured {
  queue: string;
  oldestSentAt: Date;
  fromMs: number;
}

/** By queue, the rate at which messages were sent: since `fromMs`, or over the last minute if that is higher. */
export async function readInflow(db: Queryable, queues: readonly Measured[], nowMs: number): Promise<ByQueue> {
  const recent = new Map(queues.map(({ queue, fromMs }) => [queue, fromMs]));
  const longer = new Map(
    queues.flatMap(({ queue, oldestSentAt, fromMs }) => {
      const sinceMs = Math.ceil(Math.max(nowMs - TRAFFIC_MS, Number(oldestSentAt) + BURST_MS) / 10_000) * 10_000;
      return sinceMs < fromMs ? [[queue, sinceMs] as const] : [];
    }),
  );
  const rates = new Map<string, number>();
  for (const sinceMs of [recent, longer])
    for (const [queue, sent] of await sentSince(db, sinceMs))
      rates.set(queue, Math.max(rates.get(queue) ?? 0, (sent * 1000) / (nowMs - Number(sinceMs.get(queue)))));
  return rates;
}

/**
 * Consumers that were idle for some of the time can do more than their rate shows. For each queue whose work is that
 * new, this gives the rate at which jobs have ended since it came, or 0 while that is too early to tell.
 */
export async function readBusyPace(db: Queryable, queues: readonly Measured[], nowMs: number): Promise<ByQueue> {
  const fresh = queues.filter(({ oldestSentAt, fromMs }) => Number(oldestSentAt) > fromMs);
  const sinceMs = new Map(
    fresh.map(({ queue, oldestSentAt }) => [queue, Math.ceil(Number(oldestSentAt) / 1000) * 1000]),
  );
  const counts = await endedSince(db, sinceMs);
  return new Map(
    [...sinceMs].map(([queue, ms]) => {
      const [ended, seconds] = [counts.get(queue) ?? 0, (nowMs - ms) / 1000];
      return [queue, ended >= LEAST_PACED && seconds >= CAUGHT_UP_SECONDS ? ended / seconds : 0];
    }),
  );
}

/** What the relay has yet to send to a queue, and how fast that grows. */
export type Unsent = Pick<Figures, 'backlog' | 'inLine' | 'inPerSecond'> & { name: string };

/** A text stands for a figure that is unknown, and says why. */
type Reading = number | string;

interface Load extends Unsent {
  unfinished: Reading;
  running: Reading;
  consumerLagSeconds: Reading;
  oldestRunningSeconds: Reading;
  completedPerSecond: Reading;
  failedPerSecond: Reading;
  timeToFinish: TimeToFinish | string;
  sentPerSecond: number;
  /** What `readBusyPace` gave, if anything. */
  busyPace: number | undefined;
  /** The unfinished jobs that are not due. */
  deferred: number;
}

/** The seconds until a queue's consumers have finished all that is due. */
export function catchUpOf(load: Load): Reading {
  const { unfinished, deferred, completedPerSecond, failedPerSecond, timeToFinish } = load;
  if (typeof unfinished === 'string') return unfinished;
  const unsent = load.backlog + load.inLine;
  const due = Math.max(0, unfinished - deferred) + unsent;
  if (due === 0) return 0;
  if (typeof completedPerSecond === 'string') return completedPerSecond;
  const endedPerSecond = completedPerSecond + Number(failedPerSecond);
  if (endedPerSecond === 0) return whyUnknown.nothingFinishes;
  // In steady traffic a few jobs are always under way, and as many arrive as finish.
  const few = endedPerSecond * CAUGHT_UP_SECONDS;
  const usualSeconds = typeof timeToFinish === 'string' ? 0 : timeToFinish.runningMs / 1000;
  // A job in back-off is old on purpose.
  const age = deferred > 0 ? load.oldestRunningSeconds : load.consumerLagSeconds;
  if (typeof age === 'number' && age < CAUGHT_UP_SECONDS + usualSeconds && due <= Number(load.running) + few) return 0;
  // While messages wait in Postgres, the relay sends at the consumers' pace, which says nothing of the traffic.
  const [inflow, busyPace] = unsent > few ? [load.inPerSecond] : [load.sentPerSecond, load.busyPace];
  if (busyPace === 0) return whyUnknown.tooNew;
  const pace = Math.max(endedPerSecond, busyPace ?? 0);
  return pace - inflow > pace * LEAST_GAIN ? Math.ceil(due / (pace - inflow)) : whyUnknown.fallingBehind;
}
