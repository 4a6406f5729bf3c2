import type { ChartPoint } from '@/lib/domain/charts';
import { formatCompact, formatDuration } from '@/lib/domain/format';

export interface ChartSpec {
  title: string;
  meaning: string;
  format(value: number): string;
  /** The least top of the axis, so that a quiet system draws a flat line and not magnified noise. */
  floor: number;
  isDuration?: boolean;
  series: { label: string; color: string; value(point: ChartPoint): number | null }[];
}

const MAIN = 'var(--accent)';
const BESIDE = 'var(--series)';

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
    title: 'Latency',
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
    title: 'Throughput',
    meaning: 'Messages a second',
    format: (rate) => `${formatCompact(rate)}/s`,
    floor: 1,
    series: [
      { label: 'In', color: BESIDE, value: (point) => point.inPerSecond },
      { label: 'Out', color: MAIN, value: (point) => point.outPerSecond },
    ],
  },
  {
    title: 'Backlog',
    meaning: 'Due messages not yet sent',
    format: formatCompact,
    floor: 10,
    series: [{ label: 'Messages', color: MAIN, value: (point) => point.backlog }],
  },
];
