import { Gauge, Registry } from 'prom-client';
import type { Finish } from '@/lib/domain/finish';
import { workerShape } from '@/lib/domain/health';
import { operation } from '../operation';
import type { Fleet } from '../outbox';
import { totalFigures } from './figures';
import { checkFleet } from './fleet';
import type { Observation } from './observe';
import { groupedLast, namesIn } from './queue-groups';
import { percentile } from './timeline';

export const metricsContentType = Registry.PROMETHEUS_CONTENT_TYPE;

/** Queues beyond this many share one label. No real queue has that name: BullMQ allows no colon. */
const LABELLED_QUEUES = 100;
const OTHER_QUEUES = ':other';
const ATTACHED_TABLES = ':attached';

const gauges = {
  postgres_up: ['Whether Postgres answers and its schema matches.'],
  redis_up: ['Whether Redis answers.'],
  findings: ['Open findings.', 'code', 'severity'],
  workers: ['Workers seen in the last day.', 'state'],
  messages: ['Messages by state. Pending and stuck are estimates behind a long backlog.', 'queue', 'state'],
  stuck_messages: ['Stuck messages by cause.', 'queue', 'cause'],
  lag_seconds: ['The age of the oldest due message.', 'queue'],
  scheduled_wait_seconds: ['How long a message may wait for a cron job, while its next drain is expected.'],
  messages_in_line: ["Pending messages that wait for their key or their tenant's turn.", 'queue'],
  line_wait_seconds: [
    'How long the oldest message in line has waited since any pause ended, without paused tenants.',
    'queue',
  ],
  key_held_seconds: ["The longest that one job has kept its key's later jobs waiting. Ordered queues only.", 'queue'],
  tenants_paused: ['Tenants that are paused on the queue.', 'queue'],
  inflow_per_second: ['Messages that fell due, over the last 20 seconds.', 'queue'],
  outflow_per_second: ['Messages sent, over the last 20 seconds.', 'queue'],
  latency_p50_seconds: ['The median time from commit to queue, over the last 20 seconds.'],
  latency_p99_seconds: ['The 99th percentile of the time from commit to queue, over the last 20 seconds.'],
  queue_paused: ['Whether relaying to the queue is paused.', 'queue'],
  queue_jobs: ['Jobs in BullMQ by state.', 'queue', 'state'],
  queue_consumers: ['BullMQ workers that are connected.', 'queue'],
  consumer_lag_seconds: ['The age of the oldest sent message whose job has not finished.', 'queue'],
  oldest_running_seconds: ['How long the oldest running job has run.', 'queue'],
  finish_within_seconds: ['How long a job may stay unfinished before a finding opens.', 'queue'],
  messages_unfinished: ['Sent messages whose jobs wait or run.', 'queue'],
  completed_per_second: ['Jobs that completed, over the last 20 seconds.', 'queue'],
  failed_per_second: ['Jobs that failed for good, over the last 20 seconds.', 'queue'],
  time_to_finish_seconds: ['The mean time from commit to completion, over the last 20 seconds.', 'queue', 'stage'],
  catch_up_seconds: ['Until the consumers have finished all that is due.', 'queue'],
  last_loss_timestamp_seconds: ['When Redis was last found to have lost jobs.'],
} as const;

type Recorder = (name: keyof typeof gauges, value: number, labels?: Record<string, string>) => void;

const add = (a: number, b: number): number => a + b;

/** Each gauge, its figure, and how the figures of several queues make one. */
const finishGauges = [
  ['consumer_lag_seconds', 'consumerLagSeconds', Math.max],
  ['oldest_running_seconds', 'oldestRunningSeconds', Math.max],
  ['catch_up_seconds', 'catchUpSeconds', Math.max],
  ['messages_unfinished', 'unfinished', add],
  ['completed_per_second', 'completedPerSecond', add],
  ['failed_per_second', 'failedPerSecond', add],
] as const;

function recordFinish(record: Recorder, queue: string, finishes: Finish[]): void {
  for (const [gauge, figure, join] of finishGauges) {
    const known = finishes.flatMap((finish) => finish[figure] ?? []);
    if (known.length > 0 && known.length === finishes.length)
      record(
        gauge,
        known.reduce((a, b) => join(a, b)),
        { queue },
      );
  }
}

