import type { AttachmentView } from '@/lib/domain/attach/views';
import type { Figures, QueueHealth } from '@/lib/domain/health';
import type { Queryable } from '@/lib/store/database';
import { MAX_LATE, MAX_QUEUES, type QueueRow, readClock, readQueueRows } from '@/lib/store/health/queues';
import { type ReadyHistogram, readyHistograms } from '@/lib/store/health/ready';

export type QueueFigures = Omit<QueueHealth, 'jobs'>;

/** Rates cover about this long. They start on a multiple of ten seconds, because arrivals are recorded in those steps. */
export const RATE_SECONDS = 20;
/** Where messages wait and none has left for this long, the average would still promise a drain. */
const STOPPED_SECONDS = 5;

function drainSeconds({ backlog, inPerSecond, outPerSecond }: Omit<Figures, 'drainSeconds'>): number | null {
  return backlog > 0 && outPerSecond > inPerSecond ? Math.ceil(backlog / (outPerSecond - inPerSecond)) : null;
}

function figuresOf(
  row: QueueRow,
  due: Record<'all' | 'overdue' | 'lately', number>,
  sampled: boolean,
  { now, seconds }: { now: Date; seconds: number },
): Figures {
  const { sent = 0, discarded = 0, failed = 0, blocked = 0, consumer = 0, scheduled = 0, retrying = 0 } = row.places;
  const overdue = row.canBeOverdue ? due.overdue + row.lateOverdue : 0;
  const late = row.late + row.lateOverdue;
  const roughly = sampled || Math.max(row.late, row.lateOverdue) === MAX_LATE;
  const silentSeconds = (Number(now) - Number(row.lastSentAt ?? now)) / 1000;
  const hasStopped = Math.min(row.lagSeconds, silentSeconds) > STOPPED_SECONDS;
  const figures = {
    pending: due.all + scheduled + retrying - overdue,
    stuck: failed + blocked + consumer + overdue,
    sent,
    discarded,
    lagSeconds: Math.round(row.lagSeconds * 1000) / 1000,
    estimated: { pending: roughly && due.all + scheduled + retrying > overdue, stuck: roughly && overdue > 0 },
    causes: { failed, blocked, overdue, consumer },
    backlog: row.stopped ? 0 : due.all + late,
    scheduled: scheduled + retrying - late,
    inPerSecond: Math.round(((row.arrivedLately + due.lately) / seconds) * 100) / 100,
    outPerSecond: hasStopped ? 0 : Math.round((row.sentLately / seconds) * 100) / 100,
  };
  return { ...figures, drainSeconds: drainSeconds(figures) };
}

function controlsOf(row: QueueRow): Omit<QueueFigures, keyof Figures> {
  const { name, maxDepth, throttled, pausedAt, pausedUntil, failingSince } = row;
  const [at = null, until = null] = [pausedAt?.toISOString(), pausedUntil?.toISOString()];
  return {
    name,
    lastSentAt: row.lastSentAt?.toISOString() ?? null,
    pause: row.paused ? { at, until, by: row.pausedBy, reason: row.pauseReason } : null,
    maxDepth,
    throttled,
    failure: failingSince && { since: failingSince.toISOString(), error: row.error ?? '' },
  };
}

export async function readQueueFigures(db: Queryable): Promise<{ now: Date; queues: QueueFigures[] }> {
  const { now, overdueBefore } = await readClock(db);
  const lately = new Date(Math.round((Number(now) / 1000 - RATE_SECONDS) / 10) * 10_000);
  const seconds = (Number(now) - Number(lately)) / 1000;
  const edges = [overdueBefore, lately].sort((a, b) => Number(a) - Number(b));
  const rows = await readQueueRows(db, lately);
  const withReady = rows.filter(({ hasReady }) => hasReady).map(({ name }) => name);
  const histograms = await readyHistograms(db, withReady, edges);

  const queues = rows.map((row) => {
    const { counts, estimated }: ReadyHistogram = histograms.get(row.name) ?? { counts: [], estimated: false };
    const before = (buckets: number): number => counts.slice(0, buckets).reduce((sum, count) => sum + count, 0);
    const all = before(counts.length);
    const due = {
      all,
      overdue: before(edges.indexOf(overdueBefore) + 1),
      lately: all - before(edges.indexOf(lately) + 1),
    };
    return {
      ...figuresOf(row, due, estimated || withReady.length === MAX_QUEUES, { now, seconds }),
      ...controlsOf(row),
    };
  });
  return { now, queues };
}

type Part = Figures & Partial<Pick<QueueFigures, 'pause' | 'throttled'>>;

export function totalFigures(queues: Part[]): Figures {
  const sum = (of: (queue: Part) => number): number => queues.reduce((total, queue) => total + of(queue), 0);
  const totals = {
    pending: sum((queue) => queue.pending),
    stuck: sum((queue) => queue.stuck),
    sent: sum((queue) => queue.sent),
    discarded: sum((queue) => queue.discarded),
    lagSeconds: queues.reduce((most, queue) => Math.max(most, queue.lagSeconds), 0),
    estimated: {
      pending: queues.some(({ estimated }) => estimated.pending),
      stuck: queues.some(({ estimated }) => estimated.stuck),
    },
    causes: {
      failed: sum(({ causes }) => causes.failed),
      blocked: sum(({ causes }) => causes.blocked),
      overdue: sum(({ causes }) => causes.overdue),
      consumer: sum(({ causes }) => causes.consumer),
    },
    backlog: sum((queue) => queue.backlog),
    scheduled: sum((queue) => queue.scheduled),
    inPerSecond: Math.round(sum((queue) => queue.inPerSecond) * 100) / 100,
    outPerSecond: Math.round(sum((queue) => queue.outPerSecond) * 100) / 100,
  };
  // What arrives on a stopped queue does not compete with the backlog.
  const inPerSecond = sum((queue) => (queue.pause || queue.throttled ? 0 : queue.inPerSecond));
  return { ...totals, drainSeconds: drainSeconds({ ...totals, inPerSecond }) };
}

/** A row that waits in a relayed table is as undelivered as a message, and must show while every worker is dead. */
export function tableFigures(tables: AttachmentView[]): Figures | undefined {
  const relayed = tables.flatMap(({ mode, figures }) => (mode === 'relaying' && figures) || []);
  if (relayed.length === 0) return undefined;
  const pending = relayed.reduce((sum, table) => sum + (table.pending ?? 0), 0);
  return {
    ...totalFigures([]),
    pending,
    backlog: pending,
    lagSeconds: Math.max(...relayed.map(({ lagSeconds }) => lagSeconds ?? 0)),
    estimated: { pending: relayed.some(({ estimated }) => estimated.includes('pending')), stuck: false },
  };
}
