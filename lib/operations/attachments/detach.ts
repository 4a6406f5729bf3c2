import { z } from 'zod';
import type { Actor } from '@/lib/domain/actors';
import { misfits } from '@/lib/domain/attach/mapping';
import { tableLabel } from '@/lib/domain/attach/table';
import { type Detached, detachedShape, tableInput } from '@/lib/domain/attach/views';
import { isOutdeckError } from '@/lib/domain/errors';
import { reasonShape } from '@/lib/domain/text';
import { type Attachment, deleteAttachment, listAttachments, markDetaching } from '@/lib/store/attach/attachments';
import { countCaptured, stopCapturing } from '@/lib/store/attach/capture';
import { describeTable } from '@/lib/store/attach/catalog';
import { findReturnable, handBack, undeliveredPages } from '@/lib/store/attach/hand-back';
import { recordAudit } from '@/lib/store/audit';
import type { Database } from '@/lib/store/database';
import { drain } from '../drain';
import { outboxInput, outboxOperation } from '../operation';
import type { Outbox } from '../outbox';
import { withLanes } from '../relay/lanes';
import { handOverTable } from './hand-over';
import { mappingInput } from './preview';
import { changedMeanwhile, obstaclesTo, theTableNamed } from './table';

/** Whether the table can still be read and marked as it was mapped. */
async function isIntact(db: Database, attachment: Attachment): Promise<boolean> {
  const table = await describeTable(db, attachment);
  if (!table?.can.read) return false;
  return misfits(attachment.mapping, table).length === 0 && obstaclesTo(table, attachment.mapping).length === 0;
}

async function countUndelivered(db: Database, attachment: Attachment): Promise<number> {
  let messages = 0;
  for await (const page of undeliveredPages(db, attachment)) messages += page.messages;
  return messages;
}

function nothingLeft(attachment: Attachment): Detached {
  const captured = attachment.mode !== 'observing' && attachment.mapping.marker === null;
  return { table: tableLabel(attachment), captured, handedBack: 0, delivered: 0, kept: 0, mayRepeat: false };
}

async function plan(db: Database, attachment: Attachment): Promise<Detached> {
  const { marker, id } = attachment.mapping;
  const returnable = marker !== null && id !== null && (await isIntact(db, attachment));
  const result = { ...nothingLeft(attachment), kept: await countCaptured(db, attachment) };
  // An event's messages can lie on two pages.
  let previous = new Set<string>();
  for await (const page of undeliveredPages(db, attachment)) {
    result.kept += page.messages;
    if (!returnable) continue;
    const events = page.events.filter((event) => !previous.has(event));
    const found = await findReturnable(db, attachment, { ...page, events });
    result.handedBack += found.events.length;
    result.kept -= found.messages.length;
    previous = new Set(page.events);
  }
  return result;
}

/** Tries to deliver what cannot go back. If Redis is down, it stays for the worker. */
async function deliverRest(outbox: Outbox, attachment: Attachment): Promise<Pick<Detached, 'delivered' | 'kept'>> {
  const before = await countUndelivered(outbox.db, attachment);
  if (before === 0) return { delivered: 0, kept: 0 };
  await drain(outbox).catch((error: unknown) => {
    if (!isOutdeckError(error, 'REDIS_UNAVAILABLE', 'REDIS_MOVED', 'BAD_SETTING')) throw error;
  });
  const kept = await countUndelivered(outbox.db, attachment);
  return { delivered: before - kept, kept };
}

/** Each stage commits by itself and can be repeated, so an interrupted detach is finished by running it again. */
async function release(outbox: Outbox, actor: Actor, attached: Attachment, reason?: string): Promise<Detached> {
  const { db } = outbox;
  const intact = await isIntact(db, attached);
  const attachment = await db.transaction(async (tx) => {
    const marked = await markDetaching(tx, attached, { canBackfill: intact });
    if (!marked) throw changedMeanwhile(attached);
    await stopCapturing(tx, marked);
    return marked;
  });

  const result = nothingLeft(attachment);
  const { marker, id } = attachment.mapping;
  if (!marker) await handOverTable(db, attachment);
  else if (id !== null && intact) {
    for await (const page of undeliveredPages(db, attachment)) {
      await withLanes(outbox, page.queues, async ({ tx, redisAsked }) => {
        const { events } = await handBack(tx, attachment, marker, page);
        result.handedBack += events.length;
        result.mayRepeat ||= !redisAsked && events.length > 0;
      });
    }
  }
  Object.assign(result, await deliverRest(outbox, attachment));
  await db.transaction(async (tx) => {
    if (!(await deleteAttachment(tx, attachment))) throw changedMeanwhile(attached);
    await recordAudit(tx, actor, { action: 'attachment.detach', target: result.table, reason, detail: result });
  });
  return result;
}

export const detach = outboxOperation('admin')
  .route({
    method: 'POST',
    path: '/outboxes/{outbox}/attachments/detach',
    summary: 'Stop relaying or observing a table, and hand back or deliver its undelivered rows',
    tags: ['attachments'],
  })
  .input(
    z.object({
      ...outboxInput,
      ...tableInput,
      version: mappingInput.version,
      reason: reasonShape.optional(),
      dryRun: z.boolean().default(false),
    }),
  )
  .output(detachedShape)
  .handler(async ({ input, context: { outbox, actor } }) => {
    const attachment = theTableNamed(input.table, await listAttachments(outbox.db), 'No attached table is named');
    if (input.version !== undefined && input.version !== attachment.version) throw changedMeanwhile(attachment);
    return input.dryRun ? plan(outbox.db, attachment) : release(outbox, actor, attachment, input.reason);
  });
