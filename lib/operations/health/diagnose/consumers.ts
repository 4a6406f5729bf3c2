import type { Finding } from '@/lib/domain/findings';
import type { Finish } from '@/lib/domain/finish';
import { formatDuration, formatRate, plural } from '@/lib/domain/format';
import { catchUpText } from '@/lib/domain/health';
import { queuePath } from '@/lib/domain/links';
import type { QueueReport } from '@/lib/queue/health-queues';
import type { QueueFigures } from '../figures';
import type { Observation } from '../observe';
import { UNATTENDED_SECONDS } from '../observe-redis';
import { ago, outdeckCommand, secondsSince } from './wording';

// These rules go by what happens to jobs. The count of clients is only evidence, because a managed Redis may forbid
// CLIENT LIST.

/** A job that overruns its limit by less than this and then finishes was slow, and did not hang. */
const HUNG_GRACE_SECONDS = 4;
/** Longer than the above, so that the jobs behind a hung one do not first make its consumer look slow. */
const SLOW_GRACE_SECONDS = 8;

type Trouble = Pick<Finding, 'code' | 'reason' | 'message' | 'evidence'> & { advice: string };

const limitOf = ({ settings }: QueueFigures): string => formatDuration(settings.finishWithinSeconds * 1000);

function unattended(seen: Observation, { name }: QueueFigures, jobs: QueueReport): Trouble | undefined {
  const { paused, consumers, waiting, active, prefix, unattendedSince: since } = jobs;
  if (!since || secondsSince(seen, since) < UNATTENDED_SECONDS) return undefined;
  const left =
    waiting > 0
      ? `${plural(waiting, 'job')} waiting in Redis, the next added ${ago(seen, since)}`
      : `A job that ${active > 0 ? 'was started' : 'fell due'} ${ago(seen, since)} is not running`;
  if (paused) {
    return {
      code: 'paused-in-bullmq',
      message: `${name} is paused in BullMQ, so no consumer takes its jobs.`,
      evidence: [left],
      advice: "Call the queue's resume() in BullMQ. Outdeck's own resume does not end this pause.",
    };
  }
  const other = seen.redis.otherPrefixes.get(name);
  if (other !== undefined) {
    return {
      code: 'wrong-prefix',
      reason: other,
      message: `A consumer of ${name} listens under the prefix "${other}", but its jobs are under "${prefix}".`,
      evidence: [left],
      advice: `Give the consumer the option prefix: '${prefix}'. If it belongs to another application, start one of your own.`,
    };
  }
  return {
    code: 'no-consumer',
    message: `No consumer is taking jobs from ${name}.`,
    evidence: [
      left,
      ...(consumers === null ? [] : [`${plural(consumers, 'consumer')} connected`]),
      ...(active > 0 ? ['A consumer died in the middle of a job, or its process is frozen'] : []),
    ],
    advice: consumers
      ? 'Resume or restart its consumers.'
      : 'Start a BullMQ worker for it, or route its topics elsewhere.',
  };
}

/** The consumer is alive, since it renews the job's lock, and so BullMQ will never take the job away from it. */
function hung(queue: QueueFigures, { running, waiting, active }: QueueReport): Trouble | undefined {
  const [longest] = running;
  if (!longest || longest.seconds < queue.settings.finishWithinSeconds + HUNG_GRACE_SECONDS) return undefined;
  return {
    code: 'consumer-hung',
    message: `A consumer of ${queue.name} hangs: a job has been running for over ${limitOf(queue)}.`,
    evidence: [
      `Consumer ${longest.consumer} has been running job ${longest.id} for ${formatDuration(longest.seconds * 1000)}`,
      `${plural(active, 'job')} running, and ${plural(waiting, 'job')} waiting in Redis`,
    ],
    advice: 'Restart that consumer, and BullMQ runs the job again. If jobs may take this long, raise --finish-within.',
  };
}

function slow(seen: Observation, queue: QueueFigures & Finish, jobs: QueueReport): Trouble | undefined {
  const { waiting, waitingChildren, active, rateLimited } = jobs;
  if (jobs.unattendedSince || jobs.paused || waiting + active === 0) return undefined;
  // History arrives as fast as it can be copied, and new events wait behind it.
  if (queue.catchUp && queue.catchUp.stage !== 'following') return undefined;
  const seconds = seen.waitSeconds.get(queue.name) ?? 0;
  if (seconds < queue.settings.finishWithinSeconds + SLOW_GRACE_SECONDS) return undefined;
  return {
    code: 'consumer-slow',
    message: `Consumers of ${queue.name} are too slow: its jobs take over ${limitOf(queue)} to finish.`,
    evidence: [
      `${plural(waiting + waitingChildren + queue.inLine, 'job')} waiting and ${active} running, the oldest unfinished for ${formatDuration(seconds * 1000)}`,
      ...(queue.completedPerSecond
        ? [`Jobs complete at ${formatRate(queue.completedPerSecond)}`, catchUpText(queue)]
        : []),
      ...(rateLimited ? ['The consumers have a rate limit in BullMQ'] : []),
    ],
    advice: 'Add consumers or raise their concurrency. If jobs may wait this long, raise --finish-within.',
  };
}

/** The one reason, if any, why a queue's jobs are not finished in time. */
export function consumerTrouble(seen: Observation, queue: QueueFigures & Finish): Finding | undefined {
  const { name, throttled } = queue;
  const jobs = seen.redis.queues.get(name);
  if (!jobs) return undefined;
  const trouble = unattended(seen, queue, jobs) ?? hung(queue, jobs) ?? slow(seen, queue, jobs);
  if (!trouble) return undefined;
  const { advice, evidence, ...finding } = trouble;
  return {
    ...finding,
    severity: 'warning',
    subject: name,
    evidence: [...evidence, ...(throttled ? ['Back-pressure holds further messages in Postgres'] : [])],
    next: {
      text: advice,
      link: queuePath(seen.outbox, name),
      command: outdeckCommand(seen.outbox, 'queue', 'show', name),
    },
  };
}
