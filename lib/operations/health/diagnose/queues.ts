import type { Finding } from '@/lib/domain/findings';
import { formatCompact, formatCount, formatDuration, plural } from '@/lib/domain/format';
import { outboxPath } from '@/lib/domain/links';
import { formatTerm } from '@/lib/domain/query/format';
import { type QueueFigures, RATE_SECONDS } from '../figures';
import type { Observation } from '../observe';
import { ago, backlogEvidence, messagesLink, outdeckCommand, secondsSince } from './wording';

/** Long enough for a consumer to restart or reconnect. */
const UNATTENDED_SECONDS = 10;
const BEHIND_SECONDS = 5;

function about(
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
    ...about(seen, name, 'Resume it when the reason has passed.', 'resume', name),
    code: 'queue-paused',
    message: `${name} was paused${pause.by ? ` by ${pause.by}` : ''}${pause.reason ? `: ${pause.reason}` : '.'}`,
    evidence: [
      ...(pause.at ? [`Paused ${ago(seen, pause.at)}`] : []),
      pause.until ? `Resumes by itself in ${formatDuration(-secondsSince(seen, pause.until) * 1000)}` : 'No end is set',
      `${plural(pending, 'message')} pending`,
    ],
  };
}

export function refusing(seen: Observation, queue: QueueFigures): Finding | undefined {
  if (!queue.failure || queue.backlog === 0) return undefined;
  return {
    ...about(seen, queue.name, "Mend the queue's keys or permissions in Redis. The relay keeps trying.", 'queues'),
    code: 'queue-refusing',
    severity: 'critical',
    message: `Redis refuses jobs for ${queue.name}.`,
    evidence: [queue.failure.error, `It began ${ago(seen, queue.failure.since)}`, ...backlogEvidence(queue)],
  };
}

export function unattended(seen: Observation, { name, throttled }: QueueFigures): Finding | undefined {
  const jobs = seen.redis.queues.get(name);
  if (!jobs?.unattendedSince || secondsSince(seen, jobs.unattendedSince) < UNATTENDED_SECONDS) return undefined;
  if (jobs.consumers !== 0 && !jobs.paused) return undefined;
  const text = jobs.paused
    ? "Call the queue's resume() in BullMQ."
    : 'Start a BullMQ worker for it, or route its topics elsewhere.';
  return {
    ...about(seen, name, text, 'queues'),
    code: 'no-consumer',
    message: jobs.paused
      ? `${name} is paused in BullMQ, so no consumer takes its jobs.`
      : `No consumer is connected to ${name}.`,
    evidence: [
      `${plural(jobs.waiting, 'job')} waiting in Redis, the next since ${ago(seen, jobs.unattendedSince)}`,
      ...(throttled ? ['Back-pressure holds further messages in Postgres'] : []),
    ],
  };
}

export function throttled(
  seen: Observation,
  { name, throttled, maxDepth, pending, pause }: QueueFigures,
): Finding | undefined {
  if (!throttled || pause || pending === 0) return undefined;
  return {
    ...about(seen, name, 'Add consumers, or raise the limit.', 'queues'),
    code: 'queue-throttled',
    message: `${name} is at its limit of ${plural(maxDepth ?? 0, 'waiting job')}, so messages are held in Postgres.`,
    evidence: [`${plural(pending, 'message')} pending`],
  };
}

/** For a queue on which the relay is at work: it is too slow for what comes in, or for what had piled up. */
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
    message: `${name} is working off a backlog, with ${queue.estimated.stuck ? 'about ' : ''}${formatCount(causes.overdue)} overdue.`,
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
