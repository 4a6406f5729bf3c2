import { z } from 'zod';
import { messageIdShape, messageShape } from './messages';
import { MAX_QUERY_LENGTH } from './query/terms';
import { states } from './states';
import { textShape } from './text';

const actions = ['retry', 'replay', 'purge', 'restore', 'redirect', 'erase'] as const;
export type Action = (typeof actions)[number];
/** The actions that an operator may take on any selection. */
export type BulkAction = Exclude<Action, 'erase'>;

/** `canary` is a replay that has sent its first few messages and waits for a person to resume it. */
const runStatuses = ['preview', 'running', 'paused', 'canary', 'done', 'cancelled'] as const;
export type RunStatus = (typeof runStatuses)[number];

const MAX_LISTED_IDS = 10_000;
export const DEFAULT_MAX_FAILURES = 10;

/** Ids are strings in every output, and programs may send them back as numbers. */
const listedIdShape = z.preprocess(
  (id: string | number) => (Number.isSafeInteger(id) ? String(id) : id),
  messageIdShape,
);

export const runIdShape = z.string().regex(/^\d{1,18}$/, 'A run id is a number, such as 7.');

export const runReasonShape = textShape(1_000)
  .trim()
  .optional()
  .describe("Why, for the audit log and each message's history");

const positive = z.int().min(1).max(1_000_000);

/** What can still be chosen when a preview is started. */
export const startInput = {
  reason: runReasonShape,
  ratePerSecond: positive.optional().describe('At most this many messages a second'),
};

export const resumeInput = {
  ...startInput,
  ratePerSecond: positive.nullish().describe('A new limit of messages a second, or null for none'),
  status: z.enum(runStatuses).optional().describe('Refuse unless the run still has this status'),
};

export const replayStartInput = {
  mode: z
    .enum(['redeliver', 'reprocess'])
    .optional()
    .describe('redeliver (the default): an inbox skips work already done. reprocess: it runs again'),
  canary: positive.optional().describe('Send this many first, then wait to be resumed'),
  maxFailures: positive
    .optional()
    .describe(`Pause once this many replayed jobs have failed (default ${DEFAULT_MAX_FAILURES})`),
};

export const actionInput = {
  q: textShape(MAX_QUERY_LENGTH).optional().describe('A query, or * for every message. Give this or ids'),
  ids: z.array(listedIdShape).max(MAX_LISTED_IDS).optional().describe('Message ids. Give these or q'),
  seen: z
    .record(messageIdShape, z.enum(states))
    .optional()
    .describe('The state in which you saw each id. A message that has left it is skipped'),
  dryRun: z.boolean().optional().describe('Only freeze the selection and report on it. The run can be started later'),
  requestId: textShape(100).min(1).optional().describe('A repeat with the same value returns the first run'),
  ...startInput,
};

const runOptionsShape = z.object({
  queue: z.string().optional(),
  undo: z.string().optional().describe('The purge that this restore undoes'),
  ratePerSecond: startInput.ratePerSecond,
  ...replayStartInput,
});
export type RunOptions = z.infer<typeof runOptionsShape>;

const countShape = z.object({ code: z.string(), count: z.int(), message: z.string() });

export const runShape = z.object({
  id: z.string(),
  action: z.enum(actions),
  status: z.enum(runStatuses),
  summary: z.string().describe('What will happen or has happened, in a sentence'),
  query: z.string().nullable().describe('Null where messages were named by id'),
  reason: z.string().nullable(),
  options: runOptionsShape,
  actor: z.string(),
  createdAt: z.string(),
  startedAt: z.string().nullable(),
  finishedAt: z.string().nullable(),
  matched: z.int().describe('The size of the frozen selection: changed + remaining + all skipped'),
  changed: z.int(),
  remaining: z.int().describe('Still to do. In a preview, how many will change'),
  skipped: z.array(countShape).describe('What is left unchanged, and why'),
  effects: z
    .array(countShape)
    .describe('What else happened, such as blocked messages released. In a preview, what will'),
  unreached: z.array(countShape).describe('For an erasure: where data may remain, and what to do about it'),
  historyToDelete: z.int().describe('How many of a purge are sent messages, whose deletion cannot be undone'),
  needsReason: z.boolean(),
  undoneBy: z.string().nullable().describe('For one purge: the restore that undid it'),
  sample: z.array(messageShape.pick({ id: true, eventId: true, topic: true, queue: true, key: true, state: true })),
  oldestKeptAt: z.string().nullable().describe('For a replay: when the oldest sent message still kept was sent'),
  warnings: z.array(z.string()).describe('For a preview: likely slips in the request, and what would stop it'),
  note: z.string().nullable().describe('Why the run is not moving'),
  outcomes: z
    .object({ completed: z.int(), failed: z.int(), open: z.int() })
    .nullable()
    .describe('For one replay: what became of its latest jobs'),
});
export type Run = z.infer<typeof runShape>;

export function isLive(run: Pick<Run, 'status'>): boolean {
  return run.status === 'running' || run.status === 'paused' || run.status === 'canary';
}

/** Whether a run is a purge that has discarded something and has not been undone. Deleted history cannot come back. */
export function canUndo({ action, changed, effects, undoneBy }: Run): boolean {
  const deleted = effects.find(({ code }) => code === 'history-deleted')?.count ?? 0;
  return action === 'purge' && undoneBy === null && changed > deleted;
}

export const editResultShape = z.object({
  id: z.string(),
  edited: z.boolean(),
  delivery: z.string().describe('The delivery number that the message has now'),
  summary: z.string(),
  released: z.int().describe('How many blocked messages are sent with it, or in a dry run would be'),
  retry: runShape.nullable().describe('The retry that followed. Null for a message that was pending anyway'),
});

/** Whether a run left messages alone that it will take once Redis is back. */
export function wasCutShort({ skipped }: Run): boolean {
  return skipped.some(({ code }) => code === 'redis-unavailable');
}

export const PAUSED_ON_ERROR = 'It paused on an error';

/** Postgres's message may quote a row, and no payload is at hand to tell which part of it is masked. */
export function withoutError(note: string | null): string | null {
  return note?.startsWith(PAUSED_ON_ERROR) ? `${PAUSED_ON_ERROR}.` : note;
}
