import { z } from 'zod';
import { MAX_QUERY_LENGTH } from './query/terms';
import { causes, progresses, states, waits } from './states';
import { textShape } from './text';

export const queryShape = textShape(MAX_QUERY_LENGTH)
  .default('')
  .describe('A query, such as state:stuck topic:order-* after:2h');

export const messageIdShape = z.string().regex(/^\d{1,18}$/, 'A message id is a number, such as 42.');

export const cursorShape = z
  .string()
  .regex(/^\d{0,18}$/, 'Pass the nextCursor of the page before, unchanged.')
  .optional()
  .describe('The nextCursor of the page before');

export const MAX_PAGE_SIZE = 1_000;
/** About how many messages one answer to a search looks at. */
export const DEFAULT_SCAN = 20_000;
export const MAX_SCAN = 200_000;
export const pageSizeShape = z.coerce.number<number>().int().min(1).max(MAX_PAGE_SIZE).default(50);

export const orders = ['newest', 'oldest'] as const;
export type Order = (typeof orders)[number];

export const exportFormats = ['jsonl', 'csv'] as const;
export type ExportFormat = (typeof exportFormats)[number];

export const messageShape = z.object({
  id: z.string(),
  eventId: z.string(),
  topic: z.string(),
  queue: z.string(),
  key: z.string().nullable(),
  state: z.enum(states),
  cause: z.enum(causes).nullable().describe('Why it is stuck'),
  waiting: z.enum(waits).nullable().describe('What it waits for, while it is pending'),
  progress: z.enum(progresses).nullable().describe('How far its job has got, once it is sent'),
  paused: z.boolean().describe('It is pending on a paused or back-pressured queue, or its tenant is paused'),
  cancelled: z.boolean().describe('It is discarded because the application cancelled or replaced its event'),
  outcome: z.enum(['completed', 'gone']).nullable().describe('What was seen of its job. Null until it is settled'),
  tenant: z.string().nullable(),
  createdAt: z.string(),
  since: z.string().describe('When it became due, was held, was sent or was discarded'),
  dueAt: z.string().nullable().describe('When it is or was due, until it is sent'),
  attempts: z.number(),
  error: z.string().nullable().describe('The last error. A list gives only its start'),
  size: z.number().describe("The payload's size in bytes"),
  preview: z.string().describe("The start of the payload's text"),
  replayOf: z.string().nullable().describe('The message that this one replays'),
});
export type Message = z.infer<typeof messageShape>;

export const messagePageShape = z.object({
  items: z.array(messageShape),
  nextCursor: z.string().nullable().describe('Null at the end. A short or empty page may still have one'),
  searched: z
    .object({ messages: z.number(), until: z.string().nullable() })
    .nullable()
    .describe('Set when the search stopped at its bound: how many messages it looked at, and to which commit time'),
  hints: z.array(z.string()).optional().describe('Likely slips in the query'),
  alternatives: z
    .array(z.string())
    .optional()
    .describe('Given where bare words match nothing: queries that may find them'),
});
export type MessagePage = z.infer<typeof messagePageShape>;

export const countShape = z.object({
  count: z.number(),
  exact: z.boolean().describe('False for an estimate, which is within a tenth unless `atLeast` is set'),
  atLeast: z.literal(true).optional().describe('Set where only a lower bound is known'),
});
export type Count = z.infer<typeof countShape>;

const facetShape = z.array(countShape.extend({ value: z.string() }));
export type Facet = z.infer<typeof facetShape>;

/** Each facet is counted without the query's own terms on that field, so that its other values stay on offer. */
export const facetsShape = z.object({
  total: countShape,
  state: facetShape,
  cause: facetShape,
  progress: facetShape,
  queue: facetShape,
  topic: facetShape,
  tenant: facetShape,
});
export type Facets = z.infer<typeof facetsShape>;

const groupShape = countShape.extend({
  cause: z.enum(causes),
  queue: z.string(),
  error: z.string().nullable().describe('The error without the parts that vary'),
  firstSeen: z.string(),
  lastSeen: z.string(),
  sample: messageShape,
  query: z.string().describe('Lists this group, or acts on it'),
});
export type Group = z.infer<typeof groupShape>;

export const groupsShape = z.object({
  groups: z.array(groupShape),
  complete: z.boolean().describe('False when there may be more groups than these'),
});
export type Groups = z.infer<typeof groupsShape>;

export const suggestionsShape = z.object({
  start: z.number().describe('With `end`, the part of the query that a suggestion replaces'),
  end: z.number(),
  items: z.array(
    z.object({ kind: z.enum(['field', 'value']), label: z.string(), insert: z.string(), hint: z.string().nullable() }),
  ),
});
export type Suggestions = z.infer<typeof suggestionsShape>;

/** In the order of a CSV file's columns. The payload comes last. */
export const exportedFields = [
  'id',
  'eventId',
  'topic',
  'queue',
  'key',
  'tenant',
  'state',
  'cause',
  'createdAt',
  'since',
  'attempts',
  'outcome',
  'replayOf',
  'error',
] as const satisfies (keyof Message)[];

export interface ExportedMessage extends Message {
  /** JSON text. */
  headers: string | null;
  payload: string;
}

/** The payload is spliced in as text, so its digits stay. In JSON, a line break can only be white space. */
export function jsonLine(message: ExportedMessage): string {
  const fields = JSON.stringify(message, [...exportedFields]).slice(0, -1);
  return `${fields},"headers":${message.headers},"payload":${message.payload.replace(/[\r\n]/g, ' ')}}\n`;
}
