import { z } from 'zod';
import { chainShape } from './chain';
import { eventJobShape } from './jobs';
import { waitReasonShape } from './lines';
import { messageShape } from './messages';
import { type Masks, maskPayload } from './payloads/mask';
import { stepKinds } from './states';

const payloadShape = z.object({
  text: z.string().describe('The exact JSON text, or its start'),
  truncated: z.boolean().describe('The download has the rest'),
  masked: z.boolean().describe('Some values are hidden from you'),
});
export type ShownPayload = z.infer<typeof payloadShape>;

const momentShape = z.object({
  kind: z.enum(['committed', 'queued', 'completed', ...stepKinds]),
  at: z.string().nullable().describe('Null for a completion or a failed attempt whose time Redis no longer told'),
  actor: z.string().nullable(),
  note: z.string().nullable().describe('The error, or the reason that a person gave'),
  detail: z.record(z.string(), z.unknown()).nullable(),
});
export type TimelineEntry = z.infer<typeof momentShape>;

const jobShape = z.object({
  id: z.string(),
  state: z
    .string()
    .describe("BullMQ's state for the job; `absent` if Redis has no such job; `unknown` if Redis cannot be asked"),
  problem: z.string().nullable().describe('Why the state is unknown'),
  attemptsMade: z.number().nullable(),
  attemptsAllowed: z.number().nullable(),
  processedAt: z.string().nullable(),
  finishedAt: z.string().nullable(),
  delayedUntil: z.string().nullable().describe('When a job that backs off, or that its consumer postponed, is due'),
  error: z.string().nullable(),
});
export type JobState = z.infer<typeof jobShape>;

export const messageDetailShape = messageShape.extend({
  payload: payloadShape,
  headers: z.string().nullable().describe('JSON text'),
  delivery: z.string().describe('Changes whenever the message is to get a new job'),
  stack: z.string().nullable(),
  reason: z.string().nullable().describe('Why it was discarded'),
  blockedBy: z.string().nullable().describe('The message that this one waits behind'),
  waitsFor: waitReasonShape.nullable().describe("Its key, its tenant's turn, or the end of its tenant's pause"),
  eventJob: eventJobShape.describe('The job name and options that the event was emitted with'),
  job: jobShape.nullable().describe('Null until a job was added'),
  timeline: z.array(momentShape),
  earlierSteps: z.number().describe('How many steps are left out of a very long timeline'),
  chain: chainShape.nullable().describe('The events that led to it and that it led to. Null if there are none'),
  related: z.array(messageShape).describe("The event's other messages: its other queues and its replays"),
  keyEvents: z.array(messageShape).describe('The nearest messages with its key, itself included, oldest first'),
});
export type MessageDetail = z.infer<typeof messageDetailShape>;

export const MAX_SHOWN_LENGTH = 65_536;

/** The start of a payload, cut between characters, with the reader's masks on it. */
export function shownPayload(payload: string, masks: Masks): ShownPayload {
  const start = payload.slice(0, MAX_SHOWN_LENGTH).replace(/\p{Surrogate}$/u, '');
  const text = maskPayload(start, masks);
  return { text, truncated: start.length < payload.length, masked: text !== start };
}

/** Changes every string in a JSON record, however deep it lies. */
export function mapStrings(record: Record<string, unknown>, change: (text: string) => string): Record<string, unknown> {
  return JSON.parse(JSON.stringify(record), (_key, value: unknown) =>
    typeof value === 'string' ? change(value) : value,
  );
}
