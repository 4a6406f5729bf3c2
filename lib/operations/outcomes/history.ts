import type { ChartPoint } from '@/lib/domain/charts';
import { type Finish, type FinishPoint, meanTimes } from '@/lib/domain/finish';
import { databaseNow } from '@/lib/store/clock';
import { finishHistory } from '@/lib/store/outcomes/finishes';
import type { Outbox } from '../outbox';

export interface FinishChart {
  queue: string | undefined;
  stepSeconds: number;
  /** The relay's points, oldest first. */
  points: readonly Pick<ChartPoint, 'at' | 'sent' | 'noWorker'>[];
  /** The figures of that queue, or the totals, as they are now. */
  present: Finish;
}

/**
 * The jobs' figures for each of a chart's points. It works back from now: what was unfinished at a past moment is what
 * ended later or is unfinished still.
 */
export async function readFinishPoints(
  { db }: Outbox,
  { queue, stepSeconds, points, present }: FinishChart,
): Promise<FinishPoint[]> {
  const nowMs = Number(await databaseNow(db));
  const steps = await finishHistory(db, new Date(points[0]?.at ?? nowMs), stepSeconds, queue);
  const sinceMs = (seconds: number | null): number => (seconds ? nowMs - seconds * 1000 : Infinity);
  let sentMs = sinceMs(present.consumerLagSeconds);
  let startedMs = sinceMs(present.oldestRunningSeconds);
  let unfinished = present.unfinished;
  const backwards = [...points.entries()].reverse().map(([index, { at, sent, noWorker }]): FinishPoint => {
    const step = steps.get(index);
    const { completed = 0, failed = 0, removed = 0 } = step ?? {};
    const toMs = Math.min(nowMs, Date.parse(at) + stepSeconds * 1000);
    const seconds = Math.max(1, (toMs - Date.parse(at)) / 1000);
    const peak = (ended: number | null | undefined, openSinceMs: number): number =>
      Math.round(Math.max(0, (ended ?? 0) * 1000, toMs - openSinceMs)) / 1000;
    const known = <Value>(value: Value, now: unknown = 0): Value | null => (noWorker || now === null ? null : value);
    const lagSeconds = peak(step?.peakLagSeconds, sentMs);
    // The counts are read moments apart, and their difference must not be carried back into idle steps.
    if (unfinished && lagSeconds === 0) unfinished = 0;
    const point = {
      consumerLagSeconds: known(lagSeconds, present.consumerLagSeconds),
      oldestRunningSeconds: known(peak(step?.peakRunningSeconds, startedMs), present.oldestRunningSeconds),
      unfinished: known(unfinished && Math.max(0, unfinished)),
      completedPerSecond: known(completed / seconds),
      failedPerSecond: known(failed / seconds),
      timeToFinish: step ? meanTimes(step) : null,
    };
    if (unfinished !== null) unfinished += completed + failed + removed - sent;
    sentMs = Math.min(sentMs, step?.oldestSentAt.getTime() ?? Infinity);
    startedMs = Math.min(startedMs, step?.oldestStartedAt?.getTime() ?? Infinity);
    return point;
  });
  return backwards.reverse();
}
