import { randomUUID } from 'node:crypto';
import sql, { raw, type Sql } from 'sql-template-tag';
import { ERASED, type ErasedValue, holdsAny, redact } from '@/lib/domain/erased-values';
import { type EditedMessage, erasedOriginal } from '@/lib/domain/payloads/erased-original';
import { PAUSED_ON_ERROR } from '@/lib/domain/runs';
import { messagesOfEvent } from '../actions/steps';
import type { Queryable, Transaction } from '../database';
import { isBeingErased } from './events';

// No index finds a value inside a text. So these read whole tables, one window a statement. Postgres narrows the rows
// with LIKE, and `ErasedValue` decides.

/** The `EditedMessage` of the step `t`, if that is an edit. */
const editedMessage = sql`(
  SELECT json_build_object('payload', payload, 'names', array_remove(ARRAY[key, tenant, headers::text, job->>'name'], NULL))
  FROM outdeck.messages WHERE id = t.message_id AND t.detail ? 'original')`;

/** Where an erasure's values may have been copied to. A table with `hasIds` is read in windows, the others at once. */
const copies = {
  held: { columns: ['error', 'error_group', 'stack', 'reason'], hasIds: true },
  steps: { columns: ['note', 'detail'], hasIds: true, edited: editedMessage },
  // Entries about people and tokens are the console's own record of who had access.
  audit: { columns: ['target', 'reason', 'detail'], hasIds: true, only: sql`action !~ '^(person|token)\\.'` },
  runs: { columns: ['query', 'reason', 'note', 'sample', 'request_id'], hasIds: true },
  queues: { columns: ['pause_reason', 'error'] },
  tenant_pauses: { columns: ['reason'] },
  retention: { columns: ['hold_reason'] },
  attachments: { columns: ['error'] },
  workers: { columns: ['loops'] },
  alerts: { columns: ['finding_id', 'finding'] },
  alert_notices: { columns: ['notice', 'error'] },
} satisfies Record<string, Copies>;
export type CopyTable = keyof typeof copies;

interface Copies {
  columns: string[];
  hasIds?: boolean;
  only?: Sql;
  edited?: Sql;
}

interface Row {
  place: string;
  writer: string;
  fields: string;
  edited: EditedMessage | null;
}

const WINDOW_IDS = 25_000;
const WINDOW_PAGES = 500;
/** Bounds the payloads that one window brings into memory. */
const MESSAGES_AT_ONCE = 100;

const joined = (columns: string[]): Sql => raw(`concat_ws(E'\\n', ${columns.join()})`);
export const mayHold = (text: Sql, values: readonly ErasedValue[]): Sql =>
  sql`lower(${text} COLLATE "C") LIKE ANY (${values.map(({ like }) => like)}::text[])`;

/** The last id of the window that follows `after`, or null at the table's end. */
async function windowEnd(db: Queryable, table: string, after: string): Promise<string | null> {
  const [row] = await db.query<{ last: string | null }>(
    sql`SELECT min(id) + ${WINDOW_IDS} AS last FROM outdeck.${raw(table)} WHERE id > ${after}`,
  );
  return row?.last ?? null;
}

/** A value such as 93 must not change these: they hold Outdeck's own ids, words and times. */
const OWN_FIELDS = new Set(['id', 'eventId', 'run', 'undo', 'delivery', 'state', 'mode', 'code', 'severity']);
const OWN_TEXT = /^(\d{4}-\d\d-\d\dT[\d:.+Z-]+|id:[\d,]+|undo of run \d+|[\d,]+ messages? by id)$/;

/**
 * An alert's id names a queue, table or loop, or else quotes an error. A name stays, or the alert would count as
 * resolved. An error goes, and the id must still be unique.
 */
const redactFindingId = (id: string): string => id.replace(/^([\w-]+ because ).*/s, `$1${ERASED} ${randomUUID()}`);

