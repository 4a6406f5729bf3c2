import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { choicesShape } from '@/lib/domain/attach/choices';
import type { Mapping } from '@/lib/domain/attach/mapping';
import { mappingNotes, startQuestion } from '@/lib/domain/attach/propose';
import { tableLabel } from '@/lib/domain/attach/table';
import { type MarkerChange, type Preview, previewShape, tableInput } from '@/lib/domain/attach/views';
import { hasIndexOn } from '@/lib/store/attach/catalog';
import { countMarkerChange, previewJobs } from '@/lib/store/attach/inspect';
import { indexStatement } from '@/lib/store/attach/source';
import type { Database } from '@/lib/store/database';
import { readOutboxSettings } from '@/lib/store/settings';
import { outboxInput, outboxOperation } from '../operation';
import { figuresOf } from './check';
import { type InspectedTable, inspectTable, obstaclesTo } from './table';

const DEFAULT_OVERDUE_SECONDS = 60;

export const mappingInput = {
  ...outboxInput,
  ...tableInput,
  choices: choicesShape.default({}),
  reset: z.boolean().default(false).describe('Forget the choices of an earlier attach'),
  version: z
    .string()
    .max(40)
    .nullish()
    .describe('Refuse unless the attachment has this version. Null: is not attached'),
};

type Outcome = Omit<Preview, 'table' | 'version' | 'mode' | 'columns' | 'mapping'>;

/** Null unless the mapping would make a relayed table's sent rows unsent, or the reverse. */
async function markerChangeOf(
  db: Database,
  { table, existing }: InspectedTable,
  mapping: Mapping,
): Promise<MarkerChange | null> {
  const old = existing?.mapping;
  if (existing?.mode !== 'relaying' || !old?.marker || !mapping.marker) return null;
  if (isDeepStrictEqual([old.marker, old.skip], [mapping.marker, mapping.skip])) return null;
  const isIntact = (name: string | null): boolean =>
    table.columns.some((column) => column.name === name && column.kind === old.kinds[name]);
  const readable = isIntact(old.marker.column) ? { ...old, skip: isIntact(old.skip) ? old.skip : null } : undefined;
  const change = await countMarkerChange(db, { ...table, mapping }, readable);
  return change.resent === 0 && !change.abandoned ? null : change;
}

async function outcomeOf(db: Database, inspected: InspectedTable, mapping: Mapping): Promise<Outcome> {
  const { table, choices, existing, hasSchema } = inspected;
  const source = { ...table, mapping };
  const overdueSeconds = hasSchema ? (await readOutboxSettings(db)).overdueSeconds : DEFAULT_OVERDUE_SECONDS;
  const sendsOldRows = mapping.marker !== null || (choices.from === 'beginning' && existing?.mode !== 'relaying');
  const [figures, unsent] = await Promise.all([
    figuresOf(db, source, table, overdueSeconds),
    hasSchema && sendsOldRows ? previewJobs(db, source, 'unsent') : [],
  ]);
  const unindexed = mapping.marker !== null && !hasIndexOn(table, mapping.marker.column);
  const start = startQuestion(mapping, choices, existing);
  return {
    questions: start ? [start] : [],
    figures,
    markerChange: await markerChangeOf(db, inspected, mapping),
    jobs: hasSchema && unsent.length === 0 ? await previewJobs(db, source, 'any') : unsent,
    jobsAreUnsent: unsent.length > 0,
    notes: [
      ...mappingNotes(mapping, table),
      ...(unindexed
        ? [
            'No index finds the unsent rows, so looking for them gets slower as sent rows pile up. Outdeck adds none, because your migrations would see it as drift. Add one in a migration of your own.',
          ]
        : []),
    ],
    suggestedIndex: unindexed ? indexStatement(source) : null,
    obstacles: [
      ...(hasSchema
        ? []
        : ['This role has no Outdeck schema to use. With a role that can write, run: outdeck migrate']),
      ...obstaclesTo(table, mapping),
    ],
  };
}

export async function previewOf(db: Database, inspected: InspectedTable): Promise<Preview> {
  const { table, mapping, questions, existing } = inspected;
  const open = {
    questions,
    figures: null,
    markerChange: null,
    jobs: [],
    jobsAreUnsent: false,
    notes: [],
    suggestedIndex: null,
    obstacles: [],
  };
  return {
    table: tableLabel(table),
    version: existing?.version ?? null,
    mode: existing?.mode ?? null,
    columns: table.columns.map(({ name, type, kind }) => ({ name, type, kind })),
    mapping,
    ...(mapping ? await outcomeOf(db, inspected, mapping) : open),
  };
}

export const previewAttachment = outboxOperation('admin', { needsSchema: false })
  .route({
    method: 'POST',
    path: '/outboxes/{outbox}/attachments/preview',
    summary: 'Propose a mapping for a table and show the jobs that would result, changing nothing',
    tags: ['attachments'],
  })
  .input(z.object(mappingInput))
  .output(previewShape)
  .handler(async ({ input, context: { outbox } }) => previewOf(outbox.db, await inspectTable(outbox.db, input)));
