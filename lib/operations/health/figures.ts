import type { AttachmentView } from '@/lib/domain/attach/views';
import { totalOf } from '@/lib/domain/counts';
import type { Finish } from '@/lib/domain/finish';
import { countOf, type Figures, type QueueHealth } from '@/lib/domain/health';
import type { Count } from '@/lib/domain/messages';
import { type Cause, type State, statusOf } from '@/lib/domain/states';
import { readClock } from '@/lib/store/clock';
import type { Queryable } from '@/lib/store/database';
import {
  countDueBefore,
  countReady,
  isTimedHold,
  type PlaceCount,
  readTallies,
  splitOverdue,
} from '@/lib/store/health/counts';
import { type QueueRow, readQueueRows } from '@/lib/store/health/queues';
import { lineHistograms, readLineWaits } from '@/lib/store/lines/waits';

export type QueueFigures = Omit<QueueHealth, 'jobs' | keyof Finish>;

/** Rates cover about this long. They start on a multiple of ten seconds, because arrivals are recorded in those steps. */
export const RATE_SECONDS = 20;
/** Where messages wait and none has left for this long, the average would still promise a drain. */
const STOPPED_SECONDS = 5;

function drainSeconds({ backlog, inPerSecond, outPerSecond }: Omit<Figures, 'drainSeconds'>): number | null {
  return backlog > 0 && outPerSecond > inPerSecond ? Math.ceil(backlog / (outPerSecond - inPerSecond)) : null;
}

interface QueueCounts {
  counts: PlaceCount[];
  /** Scheduled and retrying messages whose time has passed. */
  late: number;
  /** Messages that fell due while the rates were measured, and still wait. */
  dueLately: number;
  lineWaitSeconds: number;
}

const isInLine = ({ place }: PlaceCount): boolean => place === 'queued';

function figuresOf(
  row: QueueRow,
  { counts, late, dueLately, lineWaitSeconds }: QueueCounts,
  now: Date,
  seconds: number,
): Figures {
  const total = (wanted: State | Cause): Count =>
    totalOf(
      counts.filter(({ place, overdue }) => {
        const { state, cause } = statusOf(place, overdue);
        return state === wanted || cause === wanted;
      }),
    );
  const count = (wanted: State | Cause): number => total(wanted).count;
  const silentSeconds = (Number(now) - Number(row.lastSentAt ?? now)) / 1000;
  const hasStopped = Math.min(row.lagSeconds, silentSeconds) > STOPPED_SECONDS;
  const figures = {
    pending: count('pending'),
    stuck: count('stuck'),
    sent: count('sent'),
    discarded: count('discarded'),
    lagSeconds: Math.round(row.lagSeconds * 1000) / 1000,
    atLeast: { pending: Boolean(total('pending').atLeast), stuck: Boolean(total('stuck').atLeast) },
    estimated: { pending: !total('pending').exact, stuck: !total('stuck').exact },
    causes: {
      failed: count('failed'),
      blocked: count('blocked'),
      overdue: count('overdue'),
      consumer: count('consumer'),
    },
    backlog: row.stopped ? 0 : totalOf(counts.filter(({ place }) => place === 'ready')).count + late,
    scheduled: totalOf(counts.filter(isTimedHold)).count - late,
    inLine: totalOf(counts.filter(isInLine)).count,
    // A tenant's pause also holds up others that share its keys, so its end counts for all lines.
    lineWaitSeconds: Math.min(lineWaitSeconds, Math.max(0, Number(now) - Number(row.resumedAt ?? 0)) / 1000),
    inPerSecond: Math.round(((row.arrivedLately + dueLately) / seconds) * 100) / 100,
    outPerSecond: hasStopped ? 0 : Math.round((row.sentLately / seconds) * 100) / 100,
  };
  return { ...figures, drainSeconds: drainSeconds(figures) };
}

function controlsOf(row: QueueRow): Omit<QueueFigures, keyof Figures> {
  const { name, settings, maxDepth, throttled, pausedAt, pausedUntil, failingSince } = row;
  const [at = null, until = null] = [pausedAt?.toISOString(), pausedUntil?.toISOString()];
  return {
    name,
    lastSentAt: row.lastSentAt?.toISOString() ?? null,
    pause: row.paused ? { at, until, by: row.pausedBy, reason: row.pauseReason } : null,
    settings,
    maxDepth,
    throttled,
    catchUp: row.catchUp,
    failure: failingSince && { since: failingSince.toISOString(), error: row.error ?? '' },
  };
}

export async function readQueueFigures(db: Queryable): Promise<{ now: Date; queues: QueueFigures[] }> {
  const clock = await readClock(db);
  const { now } = clock;
  const lately = new Date(Math.round((Number(now) / 1000 - RATE_SECONDS) / 10) * 10_000);
  const seconds = (Number(now) - Number(lately)) / 1000;
  const ready = await countReady(db, clock, { since: lately });
  const tallies = await readTallies(db);
  const byQueue = new Map<string, QueueCounts>();
  const countsOf = (queue: string): QueueCounts => {
    const known = byQueue.get(queue) ?? {
      counts: [],
      late: 0,
      lineWaitSeconds: 0,
      dueLately: ready.dueSince.get(queue) ?? 0,
    };
    byQueue.set(queue, known);
    return known;
  };
  for (const count of [...ready.counts, ...(await splitOverdue(db, clock, tallies))])
    countsOf(count.queue).counts.push(count);
  for (const [{ queue }, { count }] of await countDueBefore(db, tallies, now)) countsOf(queue).late += count;
  const withLines = tallies.filter(isInLine).map(({ queue }) => queue);
  for (const [queue, seconds] of await readLineWaits(db, withLines)) countsOf(queue).lineWaitSeconds = seconds;
  for (const [queue, { counts }] of await lineHistograms(db, tallies, [lately]))
    countsOf(queue).dueLately += counts[1] ?? 0;

  const rows = await readQueueRows(db, lately);
  const queues = rows.map((row) => ({ ...figuresOf(row, countsOf(row.name), now, seconds), ...controlsOf(row) }));
  return { now, queues };
}

type Part = Figures & Partial<Pick<QueueFigures, 'pause' | 'throttled'>>;

export function totalFigures(queues: Part[]): Figures {
  const sum = (of: (queue: Part) => number): number => queues.reduce((total, queue) => total + of(queue), 0);
  const totals = {
    pending: totalOf(queues.map((queue) => countOf(queue, 'pending'))).count,
    stuck: totalOf(queues.map((queue) => countOf(queue, 'stuck'))).count,
    sent: sum((queue) => queue.sent),
    discarded: sum((queue) => queue.discarded),
    lagSeconds: queues.reduce((most, queue) => Math.max(most, queue.lagSeconds), 0),
    atLeast: {
      pending: queues.some(({ atLeast }) => atLeast.pending),
      stuck: queues.some(({ atLeast }) => atLeast.stuck),
    },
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
    inLine: sum((queue) => queue.inLine),
    lineWaitSeconds: queues.reduce((most, queue) => Math.max(most, queue.lineWaitSeconds), 0),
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
