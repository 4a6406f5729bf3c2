import { z } from 'zod';
import { jobOptionsShape } from '../jobs';
import { textShape } from '../text';
import { choicesShape, questionShape } from './choices';
import { mappingShape } from './mapping';

export const tableInput = { table: textShape(200).trim().min(1).describe('The table, as name or schema.name') };

const attachmentModes = ['observing', 'relaying', 'detaching'] as const;
export type AttachmentMode = (typeof attachmentModes)[number];

/** Counts of the table's own rows. A figure that its columns cannot give is null. */
const figuresShape = z.object({
  pending: z.number().nullable(),
  overdue: z.number().nullable(),
  sent: z.number().nullable().describe('Marked in the table: sent by the old relay, or handed over'),
  lagSeconds: z.number().nullable(),
  estimated: z.array(z.enum(['pending', 'overdue', 'sent'])),
});
export type Figures = z.infer<typeof figuresShape>;

const versionShape = z.string().describe('Changes whenever the attachment does');

export const attachmentShape = z.object({
  table: z.string(),
  version: versionShape,
  mode: z.enum(attachmentModes),
  choices: choicesShape,
  mapping: mappingShape,
  attachedAt: z.string(),
  attachedBy: z.string(),
  handedOver: z.number(),
  figures: figuresShape.nullable(),
  problems: z.array(z.string()),
});
export type AttachmentView = z.infer<typeof attachmentShape>;

const previewJobShape = z.object({
  rowId: z.string().nullable(),
  queues: z.array(z.string()),
  name: z.string(),
  key: z.string().nullable(),
  tenant: z.string().nullable(),
  data: z.string().describe('JSON text, cut short'),
  options: jobOptionsShape.nullable(),
  problem: z.string().nullable().describe('Why the row would become stuck'),
});
export type PreviewJob = z.infer<typeof previewJobShape>;

const markerChangeShape = z.object({
  resent: z.number().nullable().describe('Sent rows that would count as unsent. Null if counting took too long'),
  abandoned: z.number().nullable().describe('Unsent rows that would never be sent. Null if the old marker is gone'),
  exact: z.boolean().describe('False where counting stopped at its limit'),
});
export type MarkerChange = z.infer<typeof markerChangeShape>;

export const previewShape = z.object({
  table: z.string(),
  version: versionShape.nullable(),
  mode: z.enum(attachmentModes).nullable().describe('Null unless the table is attached'),
  columns: z.array(z.object({ name: z.string(), type: z.string(), kind: z.string() })),
  mapping: mappingShape.nullable().describe('Null until the questions about columns are answered'),
  questions: z.array(questionShape),
  figures: figuresShape.nullable(),
  markerChange: markerChangeShape.nullable().describe('Null unless the mapping changes which rows count as sent'),
  jobs: z.array(previewJobShape),
  jobsAreUnsent: z.boolean().describe('False where the jobs only illustrate, using rows that will not be sent'),
  notes: z.array(z.string()),
  suggestedIndex: z.string().nullable(),
  obstacles: z.array(z.string()).describe('What must be fixed before a cut-over'),
});
export type Preview = z.infer<typeof previewShape>;

export const detachedShape = z.object({
  table: z.string(),
  captured: z.boolean().describe('The table has no sent marker, so the old relay must start before Outdeck stops'),
  handedBack: z.number().describe('Rows that are unsent again in the table'),
  delivered: z.number().describe('Messages that could not go back and were sent'),
  kept: z.number().describe('Messages that stay in Outdeck until it can deliver them'),
  mayRepeat: z.boolean().describe('Redis could not be asked whether a crashed worker had added some of their jobs'),
});
export type Detached = z.infer<typeof detachedShape>;

/** A figure for people. `pending` and `overdue` are counted up to a bound, and `sent` is estimated. */
export function figureText(figures: Figures, name: Figures['estimated'][number]): string {
  const count = figures[name];
  if (count === null) return 'unknown';
  const digits = count.toLocaleString('en-US');
  if (!figures.estimated.includes(name)) return digits;
  return name === 'sent' ? `~${digits}` : `${digits}+`;
}

export function describeDetached(
  { handedBack, delivered, kept, mayRepeat }: Detached,
  tense: 'planned' | 'done',
): string {
  const count = (number: number): string => number.toLocaleString('en-US');
  const planned = tense === 'planned';
  const sentences = [
    handedBack > 0 && `Rows ${planned ? 'to hand' : 'handed'} back as unsent: ${count(handedBack)}.`,
    delivered > 0 && `Messages delivered: ${count(delivered)}.`,
    kept > 0 && planned && `Messages that cannot go back, for Outdeck to deliver: ${count(kept)}.`,
    kept > 0 &&
      !planned &&
      `Messages still to be delivered: ${count(kept)}. Keep a worker running until they are sent, and retry or purge any that are stuck.`,
    mayRepeat && 'Redis could not be asked, so if a worker crashed while sending, its last batch may be sent again.',
  ].filter(Boolean);
  return sentences.join(' ') || 'Outdeck holds no undelivered row of the table.';
}
