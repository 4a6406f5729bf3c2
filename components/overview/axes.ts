import type { Zone } from '@/components/ui/time-zone';
import type { ChartRange } from '@/lib/domain/charts';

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

/** Round times on the viewer's clock. */
export function timeTicks(first: number, last: number, range: ChartRange, zone: Zone): number[] {
  const step = tickEvery[range];
  const offset = zone === 'utc' ? 0 : new Date(last).getTimezoneOffset() * MINUTE;
  const start = Math.ceil((first - offset) / step) * step + offset;
  return Array.from({ length: Math.floor((last - start) / step) + 1 }, (_, index) => start + index * step);
}

/** Zero and two round values that reach `highest`. Durations are round in their own unit. */
export function valueTicks(highest: number, isDuration = false): number[] {
  const half = highest / 2;
  const unit = (isDuration && [DAY, HOUR, MINUTE].find((size) => half > size / 2)) || 1;
  const magnitude = 10 ** Math.floor(Math.log10(unit > 1 ? Math.max(half / unit, 1) : half)) * unit;
  const step = ([1, 2, 3, 5].find((factor) => factor * magnitude >= half) ?? 10) * magnitude;
  return [0, step, 2 * step];
}