function redactRow({ fields, edited }: Row, values: readonly ErasedValue[]): object {
  return JSON.parse(fields, (name, text: unknown) => {
    if (typeof text !== 'string' || OWN_FIELDS.has(name) || OWN_TEXT.test(text) || !holdsAny(text, values)) return text;
    if (name === 'original') return erasedOriginal(text, edited ?? { payload: '', names: [] });
    if (name === 'finding_id') return redactFindingId(text);
    // These words are what keeps the error behind them from masked readers.
    if (text.startsWith(PAUSED_ON_ERROR)) return PAUSED_ON_ERROR + redact(text.slice(PAUSED_ON_ERROR.length), values);
    return name === 'request_id' ? null : redact(text, values);
  });
}

interface Progress {
  count: number;
  /** Where the next window starts, or null at the end. */
  next: string | null;
}

/** Redacts the values in one window of a table, or with `dryRun` only counts the rows that hold one. */
export async function redactWindow(
  db: Queryable,
  table: CopyTable,
  values: readonly ErasedValue[],
  after: string,
  { dryRun = false } = {},
): Promise<Progress> {
  const { columns, hasIds, only = sql`true`, edited = sql`NULL` }: Copies = copies[table];
  const next = hasIds && values.length > 0 ? await windowEnd(db, table, after) : null;
  if (values.length === 0 || (hasIds && next === null)) return { count: 0, next };
  const [name, list] = [raw(`outdeck.${table}`), raw(columns.join())];
  const rows = await db.query<Row>(sql`
    SELECT ctid AS place, xmin AS writer, (SELECT to_json(chosen)::text FROM (SELECT ${list}) chosen) AS fields,
           ${edited} AS edited
    FROM ${name} t
    WHERE ${hasIds ? sql`id > ${after} AND id <= ${next}` : sql`true`} AND ${only} AND ${mayHold(joined(columns), values)}`);
  const changes = rows.flatMap((row) => {
    const fields = redactRow(row, values);
    return JSON.stringify(fields) === JSON.stringify(JSON.parse(row.fields))
      ? []
      : { place: row.place, writer: row.writer, fields };
  });
  if (dryRun || changes.length === 0) return { count: changes.length, next };

  const changed = await db.query(sql`
    UPDATE ${name} t SET (${list}) = (SELECT ${list} FROM jsonb_populate_record(t, change.fields))
    FROM json_to_recordset(${JSON.stringify(changes)}) change (place tid, writer xid, fields jsonb)
    WHERE t.ctid = ANY (${changes.map(({ place }) => place)}::tid[]) AND t.ctid = change.place AND t.xmin = change.writer
    RETURNING 1`);
  // A row that someone changed meanwhile was left alone, so the window is read again.
  return { count: changed.length, next: changed.length < changes.length ? after : next };
}

export interface OtherMessage {
  id: string;
  /** All that its producer wrote. */
  text: string;
  /** The payloads that edits replaced. */
  originals: string[];
}

/** The messages of other events in one window that may hold a value. */
export async function otherMessages(
  db: Queryable,
  values: readonly ErasedValue[],
  after: string,
): Promise<{ messages: OtherMessage[]; next: string | null }> {
  const last = values.length > 0 ? await windowEnd(db, 'messages', after) : null;
  if (last === null) return { messages: [], next: null };
  const text = joined(['payload', 'topic', 'key', 'tenant', 'headers', 'job']);
  const messages = await db.query<OtherMessage>(sql`
    WITH edits AS MATERIALIZED (
      SELECT message_id, detail->>'original' AS original FROM outdeck.steps
      WHERE message_id > ${after} AND message_id <= ${last} AND ${mayHold(sql`(detail->>'original')`, values)}
    )
    SELECT id, ${text} AS text, ARRAY(SELECT original FROM edits WHERE message_id = m.id) AS originals
    FROM outdeck.messages m
    WHERE id > ${after} AND id <= ${last}
      AND CASE WHEN ${mayHold(text, values)} OR id IN (SELECT message_id FROM edits)
               THEN NOT ${isBeingErased(sql`m.event_id`)} END
    ORDER BY id LIMIT ${MESSAGES_AT_ONCE}`);
  return { messages, next: messages[MESSAGES_AT_ONCE - 1]?.id ?? last };
}

