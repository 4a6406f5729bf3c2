import { z } from 'zod';
import {
  type ChartPoint,
  type ChartRange,
  type Charts,
  chartRangeNames,
  chartRanges,
  chartsShape,
} from '@/lib/domain/charts';
import type { FinishPoint } from '@/lib/domain/finish';
import { textShape } from '@/lib/domain/text';
import { readClock } from '@/lib/store/clock';
import { inSnapshot, readTallies } from '@/lib/store/health/counts';
import { readHistory, readPresence } from '@/lib/store/health/history';
import { readQueueRows } from '@/lib/store/health/queues';
import { readyHistograms } from '@/lib/store/health/ready';
import { lineHistograms } from '@/lib/store/lines/waits';
import { outboxInput, outboxOperation } from '../operation';
import type { Outbox } from '../outbox';
import { readFinishFigures } from '../outcomes/figures';
import { readFinishPoints } from '../outcomes/history';
import { shared } from './sharing';
import { chartPoints, outagesBetween } from './timeline';

type RelayCharts = Omit<Charts, 'points'> & { points: ChartPoint[]; queues: string[] };

function readRelayCharts({ db }: Outbox, range: ChartRange, queue: string | undefined): Promise<RelayCharts> {
  return inSnapshot(db, async (tx): Promise<RelayCharts> => {
    const { seconds, stepSeconds } = chartRanges[range];
    const { now } = await readClock(tx);
    const nowMs = now.getTime();
    const stepMs = stepSeconds * 1000;
    const startMs = (Math.floor(nowMs / stepMs) + 1) * stepMs - seconds * 1000;
    const start = new Date(startMs);
    const edges = Array.from({ length: seconds / stepSeconds }, (_, index) => new Date(startMs + index * stepMs));

    const queues = (await readQueueRows(tx, now)).filter(({ name }) => queue === undefined || name === queue);
    const due = queues.filter(({ hasReady }) => hasReady).map(({ name }) => name);
    const tallies = (await readTallies(tx)).filter((tally) => queue === undefined || tally.queue === queue);
    const histograms = [
      ...(await readyHistograms(tx, due, edges)).values(),
      ...(await lineHistograms(tx, tallies, edges)).values(),
    ];
    const waiting = [start, ...edges].map((_, index) =>
      histograms.reduce((sum, { counts }) => sum + (counts[index] ?? 0), 0),
    );
    const lagSeconds = Math.max(0, ...queues.map((row) => row.lagSeconds));
    const history = await readHistory(tx, start, stepSeconds, queue);
    const presence = await readPresence(tx, start);
    const outages = outagesBetween(presence, start, now);
    const waitingSinceMs = lagSeconds > 0 ? nowMs - lagSeconds * 1000 : undefined;
    return {
      range,
      queue: queue ?? null,
      queues: queues.map(({ name }) => name),
      stepSeconds,
      createdAt: (presence[0]?.since ?? now).toISOString(),
      estimated: histograms.some(({ estimated }) => estimated),
      points: chartPoints({ startMs, nowMs, stepMs, history, waiting, waitingSinceMs, outages }),
      outages: outages.map(({ since, until }) => ({ from: since.toISOString(), to: until.toISOString() })),
    };
  });
}

async function readCharts(outbox: Outbox, range: ChartRange, queue: string | undefined): Promise<Charts> {
  const { queues, points, ...charts } = await readRelayCharts(outbox, range, queue);
  // What is unsent matters only for the time to catch up, which has no chart.
  const unsent = queues.map((name) => ({ name, backlog: 0, inLine: 0, inPerSecond: 0 }));
  const { total: present } = await readFinishFigures(outbox, unsent, { canAskRedis: true });
  const finishes = await readFinishPoints(outbox, { queue, stepSeconds: charts.stepSeconds, points, present });
  return { ...charts, points: points.map((point, index) => ({ ...point, ...(finishes[index] as FinishPoint) })) };
}

export const charts = outboxOperation('viewer')
  .route({
    method: 'GET',
    path: '/outboxes/{outbox}/charts',
    summary: 'Lag, latency, throughput and backlog over time, of the relay and of the consumers',
    tags: ['Health'],
  })
  .input(
    z.object({
      ...outboxInput,
      range: z.enum(chartRangeNames).default('1h'),
      queue: textShape(255).optional().describe('One queue. By default, all of them.'),
    }),
  )
  .output(chartsShape)
  .handler(({ input: { range, queue }, context: { outbox } }) =>
    shared(outbox, `charts ${range} ${queue ?? ''}`, () => readCharts(outbox, range, queue || undefined)),
  );
