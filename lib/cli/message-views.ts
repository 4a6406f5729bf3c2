import type { AuditPage } from '@/lib/domain/audit';
import { qualifierOf } from '@/lib/domain/counts';
import { describeJobOptions } from '@/lib/domain/jobs';
import { waitReasons } from '@/lib/domain/lines';
import type { MessageDetail } from '@/lib/domain/message-detail';
import type { Groups, Message, MessagePage } from '@/lib/domain/messages';
import { chainText } from './chain-text';
import { type Cell, table } from './output';

const MAX_CELL_LENGTH = 70;

function brief(text: string | null): string | null {
  return text && text.length > MAX_CELL_LENGTH ? `${text.slice(0, MAX_CELL_LENGTH - 1)}…` : text;
}

function toSeconds(time: string): string {
  return time.replace(/\.\d+Z$/, 'Z');
}

function statusText({ state, cause, waiting, progress, paused, outcome, cancelled }: Message): string {
  if (cancelled) return `${state} (cancelled)`;
  const why = cause ?? (paused ? 'paused' : waiting) ?? outcome ?? progress;
  return why && why !== 'due' ? `${state} (${why})` : state;
}

function messageTable(messages: Message[]): string {
  const withErrors = messages.some(({ error }) => error);
  return table(
    ['id', 'committed', 'state', 'topic', 'queue', 'key', ...(withErrors ? ['error'] : [])],
    messages.map((message) => [
      message.id,
      toSeconds(message.createdAt),
      statusText(message),
      ...[message.topic, message.queue, message.key, ...(withErrors ? [message.error] : [])].map(brief),
    ]),
  );
}

function withMore(text: string, nextCursor: string | null): string {
  return nextCursor ? `${text}\n\nFor more, add: --cursor ${nextCursor}` : text;
}

const queryFlag = (query: string): string => `--query '${query.replaceAll("'", `'\\''`)}'`;

export function adviceOn({ hints = [], alternatives = [] }: MessagePage): string[] {
  return [...hints, ...alternatives.map((query) => `Try ${queryFlag(query)}`)];
}

export function renderPage(page: MessagePage): string {
  const found = page.items.length > 0 ? messageTable(page.items) : 'No messages match.';
  return withMore([found, ...adviceOn(page)].join('\n'), page.nextCursor);
}

export function renderGroups({ groups, complete }: Groups): string {
  if (groups.length === 0)
    return complete ? 'No stuck messages match.' : 'A sample found no stuck message that matches.';
  const blocks = groups.map((group) =>
    [
      `${qualifierOf(group)}${group.count.toLocaleString('en')} ${group.cause} on ${group.queue}`,
      ...(group.error ? [`  ${group.error}`] : []),
      `  first ${toSeconds(group.firstSeen)}, last ${toSeconds(group.lastSeen)}, such as message ${group.sample.id}`,
      `  ${queryFlag(group.query)}`,
    ].join('\n'),
  );
  return [...blocks, ...(complete ? [] : ['There may be more groups. Narrow the query to see them.'])].join('\n\n');
}

export function renderDetail(message: MessageDetail): string {
  const { job, payload } = message;
  const facts: [string, Cell][] = [
    ['State', statusText(message)],
    ['Waiting', message.waitsFor && waitReasons[message.waitsFor]],
    ['Behind', message.blockedBy && `message ${message.blockedBy}`],
    ['Reason', message.reason],
    ['Due', message.dueAt],
    ['Event', message.eventId],
    ['Topic', message.topic],
    ['Queue', message.queue],
    ['Key', message.key],
    ['Tenant', message.tenant],
    ['Headers', message.headers],
    ['Replays', message.replayOf && `message ${message.replayOf}`],
    ['Job name', message.eventJob.name],
    ['Options', describeJobOptions(message.eventJob)],
    ['Job', job && `${job.id}: ${job.state}${job.problem ? `. ${job.problem}` : ''}`],
    ['Job due', job?.delayedUntil ?? null],
  ];
  const steps = message.timeline.map(({ at, kind, actor, note }) => [at, kind, actor, brief(note)]);
  const rest = `\n… The whole payload has ${message.size} bytes: outdeck show ${message.id} --payload`;
  return [
    [`Message ${message.id}`, ...facts.flatMap(([name, value]) => (value ? `${name.padEnd(8)} ${value}` : []))].join(
      '\n',
    ),
    message.error && `Error\n${message.stack ?? message.error}`,
    table(['time', 'step', 'by', 'note'], steps),
    message.chain && chainText(message.chain, message.id, statusText),
    message.related.length > 0 && `The event's other messages\n${messageTable(message.related)}`,
    message.keyEvents.length > 1 && `With the same key\n${messageTable(message.keyEvents)}`,
    `Payload\n${payload.text}${payload.truncated ? rest : ''}`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

export function renderAudit({ items, nextCursor }: AuditPage): string {
  const rows = items.map(({ at, actor, action, target, reason }) => [
    toSeconds(at),
    actor,
    action,
    brief(target),
    brief(reason),
  ]);
  return withMore(
    rows.length > 0 ? table(['time', 'who', 'action', 'target', 'reason'], rows) : 'No entries match.',
    nextCursor,
  );
}
