import type { Finding } from '@/lib/domain/findings';
import { formatBytes, plural } from '@/lib/domain/format';
import { isRunning } from '@/lib/domain/health';
import { outboxPath } from '@/lib/domain/links';
import type { NodeReport } from '@/lib/queue/health-server';
import type { Observation } from '../observe';
import { CROWDED } from '../observe-redis';
import { backlogEvidence, outdeckCommand } from './wording';

/** Near its limit, Redis accepts some writes and refuses others. */
const FULL = 0.97;
/** Managed Redis forbids CONFIG SET, and elsewhere a restart undoes it. */
const WHERE_TO_SET = "in your provider's settings, or in redis.conf";

function memoryOf({ address, usedBytes, availableBytes }: NodeReport): string {
  return `${address} uses ${formatBytes(usedBytes)} of ${formatBytes(availableBytes)}`;
}

function finishedJobsEvidence({ redis }: Observation): string[] {
  const largest = [...redis.finishedBytes].sort(([, a], [, b]) => b - a);
  const total = largest.reduce((sum, [, bytes]) => sum + bytes, 0);
  if (!redis.nodes.some(({ availableBytes }) => total > availableBytes * CROWDED)) return [];
  return largest.slice(0, 3).map(([name, bytes]) => {
    const { completed = 0, failed = 0 } = redis.queues.get(name) ?? {};
    return `${name} keeps ${plural(completed + failed, 'finished job')}, about ${formatBytes(bytes)}`;
  });
}

/** The one reason, if any, why Redis takes no jobs. */
export function redisOutage(seen: Observation): Finding | undefined {
  const { outbox, redis } = seen;
  const outage = (
    code: Finding['code'],
    message: string,
    evidence: string[],
    text: string,
    command: string,
  ): Finding => ({
    code,
    severity: 'critical',
    subject: null,
    message,
    evidence: [...evidence, ...backlogEvidence(seen.totals)],
    next: { text, command, link: outboxPath(outbox, code === 'redis-moved' ? 'workers' : 'queues') },
  });

  if (redis.error?.code === 'REDIS_MOVED') {
    const text = 'Correct REDIS_URL and OUTDECK_PREFIX, or confirm the move if it is meant.';
    const message = 'REDIS_URL points to another Redis than the one that this outbox relays to.';
    return outage('redis-moved', message, [redis.error.message], text, outdeckCommand(outbox, 'confirm-move'));
  }
  if (redis.error && !redis.isUnset) {
    const text = 'Start Redis or correct REDIS_URL. The relay then goes on by itself.';
    const message = 'Redis is down or cannot be reached, so nothing is being sent.';
    return outage('redis-down', message, [redis.error.message], text, outdeckCommand(outbox, 'doctor'));
  }

  const answer = redis.refusal ? [`Redis answers: ${redis.refusal}`] : [];
  const replica = redis.nodes.find(({ readOnly }) => readOnly);
  if (replica || (redis.refusal && !redis.refusal.startsWith('OOM'))) {
    const evidence = replica ? [`${replica.address} is a replica`] : answer;
    const [text, command] = replica
      ? ['Point REDIS_URL at the primary, or promote this replica.', 'redis-cli INFO replication']
      : ['Give Redis back the disk or the replicas that it needs in order to accept writes.', 'redis-cli INFO'];
    return outage('redis-read-only', 'Redis is read-only and refuses new jobs.', evidence, text, command);
  }

  const relayRefused = seen.workers.some(
    (worker) => isRunning(worker) && worker.loops.some(({ error }) => error?.includes('OOM ')),
  );
  const full = redis.nodes.filter(
    ({ usedBytes, maxBytes, evictionPolicy }) =>
      maxBytes > 0 &&
      (redis.refusal || relayRefused || (usedBytes > maxBytes * FULL && evictionPolicy === 'noeviction')),
  );
  if (!redis.refusal && full.length === 0) return undefined;
  const finished = finishedJobsEvidence(seen);
  const text =
    finished.length > 0 ? 'Remove finished jobs, or raise maxmemory.' : 'Raise maxmemory, or let consumers catch up.';
  const evidence = [...full.map(memoryOf), ...answer, ...finished];
  return outage('redis-full', 'Redis is full and has no memory for new jobs.', evidence, text, 'redis-cli INFO memory');
}

/** Settings and states of Redis that put jobs at risk while it still takes them. */
export function* redisRisks(seen: Observation, outage: Finding | undefined): Generator<Finding> {
  const { outbox, redis } = seen;
  const link = outboxPath(outbox, 'queues');
  if (redis.isUnset) {
    yield {
      code: 'redis-unchecked',
      severity: 'warning',
      subject: null,
      message: 'This process has no REDIS_URL, so it cannot check Redis or the consumers.',
      evidence: ['Workers have their own settings, and are not affected'],
      next: { text: 'Set REDIS_URL to the Redis that the workers use.', link, command: null },
    };
  }

  const evicting = redis.nodes.filter(({ evictionPolicy }) => evictionPolicy !== 'noeviction');
  if (evicting.length > 0) {
    const begun = evicting.some(({ evictedKeys }) => evictedKeys > 0);
    yield {
      code: 'redis-evicting',
      severity: begun ? 'critical' : 'warning',
      subject: null,
      message: `Redis ${begun ? 'is evicting' : 'is set to evict'} keys when it is full. An evicted job is sent again or becomes stuck, so it may run late, out of order or twice.`,
      evidence: evicting.map(
        (node) =>
          `${node.address} has maxmemory-policy ${node.evictionPolicy} and has evicted ${plural(node.evictedKeys, 'key')}`,
      ),
      next: { text: `Set maxmemory-policy to noeviction ${WHERE_TO_SET}.`, link, command: null },
    };
  }

  const finished = finishedJobsEvidence(seen);
  if (finished.length > 0 && outage?.code !== 'redis-full') {
    yield {
      code: 'finished-jobs-piling-up',
      severity: 'warning',
      subject: null,
      message: "Finished jobs are filling Redis's memory.",
      evidence: [...redis.nodes.map(memoryOf), ...finished],
      next: {
        text: 'Set removeOnComplete and removeOnFail on the route or in the consumer.',
        link: outboxPath(outbox, 'routes'),
        command: outdeckCommand(outbox, 'queues'),
      },
    };
  }

  const unsaved = redis.nodes.filter(({ persistent }) => !persistent);
  if (unsaved.length > 0) {
    yield {
      code: 'redis-not-persistent',
      severity: 'warning',
      subject: null,
      message: 'Redis persistence is off, so a restart loses its jobs and Outdeck has to send them again.',
      evidence: unsaved.map(({ address }) => `${address} has neither an append-only file nor snapshots`),
      next: {
        text: `Turn on the append-only file (appendonly yes) ${WHERE_TO_SET}.`,
        link,
        command: null,
      },
    };
  }
}
