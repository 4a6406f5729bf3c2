import { bucketMilliseconds, type ChartPoint } from '@/lib/domain/charts';
import {
  foldRollups,
  type HistoryStep,
  type Period,
  PRESENCE_GAP_SECONDS,
  recordPresence,
} from '@/lib/store/health/history';
import { foldFinishes } from '@/lib/store/outcomes/finishes';
import type { Outbox } from '../outbox';

/** Notes that a worker runs now, so that the charts can show when none did. */
export function notePresence({ db }: Outbox): Promise<void> {
  return recordPresence(db);
}

/** Merges old chart history into coarser steps. True if more is left. */
export async function foldHistory({ db }: Outbox): Promise<boolean> {
  return [await foldRollups(db), await foldFinishes(db)].includes(true);
}

export interface Timeline {
  startMs: number;
  nowMs: number;
  stepMs: number;
  history: HistoryStep[];
  /** Messages that are still due, by the step in which they fell due. Entry 0 is for those before the first step. */
  waiting: number[];
  /** Since when the oldest of them has waited. */
  waitingSinceMs: number | undefined;
  outages: Period[];
}

export function percentile(counts: number[], share: number): number | null {
  let left = share * counts.reduce((sum, count) => sum + count, 0);
  if (left === 0) return null;
  const bucket = counts.findIndex((count) => {
    left -= count;
    return left <= 0;
  });
  return Math.round(bucketMilliseconds(bucket) * 10) / 10;
}

/** The gaps between periods of presence, and after the last, that fall between two times. */
export function outagesBetween(presence: Period[], start: Date, now: Date): Period[] {
  const outages: Period[] = [];
  let coveredMs: number | undefined;
  for (const { since, until } of [...presence, { since: now, until: now }]) {
    if (coveredMs !== undefined && since > start && Number(since) - coveredMs > PRESENCE_GAP_SECONDS * 1000) {
      outages.push({ since: new Date(Math.max(coveredMs, Number(start))), until: since });
    }
    coveredMs = Math.max(coveredMs ?? 0, Number(until));
  }
  return outages;
}

/**
 * Works back from now. What waited at a past moment is what was sent later or waits still, so its backlog and lag
 * are known even if nothing was running to measure them.
 */
export function chartPoints({
  startMs,
  nowMs,
  stepMs,
  history,
  waiting,
  waitingSinceMs,
  outages,
}: Timeline): ChartPoint[] {
  const steps = new Map(history.map((step) => [step.index, step]));
  const points: ChartPoint[] = [];
  let backlog = waiting.reduce((sum, count) => sum + count, 0);
  let oldestMs = waitingSinceMs ?? Infinity;
  for (let index = Math.floor((nowMs - startMs) / stepMs); index >= 0; index--) {
    const fromMs = startMs + index * stepMs;
    const toMs = Math.min(nowMs, fromMs + stepMs);
    const seconds = Math.max(1, (toMs - fromMs) / 1000);
    const {
      sent = 0,
      latency = [],
      arrived: arrivedAndSent = 0,
      ...step
    }: Partial<HistoryStep> = steps.get(index) ?? {};
    const arrived = arrivedAndSent + (waiting[index + 1] ?? 0);
    points.push({
      at: new Date(fromMs).toISOString(),
      lagSeconds: Math.round(Math.max(0, (step.peakLagSeconds ?? 0) * 1000, toMs - oldestMs)) / 1000,
      p50Ms: percentile(latency, 0.5),
      p99Ms: percentile(latency, 0.99),
      arrived,
      sent,
      inPerSecond: arrived / seconds,
      outPerSecond: sent / seconds,
      backlog: Math.max(0, backlog),
      noWorker: outages.some(({ since, until }) => Number(since) < toMs && Number(until) > fromMs),
    });
    backlog += sent - arrived;
    oldestMs = Math.min(oldestMs, step.oldestDueAt?.getTime() ?? Infinity);
  }
  return points.reverse();
}
