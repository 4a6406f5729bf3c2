import { qualifierOf } from '@/lib/domain/counts';
import type { Finding } from '@/lib/domain/findings';
import { formatCompact, formatCount, formatDuration, plural } from '@/lib/domain/format';
import { countOf } from '@/lib/domain/health';
import { queueNameProblem } from '@/lib/domain/jobs';
import { outboxPath } from '@/lib/domain/links';
import { formatTerm, quoteValue } from '@/lib/domain/query/format';
import { type QueueFigures, RATE_SECONDS } from '../figures';
import type { Observation } from '../observe';
import type { QueueGroup } from '../queue-groups';
import { ago, backlogEvidence, messagesLink, outdeckCommand, pauseEvidence, secondsSince } from './wording';

const BEHIND_SECONDS = 5;

/** The common part of a warning about one queue. */
function warningAbout(
  { outbox }: Observation,
  name: string,
  text: string,
  ...command: string[]
): Pick<Finding, 'severity' | 'subject' | 'next'> {
  const next = { text, link: outboxPath(outbox, 'queues'), command: outdeckCommand(outbox, ...command) };
  return { severity: 'warning', subject: name, next };
}

export function paused(seen: Observation, { name, pause, pending }: QueueFigures): Finding | undefined {
  if (!pause) return undefined;
  return {
    ...warningAbout(seen, name, 'Resume it when the reason has passed.', 'resume', name),
    code: 'queue-paused',
    message: `${name} was paused${pause.by ? ` by ${pause.by}` : ''}${pause.reason ? `: ${pause.reason}` : '.'}`,
    evidence: [...pauseEvidence(seen, pause), `${plural(pending, 'message')} pending`],
  };
}

export function refusing(seen: Observation, queue: QueueFigures): Finding | undefined {
  if (!queue.failure || queue.backlog + queue.inLine === 0) return undefined;
  return {
    ...warningAbout(
      seen,
      queue.name,
      "Fix the queue's keys or permissions in Redis. The relay keeps trying.",
      'queues',
    ),
    code: 'queue-refusing',
    severity: 'critical',
    message: `Redis refuses jobs for ${queue.name}.`,
    evidence: [queue.failure.error, `It began ${ago(seen, queue.failure.since)}`, ...backlogEvidence(queue)],
  };
}

/** Queues for each tenant are meant, and have consumers. Those of a mistake have none, or are not even valid. */
export function isUnconsumed({ redis, now }: Observation, { samples }: QueueGroup): boolean {
  const unconsumed = samples.filter(({ name }) => {
    const since = redis.queues.get(name)?.unattendedSince;
    return queueNameProblem(name) || (since && since <= now && !redis.otherPrefixes.has(name));
  });
  return unconsumed.length > samples.length / 2;
}

export function tooManyQueues({ outbox }: Observation, { pattern, queues, samples }: QueueGroup): Finding {
  const query = `queue:${pattern.replace(/[^*]+/g, quoteValue)}`;
  const examples = samples.slice(0, 3).map(({ name }) => name);
  return {
    code: 'too-many-queues',
    severity: 'warning',
    subject: pattern,
    message: `${plural(queues.length, 'queue')} named like ${pattern} have no consumer. An id has probably slipped into a topic's name.`,
    evidence: [`For example ${examples.join(', ')}`, 'Each topic that has no route becomes a queue of its own'],
    next: {
      text: `Emit under one fixed topic, and give the id as the key. Until then, route ${pattern} to one queue.`,
      link: messagesLink(outbox, query),
      command: outdeckCommand(outbox, 'list', '--query', query),
    },
  };
}

export function throttled(
  seen: Observation,
  { name, throttled, maxDepth, pending, pause }: QueueFigures,
): Finding | undefined {
  if (!throttled || pause || pending === 0) return undefined;
  return {
    ...warningAbout(seen, name, 'Add consumers, or raise the limit.', 'queues'),
    code: 'queue-throttled',
    message: `${name} is at its limit of ${plural(maxDepth ?? 0, 'waiting job')}, so messages are held in Postgres.`,
    evidence: [`${plural(pending, 'message')} pending`],
  };
}

/** The relay is sending, but more slowly than messages arrive, or it has an old backlog to work off. */
export function behind(seen: Observation, queue: QueueFigures): Finding | undefined {
  const { name, inPerSecond, outPerSecond, causes, drainSeconds } = queue;
  const rates = `${formatCompact(inPerSecond)}/s in and ${formatCompact(outPerSecond)}/s out over the last ${RATE_SECONDS} s`;
  const evidence = [rates, ...backlogEvidence(queue)];
  const link = outboxPath(seen.outbox, 'workers');
  const isMoving = queue.lastSentAt !== null && secondsSince(seen, queue.lastSentAt) <= RATE_SECONDS;
  if (queue.lagSeconds > BEHIND_SECONDS && isMoving && inPerSecond > outPerSecond) {
    const text = 'Slow the producers, or spread the load over more queues and workers.';
    return {
      code: 'falling-behind',
      severity: 'warning',
      subject: name,
      message: `Inflow is above outflow on ${name}, so its backlog is growing.`,
      evidence,
      next: { text, link, command: outdeckCommand(seen.outbox, 'workers') },
    };
  }
  if (causes.overdue === 0) return undefined;
  const query = `cause:overdue ${formatTerm('queue', name)}`;
  return {
    code: 'messages-overdue',
    severity: 'warning',
    subject: name,
    message: `${name} is working off a backlog, with ${qualifierOf(countOf(queue, 'stuck'))}${formatCount(causes.overdue)} overdue.`,
    evidence,
    next: {
      text: drainSeconds
        ? `Wait: it should drain in about ${formatDuration(drainSeconds * 1000)}.`
        : 'Watch that it shrinks.',
      link: messagesLink(seen.outbox, query),
      command: outdeckCommand(seen.outbox, 'status'),
    },
  };
}