/** How many of the rows that triggers have copied hold a value, up to `limit`. They are no messages yet. */
export async function countCapturedRows(db: Queryable, values: readonly ErasedValue[], limit: number): Promise<number> {
  const text = joined(['payload', 'key', 'tenant', 'headers', 'job_name', 'row_id']);
  const rows = await db.query<{ text: string }>(
    sql`SELECT ${text} AS text FROM outdeck.captured WHERE ${mayHold(text, values)} LIMIT ${limit}`,
  );
  return rows.filter((row) => holdsAny(row.text, values)).length;
}

export interface IdempotencyKey {
  key: string;
  tenant: string | null;
}

/**
 * Goes through the idempotency keys that hold a value. It deletes one if a purge or retention has deleted its event and
 * `mustGo` agrees, and counts the others. The table has no id, so a window is some of its pages.
 */
export async function eraseKeysWindow(
  tx: Transaction,
  values: readonly ErasedValue[],
  page: string,
  mustGo: (key: IdempotencyKey) => boolean,
): Promise<{ kept: number; next: string | null }> {
  if (values.length === 0) return { kept: 0, next: null };
  const end = Number(page) + WINDOW_PAGES;
  const [more] = await tx.query(
    sql`SELECT WHERE pg_relation_size('outdeck.idempotency_keys') > ${end}::bigint * current_setting('block_size')::int`,
  );
  const text = joined(['key', 'tenant']);
  const rows = await tx.query<
    IdempotencyKey & { eventId: string; text: string; hasEvent: boolean; isBeingErased: boolean }
  >(sql`
    SELECT key, tenant, event_id AS "eventId", ${text} AS text, EXISTS ${messagesOfEvent(sql`k.event_id`)} AS "hasEvent",
           ${isBeingErased(sql`k.event_id`)} AS "isBeingErased"
    FROM outdeck.idempotency_keys k
    WHERE ctid >= ${`(${page},0)`}::tid AND ctid < ${`(${end},0)`}::tid AND ${mayHold(text, values)}`);
  const found = rows.filter((row) => holdsAny(row.text, values));
  const orphans = found.flatMap((row) => (!row.hasEvent && mustGo(row) ? row.eventId : []));
  await tx.query(sql`DELETE FROM outdeck.idempotency_keys WHERE event_id = ANY (${orphans}::uuid[])`);
  const kept = found.filter((row) => !(row.hasEvent && row.isBeingErased)).length - orphans.length;
  return { kept, next: more ? String(end) : null };
}

/** How many queues, routes, paused tenants and people have a value in their name. */
export async function countNames(db: Queryable, values: readonly ErasedValue[]): Promise<number> {
  const names = await db.query<{ name: string }>(sql`
    SELECT name FROM (
      SELECT queue COLLATE "C" FROM outdeck.lanes UNION SELECT name FROM outdeck.queues UNION SELECT queue FROM outdeck.routes
      UNION SELECT pattern FROM outdeck.routes UNION SELECT tenant FROM outdeck.tenant_pauses
      UNION SELECT email FROM outdeck.people UNION SELECT name FROM outdeck.people
    ) names (name) WHERE ${mayHold(sql`name`, values)}`);
  return names.filter(({ name }) => holdsAny(name, values)).length;
}

/** The paused tenants whose name is a value. */
export async function pausedTenantsNamed(db: Queryable, values: readonly ErasedValue[]): Promise<string[]> {
  const pauses = await db.records(({ tenantPause }) => tenantPause.findMany({ select: { tenant: true } }));
  return pauses.flatMap(({ tenant }) => (values.some((value) => value.is(tenant)) ? tenant : []));
}

/** Ends the pauses of those tenants, where they began before `asOf` and no message is left for them to hold. */
export async function endIdlePauses(tx: Transaction, values: readonly ErasedValue[], asOf: Date): Promise<number> {
  const ended = await tx.query(sql`
    DELETE FROM outdeck.tenant_pauses p WHERE tenant = ANY (${await pausedTenantsNamed(tx, values)}) AND paused_at <= ${asOf}
      AND (SELECT min(id) FROM outdeck.messages m WHERE m.tenant = p.tenant) IS NULL RETURNING 1`);
  return ended.length;
}
