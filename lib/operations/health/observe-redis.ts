import pTimeout from 'p-timeout';
import { isOutdeckError, OutdeckError } from '@/lib/domain/errors';
import { finishedJobBytes, inspectQueues, loadBullmq, type QueueReport } from '@/lib/queue/health-queues';
import { inspectNodes, type NodeReport, writeRefusal } from '@/lib/queue/health-server';
import { readMarker } from '@/lib/queue/relay/marker';
import { readBinding } from '@/lib/store/relay/binding';
import type { Outbox } from '../outbox';
import { describeBinding, namesOfRedis } from '../relay/binding';

export interface RedisView {
  /** Why this process cannot use Redis. The other fields are then empty. */
  error?: OutdeckError;
  /** The error is only that this process was given no Redis. */
  isUnset?: boolean;
  /** Redis's own words, when it answers but refuses writes. */
  refusal?: string;
  nodes: NodeReport[];
  queues: Map<string, QueueReport>;
  /** By queue. Measured only once memory is scarce. */
  finishedBytes: Map<string, number>;
}

/** The share of memory from which finished jobs are worth measuring, and worth a finding. */
export const CROWDED = 0.4;
const INSPECTED_QUEUES = 200;
const DEADLINE_MS = 4_000;

/** Only looks. `requireOwnRedis` also writes a missing marker, which is for the relay to do. */
async function refuseAnotherRedis(outbox: Outbox): Promise<void> {
  const { db, redis } = outbox;
  const binding = await readBinding(db);
  if (binding.marker === null) return;
  if (binding.prefix === redis.prefix) {
    if ((await readMarker(redis, binding.outboxId)) === binding.marker) return;
    if ((await namesOfRedis(outbox)).some((name) => binding.addresses.includes(name))) return;
  }
  const given = `Redis at ${redis.target.address} with the prefix "${redis.prefix}"`;
  throw new OutdeckError(
    'REDIS_MOVED',
    `This outbox relays to ${describeBinding(binding)}, but this process was given ${given}.`,
  );
}

async function inspect(outbox: Outbox, names: string[]): Promise<RedisView> {
  const { redis } = outbox;
  const nodes = await inspectNodes(redis);
  await refuseAnotherRedis(outbox);
  // A write to a replica would make the client reconnect.
  const refusal = nodes.some(({ readOnly }) => readOnly) ? undefined : await writeRefusal(redis);
  const queues = await inspectQueues(redis, names.slice(0, INSPECTED_QUEUES));
  const finishedBytes = new Map<string, number>();
  if (nodes.some(({ usedBytes, availableBytes }) => usedBytes > availableBytes * CROWDED)) {
    for (const [name, { completed, failed }] of queues) {
      if (completed + failed > 0) finishedBytes.set(name, await finishedJobBytes(redis, name, completed + failed));
    }
  }
  return { nodes, refusal, queues, finishedBytes };
}

export async function observeRedis(outbox: Outbox, queues: string[]): Promise<RedisView> {
  if (queues.length > 0) await loadBullmq();
  try {
    return await pTimeout(inspect(outbox, queues), {
      milliseconds: DEADLINE_MS,
      fallback() {
        const silence = `Redis at ${outbox.redis.target.address} did not answer within ${DEADLINE_MS / 1000} s.`;
        throw new OutdeckError('REDIS_UNAVAILABLE', silence);
      },
    });
  } catch (error) {
    if (!isOutdeckError(error, 'REDIS_UNAVAILABLE', 'REDIS_MOVED', 'QUEUE_REFUSED')) throw error;
    return { error, isUnset: !outbox.redis.url, nodes: [], queues: new Map(), finishedBytes: new Map() };
  }
}
