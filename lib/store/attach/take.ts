import sql, { type Sql } from 'sql-template-tag';
import type { Transaction } from '../database';
import { idArray } from '../fragments';
import { insertMessages } from '../relay/moves';
import type { Attachment } from './attachments';
import { asEvents, rowFields } from './events';
import { isDue, isUnsent, locator, markAs, theirTable } from './source';

const UUID = '^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$';
const MARK_UNDONE = 'A trigger or rule on the table undoes the sent marker, so each row would be sent for ever.';

/** Drawing an id costs a sixth of a hand-over. So a batch draws one, and each row mixes its rank into the random end. */
const drawnId = sql`
  SELECT left(id, 24) AS head, ('x' || right(id, 12))::bit(48)::bigint AS tail FROM CAST(outdeck.new_event_id() AS text) id`;
const eventIdOfRank = sql`((SELECT head FROM drawn) || lpad(to_hex((SELECT tail FROM drawn) # rank), 12, '0'))::uuid`;

/**
 * A row's UUID becomes its event id, with a fresh delivery number: a row that is marked as unsent again must not be
 * swallowed by its first job's id. Any other id travels in a header.
 */
function asMessages(attachment: Attachment): Sql {
  const { id, kinds, queue, jobOptions } = attachment.mapping;
  const kind = id === null ? undefined : kinds[id];
  const isUuid = kind === 'text' ? sql`row_id ~ ${UUID}` : sql`${kind === 'uuid'} AND row_id IS NOT NULL`;
  const idHeader = sql`jsonb_object(ARRAY['outdeck-row-id', row_id])`;
  // `source` names the attachment and the row, so that detaching can hand the row back.
  const job = sql`${JSON.stringify({ options: jobOptions ?? undefined, source: [attachment.id, null] })}::jsonb`;
  return sql`
    SELECT rank AS ordinal, topic, payload, key, tenant, ${queue}::text AS queue, NULL::bigint AS replay_of, now() AS due_at,
      CASE WHEN is_uuid THEN row_id::uuid ELSE ${eventIdOfRank} END AS event_id,
      CASE WHEN is_uuid THEN nextval('outdeck.deliveries') ELSE 1 END AS delivery,
      CASE WHEN is_uuid OR row_id IS NULL THEN headers
        WHEN headers IS NULL THEN ${idHeader} ELSE headers || ${idHeader} END AS headers,
      jsonb_set(CASE WHEN job_name IS NULL THEN ${job} ELSE ${job} || jsonb_object(ARRAY['name', job_name]) END,
                '{source,1}', coalesce(to_jsonb(row_id), 'null')) AS job,
      problem AS error, left(regexp_replace(problem, '\\d+', '<n>', 'g'), 200) AS error_group
    FROM (SELECT *, ${isUuid} AS is_uuid FROM (${asEvents(attachment, sql`taken`)}) events) identified`;
}

/** Runs the statement that takes rows and copies them in one go, and gives their number. */
async function copyTaken(tx: Transaction, attachment: Attachment, take: Sql): Promise<number> {
  await insertMessages(tx, asMessages(attachment), {
    prelude: sql`taken AS (${take}), drawn AS (${drawnId})`,
    epilogue: sql`tallied AS (
      UPDATE outdeck.attachments SET handed_over = handed_over + (SELECT count(*) FROM taken),
        error = (SELECT ${MARK_UNDONE}::text FROM taken WHERE still_unsent LIMIT 1)
      WHERE id = ${attachment.id})`,
  });
  const [after] = await tx.query<{ total: number; error: string | null }>(sql`
    SELECT handed_over::float8 AS total, error FROM outdeck.attachments WHERE id = ${attachment.id}`);
  if (!after || after.error) throw new Error(after?.error ?? 'The attachment is gone.');
  return after.total - attachment.handedOver;
}

function takeCaptured(tx: Transaction, attachment: Attachment, positions: readonly string[]): Promise<number> {
  return copyTaken(
    tx,
    attachment,
    sql`DELETE FROM outdeck.captured WHERE attachment_id = ${attachment.id} AND position = ANY (${idArray(positions)})
        RETURNING position AS rank, *, false AS is_json, false AS still_unsent`,
  );
}

/** Marks those of the listed rows that are still unsent and due, and copies them in the list's order. Needs the lock. */
export function takeRows(tx: Transaction, attachment: Attachment, listed: readonly string[]): Promise<number> {
  const { mapping } = attachment;
  if (!mapping.marker) return takeCaptured(tx, attachment, listed);
  const { column, type } = locator(mapping);
  // coalesce hides the marker from the planner, whose statistics say that no row is unsent just as a backlog builds.
  const unsent = sql`coalesce(${isUnsent(mapping)}, false)`;
  return copyTaken(
    tx,
    attachment,
    sql`UPDATE ${theirTable(attachment)} SET ${markAs(mapping.marker, 'sent')}
        FROM unnest(${listed}::${type}[]) WITH ORDINALITY AS listed (outdeck_row, outdeck_rank)
        WHERE ${column} = listed.outdeck_row AND ${unsent} AND ${isDue(mapping)}
        RETURNING listed.outdeck_rank AS rank, ${rowFields(attachment)}, ${unsent} AS still_unsent`,
  );
}
