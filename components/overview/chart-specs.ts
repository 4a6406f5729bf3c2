import type { Zone } from '@/components/ui/time-zone';
import type { ChartRange, Charts } from '@/lib/domain/charts';
import { formatCompact, formatDuration, formatRate } from '@/lib/domain/format';

export type Point = Charts['points'][number];

export interface ChartSpec {
  title: string;
  meaning: string;
  format(value: number): string;
  /** The axis reaches at least this high, so that a quiet system draws a flat line and not magnified noise. */
  floor: number;
  isDuration?: boolean;
  /** The series are parts of one whole. */
  isStacked?: boolean;
  /** What a missing value means, where that is not that it is unknown. */
  gap?: string;
  series: { label: string; color: string; value(point: Point): number | null; hidesZero?: boolean }[];
}

const MAIN = 'var(--accent)';
const BESIDE = 'var(--series)';

export const finishStages = [
  { field: 'relayMs', label: 'Relay', color: BESIDE },
  { field: 'waitingMs', label: 'Waiting', color: 'var(--waiting)' },
  { field: 'runningMs', label: 'Running', color: MAIN },
] as const;

const inMs = (seconds: number | null): number | null => seconds && seconds * 1_000;

/** In pairs: a figure of the relay, and its counterpart for the consumers. */
export const chartSpecs: ChartSpec[] = [
  {
    title: 'Lag',
    meaning: 'Age of the oldest due message',
    format: formatDuration,
    isDuration: true,
    floor: 1_000,
    series: [{ label: 'Highest', color: MAIN, value: (point) => point.lagSeconds * 1_000 }],
  },
  {
    title: 'Oldest job',
    meaning: 'Age of the oldest unfinished one',
    format: formatDuration,
    isDuration: true,
    floor: 1_000,
    series: [
      { label: 'Running', color: BESIDE, value: (point) => inMs(point.oldestRunningSeconds) },
      { label: 'Any', color: MAIN, value: (point) => inMs(point.consumerLagSeconds) },
    ],
  },
  {
    title: 'Latency',
    gap: 'Nothing was sent',
    meaning: 'From commit to queue',
    format: formatDuration,
    isDuration: true,
    floor: 10,
    series: [
      { label: 'p99', color: BESIDE, value: (point) => point.p99Ms },
      { label: 'p50', color: MAIN, value: (point) => point.p50Ms },
    ],
  },
  {
    title: 'Time to finish',
    meaning: 'From commit, on average',
    gap: 'No job was timed',
    format: formatDuration,
    isDuration: true,
    isStacked: true,
    floor: 10,
    series: finishStages.map(({ field, ...stage }) => ({
      ...stage,
      value: (point) => point.timeToFinish?.[field] ?? null,
    })),
  },
  {
    title: 'Throughput',
    meaning: 'Messages a second',
    format: formatRate,
    floor: 1,
    series: [
      { label: 'In', color: BESIDE, value: (point) => point.inPerSecond },
      { label: 'Out', color: MAIN, value: (point) => point.outPerSecond },
    ],
  },
  {
    title: 'Finished',
    meaning: 'Jobs a second',
    format: formatRate,
    floor: 1,
    series: [
      { label: 'Failed', color: 'var(--danger)', value: (point) => point.failedPerSecond, hidesZero: true },
      { label: 'Completed', color: MAIN, value: (point) => point.completedPerSecond },
    ],
  },
  {
    title: 'Backlog',
    meaning: 'Due messages not yet sent',
    format: formatCompact,
    floor: 10,
    series: [{ label: 'Messages', color: MAIN, value: (point) => point.backlog }],
  },
  {
    title: 'Unfinished',
    meaning: 'Jobs that wait or run',
    format: formatCompact,
    floor: 10,
    series: [{ label: 'Jobs', color: MAIN, value: (point) => point.unfinished }],
  },
];

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

const tickEvery: Record<ChartRange, number> = {
  '15m': 3 * MINUTE,
  '1h': 10 * MINUTE,
  '6h': HOUR,
  '24h': 4 * HOUR,
  '7d': DAY,
};

/** Round times on the viewer's clock. Each is checked by itself, because the clock may change within the range. */
export function timeTicks(first: number, last: number, range: ChartRange, zone: Zone): number[] {
  const step = tickEvery[range];
  // Every zone differs from UTC by a multiple of a quarter of an hour.
  const stride = step >= HOUR ? 15 * MINUTE : MINUTE;
  const ticks: number[] = [];
  for (let time = Math.ceil(first / stride) * stride; time <= last; time += stride) {
    const offset = zone === 'utc' ? 0 : new Date(time).getTimezoneOffset() * MINUTE;
    if ((time - offset) % step === 0) ticks.push(time);
  }
  return ticks;
}

/** Zero and two round values that reach `highest`. Durations are round in their own unit. */
export function valueTicks(highest: number, isDuration = false): number[] {
  const half = highest / 2;
  const unit = (isDuration && [DAY, HOUR, MINUTE].find((size) => half > size / 2)) || 1;
  const magnitude = 10 ** Math.floor(Math.log10(unit > 1 ? Math.max(half / unit, 1) : half)) * unit;
  const step = ([1, 2, 3, 5].find((factor) => factor * magnitude >= half) ?? 10) * magnitude;
  return [0, step, 2 * step];
}
