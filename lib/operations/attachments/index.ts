import { z } from 'zod';
import { tableLabel } from '@/lib/domain/attach/table';
import { type AttachmentView, attachmentShape } from '@/lib/domain/attach/views';
import { masksFor } from '@/lib/domain/payloads/mask';
import { listAttachments } from '@/lib/store/attach/attachments';
import { listTables } from '@/lib/store/attach/catalog';
import { readOverdueSeconds } from '@/lib/store/clock';
import type { Database } from '@/lib/store/database';
import { readOutboxSettings } from '@/lib/store/settings';
import { outboxInput, outboxOperation } from '../operation';
import { cutOver, observeTable } from './attach';
import { checkAttachment } from './check';
import { detach } from './detach';
import { previewAttachment } from './preview';

const TABLES_OFFERED = 500;

export async function viewAttachments(db: Database, options: { quotesErrors: boolean }): Promise<AttachmentView[]> {
  const attachments = await listAttachments(db);
  if (attachments.length === 0) return [];
  // Scheduled drains excuse no delay of a table's own relay.
  const [{ overdueSeconds: observed }, relayed] = [await readOutboxSettings(db), await readOverdueSeconds(db)];
  return Promise.all(
    attachments.map(async (attachment) => {
      const { version, mode, choices, mapping, attachedAt, attachedBy, handedOver } = attachment;
      const stored = { version, mode, choices, mapping, attachedAt: attachedAt.toISOString(), attachedBy, handedOver };
      const overdueSeconds = mode === 'observing' ? observed : relayed;
      return {
        table: tableLabel(attachment),
        ...stored,
        ...(await checkAttachment(db, attachment, overdueSeconds, options)),
      };
    }),
  );
}

const listAttached = outboxOperation('viewer')
  .route({
    method: 'GET',
    path: '/outboxes/{outbox}/attachments',
    summary: 'List the attached tables, with their pending, sent and overdue rows and their lag',
    tags: ['attachments'],
  })
  .input(z.object(outboxInput))
  .output(z.object({ items: z.array(attachmentShape) }))
  .handler(async ({ context: { outbox, actor } }) => ({
    items: await viewAttachments(outbox.db, { quotesErrors: masksFor(outbox, actor).length === 0 }),
  }));

const listCandidates = outboxOperation('admin', { needsSchema: false })
  .route({
    method: 'GET',
    path: '/outboxes/{outbox}/attachments/tables',
    summary: "List the database's tables, those named like an outbox first",
    tags: ['attachments'],
  })
  .input(z.object(outboxInput))
  .output(z.object({ items: z.array(z.string()) }))
  .handler(async ({ context: { outbox } }) => ({
    items: (await listTables(outbox.db)).slice(0, TABLES_OFFERED).map(tableLabel),
  }));

export const attachments = {
  list: listAttached,
  tables: listCandidates,
  preview: previewAttachment,
  observe: observeTable,
  cutOver,
  detach,
};
