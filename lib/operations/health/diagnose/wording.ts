import { join } from 'shlex';
import { formatCount, formatDuration, plural } from '@/lib/domain/format';
import type { Figures } from '@/lib/domain/health';
import { outboxPath } from '@/lib/domain/links';

export function outdeckCommand(outbox: string, ...words: string[]): string {
  return join(['outdeck', ...words, ...(outbox === 'default' ? [] : ['--outbox', outbox])]);
}

export function messagesLink(outbox: string, query: string): string {
  return outboxPath(outbox, 'messages', { q: query });
}

export function secondsSince({ now }: { now: Date }, time: string | Date): number {
  return (now.getTime() - new Date(time).getTime()) / 1000;
}

export function ago(seen: { now: Date }, time: string | Date): string {
  return `${formatDuration(Math.max(1, Math.round(secondsSince(seen, time))) * 1000)} ago`;
}

export function pauseEvidence(
  seen: { now: Date },
  { at, until }: Record<'at' | 'until', string | Date | null>,
): string[] {
  return [
    ...(at ? [`Paused ${ago(seen, at)}`] : []),
    until ? `Resumes by itself in ${formatDuration(-secondsSince(seen, until) * 1000)}` : 'No end is set',
  ];
}

/** What waits, as a line of evidence, or none. */
export function backlogEvidence({ backlog, lagSeconds, estimated, atLeast }: Figures): string[] {
  if (backlog === 0) return [];
  const roughly = atLeast.pending || atLeast.stuck ? 'At least' : 'About';
  const count =
    estimated.pending || estimated.stuck ? `${roughly} ${formatCount(backlog)} messages` : plural(backlog, 'message');
  return [`${count} waiting safely in Postgres, the oldest for ${formatDuration(lagSeconds * 1000)}`];
}
