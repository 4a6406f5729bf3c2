import type { Finding } from '@/lib/domain/findings';
import type { Finish } from '@/lib/domain/finish';
import { type Figures, type Incident, isRunning, type WorkerHealth } from '@/lib/domain/health';
import type { Queryable } from '@/lib/store/database';
import { inSnapshot } from '@/lib/store/health/counts';
import {
  commonConsumerErrors,
  lossesLeftStuck,
  lossesSince,
  type OldTransaction,
  oldestPreparedTransaction,
  oldestTransaction,
  type PreparedTransaction,
  type QueueLoss,
  recentIncidents,
  type StuckSample,
  sampleBlockers,
} from '@/lib/store/health/evidence';
import { readPresentSince, recentLatency } from '@/lib/store/health/history';
import { type DrainSchedule, readDrainSchedule } from '@/lib/store/health/next-drain';
import { readWorkers } from '@/lib/store/health/workers';
import { queuesWithOldestJobs } from '@/lib/store/lines/held-keys';
import { type PausedTenant, readFirstPauses } from '@/lib/store/lines/tenants';
import { readUnsettledQueues } from '@/lib/store/outcomes/finishes';
import { allErrorGroups } from '@/lib/store/search/error-groups';
import { searching } from '@/lib/store/search/scope';
import { viewAttachments } from '../attachments';
import { backedOffSeconds, type JobHold, readJobHolds } from '../held-keys';
import type { Outbox } from '../outbox';
import { readFinishFigures } from '../outcomes/figures';
import { requireCurrentSchema } from '../schema';
import { attachmentFindings } from './diagnose/attachments';
import { type QueueFigures, RATE_SECONDS, readQueueFigures, tableFigures, totalFigures } from './figures';
import { INSPECTED_QUEUES, observeRedis, type RedisView } from './observe-redis';
import { findQueueGroups, groupedLast, type QueueGroup } from './queue-groups';
import { shared } from './sharing';

interface ConsumerError {
  error: string;
  isCommonest: boolean;
}

/** All that is known about an outbox at one moment. Status, findings, queues and metrics are views of it. */
export interface Observation {
  outbox: string;
  now: Date;
  queues: (QueueFigures & Finish)[];
  queueGroups: QueueGroup[];
  /** The rows of attached tables that no worker has taken yet. Undefined where no table is relayed. */
  inTables: Figures | undefined;
  totals: Figures;
  /** How far the consumers of all queues have got. */
  finish: Finish;
  workers: WorkerHealth[];
  /** Where a cron job drains the outbox. */
  schedule: DrainSchedule | undefined;
  lastLoss: Incident | undefined;
  /** The last minute's losses that are being sent again. */
  recentLosses: QueueLoss[];
  /** Losses that were not sent again, and whose messages nobody has retried since. */
  leftStuck: Incident[];
  /** Messages sent in the last moments, by latency bucket. */
  latency: number[];
  /** By queue: a failed message, by preference one that blocks its key. */
  failures: Map<string, StuckSample>;
  /** By queue: an error of its consumers. */
  consumerErrors: Map<string, ConsumerError>;
  /** By ordered queue, the keys whose first job keeps others waiting, longest first. Missing where that is unknown. */
  jobHolds: Map<string, JobHold[]>;
  /** By queue, how long its oldest unfinished job has waited for consumers or run. */
  waitSeconds: Map<string, number>;
  /** By queue, its first paused tenant and how many it has. */
  tenantPauses: Map<string, PausedTenant & { count: number }>;
  /** False where payloads are masked: an error may quote one, and findings go to everyone. */
  quotesErrors: boolean;
  transaction: OldTransaction | undefined;
  prepared: PreparedTransaction | undefined;
  redis: RedisView;
  /** What is wrong with attached tables. */
  attached: Finding[];
}

const SAMPLED_QUEUES = 20;
const SAMPLED_JOBS = 50;
/** A loss is repaired in moments. Its finding stays for long enough to be seen, and to be announced. */
const LOSS_SHOWN_MS = 60_000;

/** Each queue's commonest error among the latest failures. A queue that is not among those gets any one of its errors. */
async function readConsumerErrors({ db }: Outbox, queues: QueueFigures[]): Promise<Map<string, ConsumerError>> {
  const failing = queues.filter(({ causes }) => causes.consumer > 0);
  if (failing.length === 0) return new Map();
  return searching(db, [], async (scope) => {
    const commonest = await commonConsumerErrors(scope.db);
    const groups = failing.every(({ name }) => commonest.has(name)) ? [] : ((await allErrorGroups(scope)) ?? []);
    return new Map<string, ConsumerError>([
      ...groups
        .filter(({ hold }) => hold === 'consumer')
        .map(({ queue, error }) => [queue, { error, isCommonest: false }] as const),
      ...[...commonest].map(([queue, error]) => [queue, { error, isCommonest: true }] as const),
    ]);
  });
}

