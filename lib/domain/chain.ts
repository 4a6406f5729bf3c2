import { z } from 'zod';
import { qualifierOf } from './counts';
import { formatCount } from './format';
import { countShape, type Message, messageShape } from './messages';

// A chain is a first event and all that it led to. This file turns its messages into the rows of a waterfall.

export const phaseNames = {
  held: 'scheduled or held',
  relay: 'relay',
  waiting: 'waiting',
  running: 'running',
  job: 'waiting or running',
} as const;
export type PhaseKind = keyof typeof phaseNames;

const phaseShape = z.object({
  kind: z
    .enum(Object.keys(phaseNames) as [PhaseKind])
    .describe("`running` is the job's last attempt. `job` stands for waiting and running where its start is unknown"),
  start: z.iso.datetime(),
  ms: z.number(),
});
export type Phase = z.infer<typeof phaseShape>;

const rowShape = z.object({
  depth: z.number().describe('Its cause is the nearest earlier row with a smaller depth'),
  eventId: z.string(),
  message: messageShape.nullable().describe('Null for an event that is missing'),
  missing: z
    .enum(['removed', 'omitted'])
    .nullable()
    .describe('`removed`: this outbox does not hold the event. `omitted`: the chain is too long to give it'),
  phases: z.array(phaseShape),
  failures: z.array(z.iso.datetime()).describe('When its latest failed attempts ended, in the relay or in a consumer'),
  ongoing: z.boolean().describe('Whether the last phase is still going on'),
});
export type ChainRow = z.infer<typeof rowShape>;

export const chainShape = z.object({
  query: z.string().describe('Lists the whole chain, or acts on it'),
  total: countShape.describe('Its messages. Where there are more than the rows have, the rows are the nearest ones'),
  rows: z.array(rowShape).describe('Each cause is followed by its effects'),
});
export type Chain = z.infer<typeof chainShape>;

export const missingWords = {
  removed: 'An earlier event that is not kept here',
  omitted: 'Earlier events, left out',
} as const;

/** What to say of a chain that is not shown whole. */
export function partialNote({ rows, total }: Chain): string | undefined {
  const shown = rows.filter(({ message }) => message).length;
  if (shown >= total.count) return undefined;
  return `These are the ${shown} nearest of ${qualifierOf(total)}${formatCount(total.count)} messages.`;
}

export const totalMs = (phases: Phase[]): number => phases.reduce((sum, { ms }) => sum + ms, 0);

/** A message with its cause, and with what is known of its times in milliseconds since 1970. */
export interface Link {
  message: Message;
  causedBy: string | null;
  /** The queue whose job emitted its event. */
  causedIn: string | null;
  dueAt: number | null;
  sentAt: number | null;
  startedAt: number | null;
  endedAt: number | null;
  failedAt: number[];
}

/** A message falls due a moment after its commit is stamped, which is no wait worth showing. */
const LEAST_HOLD_MS = 5;

/** Where each phase ends. Null stands for now. */
function phaseEnds({ message, dueAt, sentAt, startedAt, endedAt }: Link, now: number): [PhaseKind, number | null][] {
  const [created = 0, since = 0] = [message.createdAt, message.since].map(Date.parse);
  if (dueAt !== null && dueAt > now) return [['held', null]];
  const held: [PhaseKind, number][] = dueAt !== null && dueAt - created > LEAST_HOLD_MS ? [['held', dueAt]] : [];
  if (sentAt === null) {
    if (message.state === 'discarded') return [['held', since]];
    if (message.cause === 'blocked') return [['held', null]];
    return [...held, ['relay', message.cause === 'failed' ? since : null]];
  }
  // A quick consumer starts the job before the relay has noted it as sent.
  const sent: [PhaseKind, number][] = [...held, ['relay', Math.min(sentAt, startedAt ?? sentAt)]];
  const isOver = message.state !== 'sent' || message.outcome !== null;
  if (startedAt !== null && (endedAt !== null || !isOver))
    return [...sent, ['waiting', startedAt], ['running', endedAt]];
  if (endedAt !== null) return [...sent, ['job', endedAt]];
  return isOver ? sent : [...sent, ['waiting', null]];
}

function messageRow(link: Link, depth: number, now: number): ChainRow {
  const { message } = link;
  const ends = phaseEnds(link, now);
  let start = Date.parse(message.createdAt);
  const phases = ends.map(([kind, end]) => {
    // A job's times come from its consumer's clock, which may be behind Postgres's.
    const phase = { kind, start: new Date(start).toISOString(), ms: Math.max(0, Math.round((end ?? now) - start)) };
    start += phase.ms;
    return phase;
  });
  // A failure is sometimes recorded a moment after the job ended.
  const failures = link.failedAt.map((at) => new Date(Math.min(Math.round(at), start)).toISOString());
  const ongoing = ends.at(-1)?.[1] === null;
  return { depth, eventId: message.eventId, message, missing: null, phases, failures: [...new Set(failures)], ongoing };
}

/** Which of the causing event's messages led to this one. A cause that was given by hand names no queue. */
function likeliestCause(effect: Link, candidates: Link[]): Link | undefined {
  const at = Date.parse(effect.message.createdAt);
  const tests = [
    ({ message }: Link) => message.queue === effect.causedIn,
    ({ message }: Link) => BigInt(message.id) < BigInt(effect.message.id),
    ({ startedAt, endedAt }: Link) => startedAt !== null && startedAt <= at && at <= (endedAt ?? at),
  ];
  return tests.reduce((left, test) => (left.some(test) ? left.filter(test) : left), candidates).at(-1);
}

/**
 * Puts each message under its cause. `links` are in the order of their ids. `omitted` names the events that exist but
 * have no link here; any other cause without one has been removed.
 */
export function chainRows(links: Link[], rootId: string, omitted: Set<string>, now: number): ChainRow[] {
  // A node is a message, or the id of a missing event.
  type Node = Link | string;
  const messagesOf = (eventId: string): Link[] => links.filter(({ message }) => message.eventId === eventId);
  const causeOf = (node: Node): Node | undefined => {
    if (typeof node === 'string') return node === rootId ? undefined : (messagesOf(rootId)[0] ?? rootId);
    if (node.causedBy === null) return undefined;
    // Every message of an event stays with its first one.
    const [first = node] = messagesOf(node.message.eventId);
    return likeliestCause(first, messagesOf(node.causedBy)) ?? node.causedBy;
  };
  const causes = new Map<Node, Node | undefined>();
  for (const link of links)
    for (let node: Node | undefined = link; node && !causes.has(node); node = causes.get(node))
      causes.set(node, causeOf(node));

  const rows = new Map<Node, ChainRow>();
  const add = (node: Node, depth: number): void => {
    if (rows.has(node)) return;
    if (typeof node !== 'string') rows.set(node, messageRow(node, depth, now));
    else {
      const missing = omitted.has(node) ? 'omitted' : 'removed';
      rows.set(node, { depth, eventId: node, message: null, missing, phases: [], failures: [], ongoing: false });
    }
    for (const [effect, cause] of causes) if (cause === node) add(effect, depth + 1);
  };
  for (const [node, cause] of causes) if (!cause) add(node, 0);
  // Only messages whose causes form a cycle are left. The oldest of them begins it.
  for (const link of links) add(link, 0);
  return [...rows.values()];
}
