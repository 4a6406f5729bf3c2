import type { Finding } from '@/lib/domain/findings';
import type { Finish, FinishFigure } from '@/lib/domain/finish';
import { formatCount, formatDuration, formatRate } from '@/lib/domain/format';
import {
  type Figures,
  type Incident,
  type QueueHealth,
  queueState,
  type Status,
  type WorkerHealth,
} from '@/lib/domain/health';
import type { Check } from '@/lib/operations/health/doctor';
import { table } from './output';

function counted(figures: Figures, state: 'pending' | 'stuck'): string {
  if (figures.atLeast[state]) return `${formatCount(figures[state])}+`;
  return `${figures.estimated[state] ? '~' : ''}${formatCount(figures[state])}`;
}

function findingsText(findings: Finding[]): string {
  if (findings.length === 0) return 'No findings.';
  const blocks = findings.map(({ severity, code, message, evidence, next }) => {
    const details = [...evidence, `Next: ${next.text}`, ...(next.command ? [`$ ${next.command}`] : [])];
    return [`${severity.toUpperCase()} [${code}] ${message}`, ...details]
      .map((line) => line.replaceAll('\n', ' '))
      .join('\n  ');
  });
  return blocks.join('\n\n');
}

/** How far the consumers have got. */
export function finishLines(finish: Finish): string[] {
  const { unfinished, running, consumerLagSeconds, oldestRunningSeconds, timeToFinish: times, unknown } = finish;
  const line = (label: string, figure: FinishFigure, text: string): string =>
    `${label.padEnd(16)}${unknown[figure] ? `unknown. ${unknown[figure]}` : text}`;
  const seconds = (value: number | null): string => formatDuration((value ?? 0) * 1000);
  const stages =
    times &&
    `${formatDuration(times.totalMs)} (relay ${formatDuration(times.relayMs)}, waiting ${formatDuration(times.waitingMs)}, running ${formatDuration(times.runningMs)})`;
  return [
    line('Unfinished', 'unfinished', formatCount(unfinished ?? 0)),
    line(
      'Running',
      'running',
      running ? `${formatCount(running)}, the longest for ${seconds(oldestRunningSeconds)}` : '0',
    ),
    line('Consumer lag', 'consumerLagSeconds', seconds(consumerLagSeconds)),
    line('Caught up', 'catchUpSeconds', finish.catchUpSeconds ? `in about ${seconds(finish.catchUpSeconds)}` : 'yes'),
    line(
      'Finishing',
      'completedPerSecond',
      `${formatRate(finish.completedPerSecond ?? 0)} completed, ${formatRate(finish.failedPerSecond ?? 0)} failed`,
    ),
    line('Time to finish', 'timeToFinish', stages ?? ''),
  ];
}

export function statusText(status: Status): string {
  if (!status.readable) return findingsText(status.findings);
  const { stuck, sent, estimated, causes, lagSeconds, drainSeconds, inTables } = status;
  const parts = Object.entries(causes).flatMap(([cause, count]) => (count > 0 ? `${formatCount(count)} ${cause}` : []));
  const lines = [
    `Pending  ${counted(status, 'pending')}${inTables > 0 ? ` (${formatCount(inTables)} in attached tables)` : ''}`,
    ...(status.inLine > 0
      ? [
          `In line  ${formatCount(status.inLine)} of those, the oldest for ${formatDuration(status.lineWaitSeconds * 1000)}`,
        ]
      : []),
    `Stuck    ${counted(status, 'stuck')}${stuck > 0 ? ` (${parts.join(', ')})` : ''}`,
    `Sent     ${formatCount(sent)}`,
    `Lag      ${formatDuration(lagSeconds * 1000)}${drainSeconds ? `, drained in about ${formatDuration(drainSeconds * 1000)}` : ''}`,
    `Rate     ${formatRate(status.inPerSecond)} in, ${formatRate(status.outPerSecond)} out`,
    `Workers  ${status.workers}`,
    ...(estimated.pending || estimated.stuck ? ['~ marks an estimate, and + a lower bound.'] : []),
  ];
  return [lines.join('\n'), finishLines(status).join('\n'), findingsText(status.findings)].join('\n\n');
}

export function doctorText({ checks, findings }: { checks: Check[]; findings: Finding[] }): string {
  const lines = checks.map(
    ({ ok, name, found, fix }) => `${ok ? 'ok  ' : 'FAIL'}  ${name}: ${found}${fix ? `\n      ${fix}` : ''}`,
  );
  const withoutItself = findings.map(({ next, ...finding }) => ({
    ...finding,
    next: { ...next, command: next.command?.startsWith('outdeck doctor') ? null : next.command },
  }));
  return [lines.join('\n'), findingsText(withoutItself)].filter(Boolean).join('\n\n');
}

export function queuesText({ items, redisError }: { items: QueueHealth[]; redisError: string | null }): string {
  if (items.length === 0) return 'No queues yet. One appears with its first message or route.';
  const rows = items.map((queue) => [
    queue.name,
    queueState(queue),
    counted(queue, 'pending'),
    counted(queue, 'stuck'),
    formatCount(queue.sent),
    formatDuration(queue.lagSeconds * 1000),
    queue.jobs && queue.jobs.waiting + queue.jobs.waitingChildren,
    ...(['active', 'failed', 'consumers'] as const).map((field) => queue.jobs?.[field]),
    queue.consumerLagSeconds === null ? null : formatDuration(queue.consumerLagSeconds * 1000),
  ]);
  const head = [
    'queue',
    'state',
    'pending',
    'stuck',
    'sent',
    'lag',
    'waiting',
    'active',
    'failed',
    'consumers',
    'consumer lag',
  ];
  return [table(head, rows), redisError].filter(Boolean).join('\n\n');
}

export function workersText({ items, incidents }: { items: WorkerHealth[]; incidents: Incident[] }): string {
  const workers = items.map(({ host, pid, state, version, seenAt, sent, loops }) => {
    const failing = loops.find(({ error }) => error);
    return [host, pid, state, version, seenAt, formatCount(sent), failing && `${failing.name}: ${failing.error}`];
  });
  const losses = incidents.map(({ noticedAt, queue, messages, resent }) => [
    noticedAt,
    queue,
    messages,
    resent ? 'yes' : 'no',
  ]);
  return [
    workers.length > 0
      ? table(['host', 'pid', 'state', 'version', 'last seen', 'sent', 'error'], workers)
      : 'No worker has run lately. Start one with: outdeck worker',
    ...(losses.length > 0 ? [table(['redis lost jobs', 'queue', 'messages', 'sent again'], losses)] : []),
  ].join('\n\n');
}
