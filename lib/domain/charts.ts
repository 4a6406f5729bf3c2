import { z } from 'zod';
import { finishPointShape } from './finish';

/** Latencies are counted in buckets that grow by a quarter of a doubling, so a percentile is off by 9% at most. */
const BUCKETS_PER_DOUBLING = 4;

export function latencyBucket(milliseconds: number): number {
  return milliseconds <= 1 ? 0 : Math.round(Math.log2(milliseconds) * BUCKETS_PER_DOUBLING);
}

export function bucketMilliseconds(bucket: number): number {
  return 2 ** (bucket / BUCKETS_PER_DOUBLING);
}

export const chartRangeNames = ['15m', '1h', '6h', '24h', '7d'] as const;
export type ChartRange = (typeof chartRangeNames)[number];

/** Each step is a multiple of the widest roll-up that its range can reach. */
export const chartRanges: Record<ChartRange, { seconds: number; stepSeconds: number }> = {
  '15m': { seconds: 900, stepSeconds: 10 },
  '1h': { seconds: 3_600, stepSeconds: 30 },
  '6h': { seconds: 21_600, stepSeconds: 300 },
  '24h': { seconds: 86_400, stepSeconds: 900 },
  '7d': { seconds: 604_800, stepSeconds: 3_600 },
};

const pointShape = z.object({
  at: z.iso.datetime().describe('The start of the step. The last step is still running.'),
  lagSeconds: z.number().describe('The highest lag in the step'),
  p50Ms: z.number().nullable().describe('From commit to queue. Null where nothing was sent.'),
  p99Ms: z.number().nullable(),
  arrived: z.number(),
  sent: z.number(),
  inPerSecond: z.number(),
  outPerSecond: z.number(),
  backlog: z.number().describe('Due messages that were waiting at the end of the step'),
  noWorker: z.boolean().describe('Whether no worker ran for some of the step'),
});
export type ChartPoint = z.infer<typeof pointShape>;

export const chartsShape = z.object({
  range: z.enum(chartRangeNames),
  queue: z.string().nullable(),
  stepSeconds: z.number(),
  createdAt: z.iso.datetime().describe('When the outbox was created. Earlier steps are empty.'),
  estimated: z.boolean().describe('Whether arrivals and backlog come partly from a sample'),
  points: z.array(pointShape.extend(finishPointShape.shape)),
  outages: z.array(z.object({ from: z.iso.datetime(), to: z.iso.datetime() })).describe('When no worker ran'),
});
export type Charts = z.infer<typeof chartsShape>;
