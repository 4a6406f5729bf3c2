import { z } from 'zod';
import type { Actor } from '@/lib/domain/actors';
import { type Question, questionWithFlag } from '@/lib/domain/attach/choices';
import type { Mapping } from '@/lib/domain/attach/mapping';
import { startQuestion } from '@/lib/domain/attach/propose';
import { describeMarkerChange } from '@/lib/domain/attach/switching';
import { tableLabel } from '@/lib/domain/attach/table';
import { type Preview, previewShape } from '@/lib/domain/attach/views';
import { OutdeckError } from '@/lib/domain/errors';
import { reasonShape } from '@/lib/domain/text';
import { saveAttachment } from '@/lib/store/attach/attachments';
import { backfillAtOnce, startCapturing } from '@/lib/store/attach/capture';
import { recordAudit } from '@/lib/store/audit';
import type { Database } from '@/lib/store/database';
import { outboxOperation } from '../operation';
import { mappingInput, previewOf } from './preview';
import { changedMeanwhile, type InspectedTable, inspectTable, isNotAllowed, obstaclesTo } from './table';

const STOP_FIRST = 'Stop the old relay first, or both would send the same rows.';

function unanswered(questions: Question[]): OutdeckError {
  return new OutdeckError('BAD_INPUT', questions.map(questionWithFlag).join('\n'), { questions });
}

function refuseConflict({ table, existing }: InspectedTable, mapping: Mapping, mode: 'observing' | 'relaying'): void {
  if (!existing || existing.mode === 'observing') return;
  const sameKind = (existing.mapping.marker === null) === (mapping.marker === null);
  // Messages on their way name their rows by the old id, so it may only follow a rename.
  const sameId = existing.mapping.id === mapping.id || !table.columns.some(({ name }) => name === existing.mapping.id);
  if (existing.mode === 'relaying' && mode === 'relaying' && sameKind && sameId) return;
  const state = existing.mode === 'detaching' ? 'is partly detached' : 'is already relayed by Outdeck';
  throw new OutdeckError('CONFLICT', `${tableLabel(table)} ${state}. Detach it first.`);
}

async function record(
  db: Database,
  actor: Actor,
  inspected: InspectedTable,
  mapping: Mapping,
  mode: 'observing' | 'relaying',
  reason: string | undefined,
): Promise<Pick<Preview, 'mode' | 'version'>> {
  const { table, choices, existing } = inspected;
  const captures = mode === 'relaying' && !mapping.marker;
  // Attaching again only changes the mapping: the rows from before have been sent.
  const copiesOldRows = captures && choices.from === 'beginning' && existing?.mode !== 'relaying';
  return db.transaction(async (tx) => {
    const next = { ...table, mode, choices, mapping, backfill: copiesOldRows, attachedBy: actor.name };
    const saved = await saveAttachment(tx, next, existing);
    if (!saved) throw changedMeanwhile(table);
    if (captures) await startCapturing(tx, saved, table.partitioned);
    // With ids, the copy can tell old rows from captured ones later, when it no longer blocks the table's writers.
    if (copiesOldRows && mapping.id === null) await backfillAtOnce(tx, saved);
    const action = mode === 'observing' ? 'attachment.observe' : 'attachment.attach';
    await recordAudit(tx, actor, {
      action,
      target: tableLabel(table),
      reason,
      detail: { mapping, from: choices.from },
    });
    return { mode, version: saved.version };
  });
}

export const observeTable = outboxOperation('admin', { needsSchema: false })
  .route({
    method: 'POST',
    path: '/outboxes/{outbox}/attachments/observe',
    summary: 'Watch a table while its own relay runs, writing nothing to it',
    tags: ['attachments'],
  })
  .input(z.object({ ...mappingInput, reason: reasonShape.optional() }))
  .output(previewShape.describe('`mode` stays null where the role can record nothing'))
  .handler(async ({ input, context: { outbox, actor } }) => {
    const inspected = await inspectTable(outbox.db, input);
    if (!inspected.mapping) throw unanswered(inspected.questions);
    refuseConflict(inspected, inspected.mapping, 'observing');
    const preview = await previewOf(outbox.db, inspected);
    if (!inspected.hasSchema) return preview;
    try {
      return {
        ...preview,
        ...(await record(outbox.db, actor, inspected, inspected.mapping, 'observing', input.reason)),
      };
    } catch (error) {
      if (isNotAllowed(error)) return preview;
      throw error;
    }
  });

export const cutOver = outboxOperation('admin')
  .route({
    method: 'POST',
    path: '/outboxes/{outbox}/attachments',
    summary: "Relay a table's unsent rows from now on, or change how they are mapped",
    tags: ['attachments'],
  })
  .input(
    z
      .object({
        ...mappingInput,
        reason: reasonShape.optional(),
        oldRelayStopped: z.boolean().default(false).describe('Needed for a table with a sent marker'),
        oldRelayRunning: z
          .boolean()
          .default(false)
          .describe('For a table with none, whose relay stops only afterwards'),
        changeMarker: z.boolean().default(false).describe("Accept the preview's `markerChange`"),
      })
      .refine((input) => input.oldRelayStopped || input.oldRelayRunning, {
        path: ['oldRelayStopped'],
        error: `${STOP_FIRST} If the table has no sent marker, leave it running and set oldRelayRunning.`,
      }),
  )
  .output(previewShape)
  .handler(async ({ input, context: { outbox, actor } }) => {
    const inspected = await inspectTable(outbox.db, input);
    if (!inspected.mapping) throw unanswered(inspected.questions);
    const start = startQuestion(inspected.mapping, inspected.choices, inspected.existing);
    if (start) throw unanswered([start]);
    refuseConflict(inspected, inspected.mapping, 'relaying');
    if (inspected.mapping.marker && !input.oldRelayStopped) throw new OutdeckError('BAD_INPUT', STOP_FIRST);
    const obstacles = obstaclesTo(inspected.table, inspected.mapping);
    if (obstacles.length > 0) throw new OutdeckError('CONFLICT', obstacles.join('\n'));
    const preview = await previewOf(outbox.db, inspected);
    const { markerChange } = preview;
    if (markerChange && !input.changeMarker) {
      const advice = 'Nothing was changed. To go ahead, confirm with --change-marker, or changeMarker in the API.';
      throw new OutdeckError('CONFLICT', `${describeMarkerChange(markerChange)} ${advice}`, { markerChange });
    }
    return { ...preview, ...(await record(outbox.db, actor, inspected, inspected.mapping, 'relaying', input.reason)) };
  });