async function observeJobHolds(
  outbox: Outbox,
  queues: QueueFigures[],
  redis: RedisView,
): Promise<Map<string, JobHold[]>> {
  const ordered = queues
    .filter(({ name, settings }) => settings.ordered && redis.queues.has(name))
    .map(({ name }) => name);
  const chained = ordered.filter((name) => redis.queues.get(name)?.waitingChildren);
  const found = new Map<string, JobHold[]>(ordered.filter((name) => !chained.includes(name)).map((name) => [name, []]));
  if (chained.length === 0) return found;
  for (const queue of await queuesWithOldestJobs(outbox.db, chained, SAMPLED_QUEUES)) {
    const read = await readJobHolds(outbox, queue, SAMPLED_JOBS);
    if (read instanceof Error) break;
    found.set(
      queue,
      read.holds.filter(({ behind }) => behind > 0),
    );
  }
  return found;
}

/**
 * On an ordered or fair queue, most of a backlog waits in Postgres. Its wait from before the workers came back does not
 * count, and neither does time behind a job in back-off.
 */
async function observeWaits(
  outbox: Outbox,
  { queues, now, presentSince }: { queues: QueueFigures[]; now: Date; presentSince: Date | undefined },
  redis: RedisView,
  jobHolds: Map<string, JobHold[]>,
): Promise<Map<string, number>> {
  const waits = new Map<string, number>();
  for (const { name, settings, pause, lineWaitSeconds } of queues) {
    const jobs = redis.queues.get(name);
    if (!jobs) continue;
    const isBackingOff = jobHolds.get(name)?.some(({ hold }) => hold === 'delayed');
    const inLineMs =
      pause || isBackingOff ? 0 : Math.min(lineWaitSeconds * 1000, Number(now) - Number(presentSince ?? 0));
    const since = new Date(Math.min(Number(jobs.runnableSince ?? now), Number(now) - inLineMs));
    const seconds = (Number(now) - Number(since)) / 1000;
    const mayBeExcused = settings.ordered && seconds >= settings.finishWithinSeconds;
    waits.set(name, seconds - (mayBeExcused ? await backedOffSeconds(outbox, name, since, new Date()) : 0));
  }
  return waits;
}

/** Redis is asked about only so many queues. A fault of consumers shows in old jobs, so those queues come first. */
async function inOrderOfInspection(db: Queryable, queues: QueueFigures[]): Promise<QueueFigures[]> {
  if (queues.length <= INSPECTED_QUEUES) return queues;
  const unsettled = await readUnsettledQueues(db, { queue: undefined, maxQueues: 1, maxJobs: 0 });
  const sentAt = new Map(unsettled.map(({ queue, oldestSentAt }) => [queue, Number(oldestSentAt)]));
  const rank = ({ name }: QueueFigures): number => sentAt.get(name) ?? Number.MAX_SAFE_INTEGER;
  return queues.toSorted((a, b) => rank(a) - rank(b));
}

async function readObservation(outbox: Outbox): Promise<Observation> {
  await requireCurrentSchema(outbox.db);
  const stored = await inSnapshot(outbox.db, async (tx) => {
    const { now, queues } = await readQueueFigures(tx);
    const queueGroups = findQueueGroups(queues);
    const failing = groupedLast(queues, queueGroups)
      .filter(({ causes }) => causes.failed + causes.blocked > 0)
      .map(({ name }) => name);
    return {
      now,
      queues,
      queueGroups,
      latency: await recentLatency(tx, RATE_SECONDS),
      workers: await readWorkers(tx),
      presentSince: await readPresentSince(tx, now),
      schedule: await readDrainSchedule(tx),
      lastLoss: (await recentIncidents(tx))[0],
      recentLosses: await lossesSince(tx, new Date(Number(now) - LOSS_SHOWN_MS)),
      leftStuck: await lossesLeftStuck(tx),
      failures: await sampleBlockers(tx, failing.slice(0, SAMPLED_QUEUES)),
      tenantPauses: await readFirstPauses(tx),
      transaction: await oldestTransaction(tx),
      prepared: await oldestPreparedTransaction(tx),
    };
  });
  const samples = stored.queueGroups.flatMap((group) => group.samples);
  const inspected = await inOrderOfInspection(outbox.db, stored.queues);
  const names = new Set([...samples, ...groupedLast(inspected, stored.queueGroups)].map(({ name }) => name));
  const quotesErrors = outbox.maskedPaths.length === 0;
  const [redis, tables] = await Promise.all([
    observeRedis(outbox, [...names], stored.now),
    viewAttachments(outbox.db, { quotesErrors }),
  ]);
  const consumerErrors = await readConsumerErrors(outbox, stored.queues);
  const jobHolds = await observeJobHolds(outbox, stored.queues, redis);
  const waitSeconds = await observeWaits(outbox, stored, redis, jobHolds);
  const attached = await attachmentFindings(outbox, tables);
  const inTables = tableFigures(tables);
  const totals = totalFigures(inTables ? [...stored.queues, inTables] : stored.queues);
  const options = { canAskRedis: !redis.error, hasWorker: stored.workers.some(isRunning) };
  const finishes = await readFinishFigures(outbox, stored.queues, options);
  const queues = stored.queues.map((queue) => ({ ...queue, ...(finishes.queues.get(queue.name) as Finish) }));
  return {
    ...stored,
    queues,
    finish: finishes.total,
    outbox: outbox.name,
    quotesErrors,
    consumerErrors,
    jobHolds,
    waitSeconds,
    redis,
    attached,
    inTables,
    totals,
  };
}

/** Throws when Postgres is down or its schema does not match. A fault of Redis is part of the answer. */
export function observe(outbox: Outbox): Promise<Observation> {
  return shared(outbox, 'observation', () => readObservation(outbox));
}
