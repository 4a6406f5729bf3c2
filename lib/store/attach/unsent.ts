import pg from 'pg';
import sql, { empty, raw, type Sql } from 'sql-template-tag';
import type { Database, Queryable } from '../database';
import { type Watermark, WatermarkReader } from '../watermark';
import type { Attachment } from './attachments';
import { inTheirZone, isDue, isUnsent, locator, qualifiedName, sendingOrder, theirs, theirTable } from './source';

/** Skips the rows at or below `floor`. Its provisional id holds only while none of its long writers has ended. */
function above(column: Sql, floor: Watermark | undefined): Sql {
  if (!floor) return empty;
  const writers = pg.escapeLiteral(`{${floor.longWriters.join()}}`);
  return sql`AND ${column} > ${raw(`(
    SELECT CASE WHEN bool_or(pg_visible_in_snapshot(writer, pg_current_snapshot()))
      THEN ${floor.settled} ELSE ${floor.provisional} END::bigint
    FROM unnest(${writers}::xid8[]) writer)`)}`;
}

/**
 * The first unsent rows, in order, as one snapshot sees them. Whoever hands them over in this order keeps the order
 * of events: a snapshot that shows a row also shows every row that had committed before that one was written.
 * A captured row is named by its position, and any other by its id or else its ctid.
 */
export async function listUnsent(
  db: Database,
  attachment: Attachment,
  limit: number,
  floor?: Watermark,
): Promise<string[]> {
  const { mapping } = attachment;
  const unsent = mapping.marker
    ? sql`SELECT ${locator(mapping).column}::text FROM ${theirTable(attachment)}
          WHERE ${isUnsent(mapping)} AND ${isDue(mapping)} ${above(theirs(mapping.id), floor)}
          ORDER BY ${sendingOrder(mapping)}`
    : sql`SELECT c.position::text FROM outdeck.captured c
          WHERE attachment_id = ${raw(String(attachment.id))} ${above(sql`c.position`, floor)} ORDER BY c.position`;
  // One round trip, so it takes no parameters. With row security off, a policy that would hide rows is an error instead.
  const [found] = await db.session((tx) =>
    tx.script<{ rows: string[] }>(`
      SET LOCAL lock_timeout = '1s'; SET LOCAL row_security = off; SET LOCAL jit = off; ${inTheirZone(mapping)};
      SELECT array_to_json(ARRAY(${unsent.text} LIMIT ${limit})) AS rows`),
  );
  return found?.rows ?? [];
}

/**
 * Follows the sequence that numbers the listed rows. Null if they have none that rises in the order of writing.
 * Drawing an id locks the sequence until the transaction ends, so an id drawn ahead of its INSERT is covered too.
 * A sequence with larger steps hands out blocks of ids, as to Hibernate, which later transactions use in any order.
 */
export async function watermarkOf(db: Queryable, attachment: Attachment): Promise<WatermarkReader | null> {
  const { marker, id, order, due } = attachment.mapping;
  if (!marker) {
    return new WatermarkReader('outdeck.capture_positions', sql`pg_sequence_last_value('outdeck.capture_positions')`);
  }
  if (id === null || id !== order || due !== null) return null;
  const [sequence] = await db.query<{ name: string }>(sql`
    SELECT seqrelid::regclass::text AS name FROM pg_sequence
    WHERE seqrelid = pg_get_serial_sequence(${qualifiedName(attachment)}, ${id})::regclass
      AND seqcache = 1 AND seqincrement = 1 AND NOT seqcycle`);
  if (!sequence || attachment.mapping.kinds[id] !== 'integer') return null;
  return new WatermarkReader(sequence.name, sql`SELECT max(${theirs(id)}) FROM ${theirTable(attachment)}`);
}