/** Queues that are named after ids share the label of the others. */
function recordFinishes(record: Recorder, { queues, queueGroups }: Observation, labelled: Set<string>): void {
  const grouped = namesIn(queueGroups);
  const isApart = ({ name }: { name: string }): boolean => labelled.has(name) && !grouped.has(name);
  recordFinish(
    record,
    OTHER_QUEUES,
    queues.filter((queue) => !isApart(queue)),
  );
  for (const finish of queues.filter(isApart)) {
    const { name: queue, settings, timeToFinish } = finish;
    recordFinish(record, queue, [finish]);
    record('finish_within_seconds', settings.finishWithinSeconds, { queue });
    if (!timeToFinish) continue;
    for (const stage of ['relay', 'waiting', 'running'] as const)
      record('time_to_finish_seconds', timeToFinish[`${stage}Ms`] / 1000, { queue, stage });
  }
}

function recordQueues(record: Recorder, seen: Observation): void {
  const { queues, queueGroups, redis, inTables } = seen;
  const sorted = groupedLast(
    queues.toSorted((a, b) => a.name.localeCompare(b.name)),
    queueGroups,
  );
  const labelled = sorted.slice(0, LABELLED_QUEUES);
  const rest =
    sorted.length > labelled.length ? [{ ...totalFigures(sorted.slice(LABELLED_QUEUES)), name: OTHER_QUEUES }] : [];
  for (const { name: queue, pending, stuck, sent, discarded, ...figures } of [...labelled, ...rest]) {
    for (const [state, count] of Object.entries({ pending, stuck, sent, discarded }))
      record('messages', count, { queue, state });
    for (const [cause, count] of Object.entries(figures.causes)) record('stuck_messages', count, { queue, cause });
    record('lag_seconds', figures.lagSeconds, { queue });
    record('messages_in_line', figures.inLine, { queue });
    record('line_wait_seconds', figures.lineWaitSeconds, { queue });
    record('inflow_per_second', figures.inPerSecond, { queue });
    record('outflow_per_second', figures.outPerSecond, { queue });
  }
  recordFinishes(record, seen, new Set(labelled.map(({ name }) => name)));
  if (inTables) {
    record('messages', inTables.pending, { queue: ATTACHED_TABLES, state: 'pending' });
    record('lag_seconds', inTables.lagSeconds, { queue: ATTACHED_TABLES });
  }
  for (const { name: queue, pause } of labelled) {
    record('queue_paused', pause ? 1 : 0, { queue });
    record('tenants_paused', seen.tenantPauses.get(queue)?.count ?? 0, { queue });
    const holds = seen.jobHolds.get(queue);
    if (holds)
      record('key_held_seconds', Math.max(0, Number(seen.now) - Number(holds[0]?.since ?? seen.now)) / 1000, { queue });
    const jobs = redis.queues.get(queue);
    if (!jobs) continue;
    for (const state of ['waiting', 'active', 'delayed', 'failed', 'completed'] as const)
      record('queue_jobs', jobs[state], { queue, state });
    record('queue_jobs', jobs.waitingChildren, { queue, state: 'waiting-children' });
    if (jobs.consumers !== null) record('queue_consumers', jobs.consumers, { queue });
  }
}

function recordOutbox(record: Recorder, seen: Observation): void {
  if (!seen.redis.isUnset) record('redis_up', seen.redis.error?.code === 'REDIS_UNAVAILABLE' ? 0 : 1);
  for (const state of workerShape.shape.state.options) {
    record('workers', seen.workers.filter((worker) => worker.state === state).length, { state });
  }
  const [p50, p99] = [percentile(seen.latency, 0.5), percentile(seen.latency, 0.99)];
  if (p50 !== null) record('latency_p50_seconds', p50 / 1000);
  if (p99 !== null) record('latency_p99_seconds', p99 / 1000);
  if (seen.lastLoss) record('last_loss_timestamp_seconds', Date.parse(seen.lastLoss.noticedAt) / 1000);
  if (seen.schedule?.waitSeconds) record('scheduled_wait_seconds', seen.schedule.waitSeconds);
  recordQueues(record, seen);
}

/** Every outbox's gauges, read now. What cannot be known is left out, never given as zero. */
export async function fleetMetrics(fleet: Fleet): Promise<Registry> {
  const registry = new Registry();
  for (const [name, [help, ...labels]] of Object.entries(gauges)) {
    new Gauge({ name: `outdeck_${name}`, help, labelNames: ['outbox', ...labels], registers: [registry] });
  }
  for (const checkup of await checkFleet(fleet)) {
    if (!checkup) continue;
    const { status, seen } = checkup;
    const record: Recorder = (name, value, labels) =>
      (registry.getSingleMetric(`outdeck_${name}`) as Gauge).inc({ outbox: status.outbox, ...labels }, value);
    record('postgres_up', seen ? 1 : 0);
    for (const { code, severity } of status.findings) record('findings', 1, { code, severity });
    if (seen) recordOutbox(record, seen);
  }
  return registry;
}

export const metrics = operation('viewer').handler(async ({ context }) =>
  (await fleetMetrics(context.fleet)).metrics(),
);
