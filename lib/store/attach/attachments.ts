import sql, { raw } from 'sql-template-tag';
import type { Choices } from '@/lib/domain/attach/choices';
import type { AttachmentMode } from '@/lib/domain/attach/views';
import { storableText } from '@/lib/domain/failures';
import type { Queryable, Transaction } from '../database';
import { inTheirZone, type Source } from './source';

export interface Attachment extends Source {
  id: number;
  mode: AttachmentMode;
  choices: Choices;
  revision: number;
  /** The id and the revision, so it also differs after detaching and attaching again. */
  version: string;
  backfill: boolean;
  attachedAt: Date;
  attachedBy: string;
  handedOver: number;
  error: string | null;
}

const fields = raw(`id, table_schema AS schema, table_name AS name, mode, choices, mapping, revision, backfill, error,
  id || '.' || revision AS version, attached_at AS "attachedAt", attached_by AS "attachedBy",
  handed_over::float8 AS "handedOver"`);

export function listAttachments(db: Queryable): Promise<Attachment[]> {
  return db.query(sql`SELECT ${fields} FROM outdeck.attachments ORDER BY id`);
}

/** Creates the record, or changes the one that `replaces` names. Undefined if someone else got there first. */
export async function saveAttachment(
  tx: Transaction,
  next: Pick<Attachment, 'schema' | 'name' | 'mode' | 'choices' | 'mapping' | 'backfill' | 'attachedBy'>,
  replaces: Attachment | undefined,
): Promise<Attachment | undefined> {
  const [saved] = await tx.query<Attachment>(sql`
    INSERT INTO outdeck.attachments AS old (table_schema, table_name, mode, choices, mapping, backfill, attached_by)
    VALUES (${next.schema}, ${next.name}, ${next.mode}, ${JSON.stringify(next.choices)},
            ${JSON.stringify(next.mapping)}, ${next.backfill}, ${next.attachedBy})
    ON CONFLICT (table_schema, table_name) DO UPDATE
    SET mode = excluded.mode, choices = excluded.choices, mapping = excluded.mapping, revision = old.revision + 1,
        backfill = old.backfill OR excluded.backfill, attached_by = excluded.attached_by, attached_at = now(), error = NULL
    WHERE old.revision = ${replaces?.revision ?? null}
    RETURNING ${fields}`);
  return saved;
}

/** Takes the right to move this table's rows until the transaction ends. Undefined if it is taken or has changed. */
export async function lockAttachment(
  tx: Transaction,
  { id, revision, mapping }: Attachment,
): Promise<Attachment | undefined> {
  // A frozen process loses the lock, and a row that the application has locked does not hold up other tables.
  // The wait is shorter than deadlock_timeout, so that it is never the application that must give way.
  // The rows of a batch lie close together, so the primary key beats a scan of the table.
  await tx.script(`SET LOCAL idle_in_transaction_session_timeout = '10s'; SET LOCAL lock_timeout = '500ms';
    SET LOCAL random_page_cost = 1; SET LOCAL jit = off; ${inTheirZone(mapping)}`);
  const [locked] = await tx.query<Attachment>(sql`
    SELECT ${fields} FROM outdeck.attachments WHERE id = ${id} AND revision = ${revision} FOR UPDATE SKIP LOCKED`);
  return locked;
}

/** Waits for a batch that is being handed over. No other follows it. */
export async function markDetaching(
  tx: Transaction,
  { id, revision }: Attachment,
  { canBackfill }: { canBackfill: boolean },
): Promise<Attachment | undefined> {
  const [marked] = await tx.query<Attachment>(sql`
    UPDATE outdeck.attachments SET mode = 'detaching', revision = revision + 1, backfill = backfill AND ${canBackfill}
    WHERE id = ${id} AND revision = ${revision} RETURNING ${fields}`);
  return marked;
}

export async function deleteAttachment(tx: Transaction, { id, revision }: Attachment): Promise<boolean> {
  const deleted = await tx.query(
    sql`DELETE FROM outdeck.attachments WHERE id = ${id} AND revision = ${revision} RETURNING id`,
  );
  return deleted.length > 0;
}

/** Skips a record that is locked: its holder is at work on the table and will record its own result. */
export async function recordAttachmentError(db: Queryable, { id }: Attachment, error: string | null): Promise<void> {
  await db.query(sql`
    UPDATE outdeck.attachments SET error = ${error && storableText(error)}
    WHERE id = (SELECT id FROM outdeck.attachments WHERE id = ${id} FOR UPDATE SKIP LOCKED)`);
}
