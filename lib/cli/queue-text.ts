import { formatEstimate } from '@/lib/domain/counts';
import { formatCount, formatDuration } from '@/lib/domain/format';
import { type QueueHealth, queueState } from '@/lib/domain/health';
import { type HeldKeys, holdWords, type Tenants } from '@/lib/domain/lines';
import { describeSettings } from '@/lib/domain/queue-settings';
import { describeStop } from '@/lib/domain/seen';
import { table } from './output';

function keysText({ items, complete, redisError }: HeldKeys): string {
  const rows = items.map(({ key, hold, since, waiting, message }) => [
    key,
    `message ${message.id}, which ${holdWords[hold]}`,
    formatDuration(Date.now() - Date.parse(since)),
    formatEstimate(waiting),
  ]);
  const listed = rows.length > 0 ? table(['held key', 'held by', 'for', 'waiting'], rows) : 'No held key was found.';
  if (redisError) return `${listed}\nThe keys that jobs hold are unknown. ${redisError}`;
  return complete ? listed : `${listed}\nMore keys may be held.`;
}

function tenantsText({ items, complete }: Tenants): string {
  if (items.length === 0) return 'No tenant has a backlog in Postgres or is paused.';
  const rows = items.map(({ tenant, backlog, lagSeconds, pause }) => [
    tenant,
    formatEstimate(backlog),
    lagSeconds === null ? null : formatDuration(lagSeconds * 1000),
    pause && describeStop(pause, 'paused it'),
  ]);
  const listed = table(['tenant', 'backlog', 'lag', 'pause'], rows);
  return complete ? listed : `${listed}\nThese are the largest. ~ marks an estimate, and + a lower bound.`;
}

export function queueText(queue: QueueHealth & { keys: HeldKeys; tenants: Tenants }): string {
  const { name, settings, pending, stuck, estimated, inLine, lineWaitSeconds, jobs } = queue;
  const lines = [
    `${name} is ${queueState(queue)}, ${describeSettings(settings)}.`,
    `Pending  ${formatEstimate({ count: pending, exact: !estimated.pending })}`,
    `In line  ${formatCount(inLine)}${lineWaitSeconds > 0 ? `, the oldest for ${formatDuration(lineWaitSeconds * 1000)}` : ''}`,
    `Stuck    ${formatEstimate({ count: stuck, exact: !estimated.stuck })}`,
    `Jobs     ${jobs ? `${formatCount(jobs.waiting)} waiting, ${formatCount(jobs.waitingChildren)} behind their key, ${formatCount(jobs.active)} active` : 'unknown'}`,
  ];
  return [lines.join('\n'), keysText(queue.keys), tenantsText(queue.tenants)].join('\n\n');
}
