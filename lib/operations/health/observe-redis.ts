import { setTimeout as sleep } from 'node:timers/promises';
import pTimeout from 'p-timeout';
import { isOutdeckError, OutdeckError } from '@/lib/domain/errors';
import { finishedJobBytes, inspectQueues, type QueueReport } from '@/lib/queue/health-queues';
import { inspectNodes, type NodeReport, writeRefusal } from '@/lib/queue/health-server';
import { hasMarker } from '@/lib/queue/relay/marker';
import type { Binding } from '@/lib/store/relay/binding';
import type { Outbox } from '../outbox';
import { describeBinding, loadBinding, namesOfRedis } from '../relay/binding';

export interface RedisView {
  /** Why this process cannot use Redis. The other fields are then empty. */
  error?: OutdeckError;
  /** The error is only that this process was given no Redis. */
  isUnset?: boolean;
  /** Redis's own words, when it answers but refuses writes. */
  refusal?: string;
  nodes: NodeReport[];
  queues: Map<string, QueueReport>;
  /** By unattended queue, another prefix under which a consumer listens for it. */
  otherPrefixes: Map<string, string>;
  /** By queue. Measured only once memory is scarce. */
  finishedBytes: Map<string, number>;
}

/** The share of memory from which finished jobs are worth measuring, and worth a finding. */
export const CROWDED = 0.4;
/** How long a job may go unattended before that is a finding. It is long enough for a consumer to restart. */
export const UNATTENDED_SECONDS = 10;
const SECOND_LOOK_MS = 150;
/** This bounds the Redis commands of one check, however many queues there are. */
export const INSPECTED_QUEUES = 200;
const MEASURED_QUEUES = 20;
const DEADLINE_MS = 4_000;

/** The read-only form of `requireOwnRedis`. Only the relay may write a missing marker. */
async function refuseAnotherRedis(outbox: Outbox, binding: Binding): Promise<void> {
  const { redis } = outbox;
  if (binding.marker === null) return;
  if (binding.prefix === redis.prefix) {
    if (await hasMarker(redis, binding.outboxId, binding.marker)) return;
    if ((await namesOfRedis(outbox)).some((name) => binding.addresses.includes(name))) return;
  }
  const given = `Redis at ${redis.target.address} with the prefix "${redis.prefix}"`;
  throw new OutdeckError(
    'REDIS_MOVED',
    `This outbox relays to ${describeBinding(binding)}, but this process was given ${given}.`,
  );
}

/**
 * A busy consumer can be caught between two jobs. So an old job counts as unattended only if a second look finds it still
 * unattended. Jobs that an earlier check has confirmed need no second look. Gives, by queue, since when such a job waits.
 */
async function confirmUnattendedJobs(
  { redis, health }: Outbox,
  queues: Map<string, QueueReport>,
  now: Date,
): Promise<Map<string, Date>> {
  const old = [...queues].filter(
    ([, { unattendedSince: since }]) => since && Number(now) - Number(since) >= UNATTENDED_SECONDS * 1000,
  );
  const unconfirmed = old.filter(([name, { unattendedJob }]) => health.unattendedJobs.get(name) !== unattendedJob);
  if (unconfirmed.length > 0) {
    await sleep(SECOND_LOOK_MS);
    const later = await inspectQueues(
      redis,
      unconfirmed.map(([name]) => name),
    );
    for (const [name, report] of unconfirmed)
      if (later.get(name)?.unattendedJob !== report.unattendedJob)
        Object.assign(report, { unattendedJob: undefined, unattendedSince: undefined });
  }
  health.unattendedJobs = new Map(old.map(([name, { unattendedJob }]) => [name, unattendedJob]));
  return new Map(old.flatMap(([name, { unattendedSince: since }]) => (since ? [[name, since]] : [])));
}

async function inspect(outbox: Outbox, names: string[], now: Date): Promise<RedisView> {
  const { redis } = outbox;
  const nodes = await inspectNodes(redis);
  const binding = await loadBinding(outbox);
  await refuseAnotherRedis(outbox, binding);
  // A write to a replica would make the client reconnect.
  const refusal = nodes.some(({ readOnly }) => readOnly) ? undefined : await writeRefusal(redis);
  const queues = await inspectQueues(redis, names.slice(0, INSPECTED_QUEUES));
  const unattended = await confirmUnattendedJobs(outbox, queues, now);
  const otherPrefixes = await outbox.health.prefixSearch.find(redis, binding.outboxId, unattended);
  const finishedBytes = new Map<string, number>();
  if (nodes.some(({ usedBytes, availableBytes }) => usedBytes > availableBytes * CROWDED)) {
    const finished = [...queues].map(([name, { completed, failed }]) => ({ name, count: completed + failed }));
    const largest = finished.filter(({ count }) => count > 0).sort((a, b) => b.count - a.count);
    for (const { name, count } of largest.slice(0, MEASURED_QUEUES))
      finishedBytes.set(name, await finishedJobBytes(redis, name, count));
  }
  return { nodes, refusal, queues, otherPrefixes, finishedBytes };
}

export async function observeRedis(outbox: Outbox, queues: string[], now: Date): Promise<RedisView> {
  try {
    return await pTimeout(inspect(outbox, queues, now), {
      milliseconds: DEADLINE_MS,
      fallback() {
        const silence = `Redis at ${outbox.redis.target.address} did not answer within ${DEADLINE_MS / 1000} s.`;
        throw new OutdeckError('REDIS_UNAVAILABLE', silence);
      },
    });
  } catch (error) {
    if (!isOutdeckError(error, 'REDIS_UNAVAILABLE', 'REDIS_MOVED', 'QUEUE_REFUSED')) throw error;
    return {
      error,
      isUnset: !outbox.redis.url,
      nodes: [],
      queues: new Map(),
      otherPrefixes: new Map(),
      finishedBytes: new Map(),
    };
  }
}
