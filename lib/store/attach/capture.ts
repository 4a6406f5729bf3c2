import pg from 'pg';
import sql from 'sql-template-tag';
import { tableLabel } from '@/lib/domain/attach/table';
import { OutdeckError } from '@/lib/domain/errors';
import { isLockTimeout, isStatementTimeout, type Queryable, type Transaction } from '../database';
import type { Attachment } from './attachments';
import { fieldColumns, fieldsOf, qualifiedName, sendingOrder, theirs, theirTable } from './source';

const TRIGGER = 'outdeck_capture';

/** The application's writers queue behind a change of triggers, so it must not wait for long itself. */
async function changeTrigger(tx: Transaction, table: Attachment, statements: string): Promise<void> {
  await tx.script(`SET LOCAL lock_timeout = '3s'; ${statements}`).catch((error: unknown) => {
    if (!isLockTimeout(error)) throw error;
    throw new OutdeckError(
      'CONFLICT',
      `A transaction has been using ${tableLabel(table)} for over 3 s, so its trigger cannot be changed. Try again once it has ended.`,
    );
  });
}

interface Trigger {
  name: string;
  on: string;
  /** It is a partition's copy of its parent's trigger. */
  isCopy: boolean;
  works: boolean;
}

/** Finds the triggers by their function and first argument, so also on a table that has been renamed. */
function findTriggers(db: Queryable, { id, schema, name }: Attachment): Promise<Trigger[]> {
  return db.query(sql`
    SELECT tgname AS name, tgrelid::regclass::text AS "on", tgparentid <> 0 AS "isCopy",
      tgenabled IN ('O', 'A') AND (tgparentid <> 0 OR (n.nspname, c.relname) = (${schema}, ${name})) AS works
    FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE tgfoid = 'outdeck.capture'::regproc AND split_part(encode(tgargs, 'escape'), '\\000', 1) = ${String(id)}`);
}

/** False too if another table has taken this one's name, or if the trigger is off in one partition. */
export async function isCapturing(db: Queryable, attachment: Attachment): Promise<boolean> {
  const triggers = await findTriggers(db, attachment);
  return triggers.some(({ name }) => name === TRIGGER) && triggers.every(({ works }) => works);
}

export async function stopCapturing(tx: Transaction, attachment: Attachment): Promise<void> {
  for (const { name, on, isCopy } of await findTriggers(tx, attachment)) {
    if (!isCopy) await changeTrigger(tx, attachment, `DROP TRIGGER ${pg.escapeIdentifier(name)} ON ${on}`);
  }
}

/**
 * Waits for open writers, so each row is either in the table when this commits or seen by the trigger.
 * On a partitioned table, `outdeck.capture` needs the other events to tell a new row from one that has moved.
 */
export async function startCapturing(tx: Transaction, attachment: Attachment, isPartitioned: boolean): Promise<void> {
  const columns = Object.values(fieldColumns(attachment.mapping)).map((column) => pg.escapeLiteral(column ?? ''));
  const triggers = isPartitioned
    ? [`${TRIGGER} AFTER INSERT OR DELETE`, `${TRIGGER}_before BEFORE INSERT`]
    : [`${TRIGGER} AFTER INSERT`];
  await stopCapturing(tx, attachment);
  for (const trigger of triggers) {
    await changeTrigger(
      tx,
      attachment,
      `CREATE TRIGGER ${trigger} ON ${qualifiedName(attachment)}
       FOR EACH ROW EXECUTE FUNCTION outdeck.capture(${attachment.id}, ${columns.join(', ')})`,
    );
  }
}

/** Copies the rows that the trigger has not seen, ahead of those that it has. Nothing is handed over before this. */
export async function backfill(tx: Transaction, attachment: Attachment): Promise<void> {
  const { id, mapping } = attachment;
  await tx.script('SET LOCAL enable_nestloop = off');
  await tx.query(sql`
    INSERT INTO outdeck.captured (attachment_id, position, row_id, topic, payload, key, tenant, headers, job_name)
    SELECT ${id}, row_number() OVER (ORDER BY ${sendingOrder(mapping)}) - (1::bigint << 62), ${fieldsOf(mapping)}
    FROM ${theirTable(attachment)}
    WHERE NOT EXISTS (
      SELECT FROM outdeck.captured seen WHERE seen.attachment_id = ${id} AND seen.row_id = ${theirs(mapping.id)}::text)`);
  await tx.script('SET LOCAL enable_nestloop = DEFAULT');
  await tx.query(sql`UPDATE outdeck.attachments SET backfill = false WHERE id = ${id}`);
}

/** For a table without ids, whose old rows can be told from captured ones only while its writers are held up. */
export async function backfillAtOnce(tx: Transaction, attachment: Attachment): Promise<void> {
  await tx.script(`SET LOCAL statement_timeout = '3s'`);
  await backfill(tx, attachment).catch((error: unknown) => {
    if (!isStatementTimeout(error)) throw error;
    throw new OutdeckError(
      'TOO_LARGE',
      `No column identifies a row of ${tableLabel(attachment)}, so its writers wait while its rows are copied, and that takes over 3 s. Nothing was changed. Add such a column, or pass --from now.`,
    );
  });
}

/** When the next captured row was written. Undefined if none waits. */
export async function nextCapturedAt(db: Queryable, { id }: Attachment): Promise<Date | undefined> {
  const [next] = await db.query<{ at: Date }>(sql`
    SELECT captured_at AS at FROM outdeck.captured WHERE attachment_id = ${id} ORDER BY position LIMIT 1`);
  return next?.at;
}

export async function countCaptured(db: Queryable, { id }: Attachment, limit: number | null = null): Promise<number> {
  const [row] = await db.query<{ rows: number }>(
    sql`SELECT count(*)::int AS rows FROM (SELECT FROM outdeck.captured WHERE attachment_id = ${id} LIMIT ${limit}) few`,
  );
  return row?.rows ?? 0;
}
