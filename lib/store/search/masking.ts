import sql, { raw, type Sql } from 'sql-template-tag';
import type { Message } from '@/lib/domain/messages';
import { MASK, type Masks, maskPayload } from '@/lib/domain/payloads/mask';
import { Scrubber } from '@/lib/domain/payloads/scrub';
import type { StoredPlace } from '@/lib/domain/states';
import type { Queryable } from '../database';
import { byId, messagesWithIds } from './lookups';
import type { Scope } from './scope';

// To hide what an error or a key repeats of a message's masked values, its whole payload must be read.

const BATCH_BYTES = 4 * 1024 * 1024;
/** Lists and groups read no payload larger than this. They hide that message's error, key and tenant whole. */
const MAX_LISTED_BYTES = 256 * 1024;
/** So many of a key's or tenant's first messages, and so many of its last, can show that it is a masked value. */
const NAME_WITNESSES = 5;

/** Cuts rows into batches whose payloads fit in memory together. A batch has at least one row. */
export function* inPayloadBatches<Row extends { size: number }>(rows: readonly Row[]): Generator<Row[]> {
  let batch: Row[] = [];
  let bytes = 0;
  for (const row of rows) {
    if (batch.length > 0 && bytes + row.size > BATCH_BYTES) {
      yield batch;
      batch = [];
      bytes = 0;
    }
    batch.push(row);
    bytes += row.size;
  }
  if (batch.length > 0) yield batch;
}

export interface Contents {
  key: string | null;
  tenant: string | null;
  payload: string;
  headers: string | null;
  /** The payloads that edits replaced. A key may still repeat one of their values. */
  originals: string[];
}

/** The `Contents` of the message `m`. */
export function contentColumns(masks: Masks): Sql {
  const originals = sql`ARRAY(SELECT detail->>'original' FROM outdeck.steps WHERE message_id = m.id AND detail ? 'original')`;
  return sql`m.key, m.tenant, m.payload, m.headers::text, ${masks.length > 0 ? originals : sql`'{}'::text[]`} AS originals`;
}

function readContents(db: Queryable, messages: { id: string }[], masks: Masks): Promise<(Contents & { id: string })[]> {
  return db.query(sql`SELECT m.id, ${contentColumns(masks)} FROM ${messagesWithIds(messages.map(({ id }) => id))}`);
}

/** The masked values that each of these keys or tenants repeats, on any of its first and last messages. */
export async function secretsInNames(
  db: Queryable,
  masks: Masks,
  field: 'key' | 'tenant',
  names: readonly (string | null)[],
): Promise<Map<string | null, string[]>> {
  const secrets = new Map<string | null, string[]>();
  if (masks.length === 0 || !names.some(Boolean)) return secrets;
  const column = raw(field);
  const end = (direction: Sql): Sql => sql`
    SELECT id, size FROM outdeck.messages WHERE ${column} = ANY(ARRAY[name])
    ORDER BY ${column} ${direction}, id ${direction} LIMIT ${NAME_WITNESSES}`;
  const witnesses = await db.query<{ id: string; size: number }>(sql`
    SELECT m.* FROM unnest(${[...new Set(names)]}::text[]) name, LATERAL ((${end(sql`ASC`)}) UNION (${end(sql`DESC`)})) m
    WHERE m.size <= ${MAX_LISTED_BYTES}`);
  for (const batch of inPayloadBatches(witnesses))
    for (const { [field]: name, payload, originals, headers } of await readContents(db, batch, masks)) {
      const repeated = new Scrubber(masks, [payload, ...originals], headers).repeatedIn(name ?? '');
      secrets.set(name, [...new Set([...(secrets.get(name) ?? []), ...repeated])]);
    }
  return secrets;
}

/** Gives the scrubber of any of these messages. It also knows what other messages tell of its key and tenant. */
export async function scrubbersFor(
  db: Queryable,
  masks: Masks,
  rows: readonly Contents[],
): Promise<(row: Contents) => Scrubber> {
  const secretsIn = (field: 'key' | 'tenant') =>
    secretsInNames(
      db,
      masks,
      field,
      rows.map((row) => row[field]),
    );
  const [inKeys, inTenants] = [await secretsIn('key'), await secretsIn('tenant')];
  return ({ key, tenant, payload, headers, originals }) =>
    new Scrubber(masks, [payload, ...originals], headers, [
      ...(inKeys.get(key) ?? []),
      ...(inTenants.get(tenant) ?? []),
    ]);
}

/** By message id. A message that is too large, or is gone, has none. */
async function readScrubbers(
  db: Queryable,
  messages: readonly { id: string; size: number }[],
  masks: Masks,
): Promise<Map<string, Scrubber>> {
  const scrubbers = new Map<string, Scrubber>();
  for (const batch of inPayloadBatches(messages.filter(({ size }) => size <= MAX_LISTED_BYTES))) {
    const rows = await readContents(db, batch, masks);
    const scrubberOf = await scrubbersFor(db, masks, rows);
    for (const row of rows) scrubbers.set(row.id, scrubberOf(row));
  }
  return scrubbers;
}

/** Without a scrubber, whatever might repeat a masked value is hidden whole. */
export function maskMessage(message: Message, masks: Masks, scrubber: Scrubber | undefined): Message {
  const { key, tenant, error, preview } = message;
  return {
    ...message,
    key: key && (scrubber?.name(key) ?? MASK),
    tenant: tenant && (scrubber?.name(tenant) ?? MASK),
    error: error && (scrubber?.text(error) ?? MASK),
    preview: maskPayload(preview, masks),
  };
}

export async function maskMessages(db: Queryable, messages: Message[], masks: Masks): Promise<Message[]> {
  if (masks.length === 0) return messages;
  const exposed = messages.filter(({ key, tenant, error }) => key || tenant || error);
  const scrubbers = await readScrubbers(db, exposed, masks);
  return messages.map((message) => maskMessage(message, masks, scrubbers.get(message.id)));
}

/** Those of the keys or tenants that the reader is shown on their newest message, and so may be offered. */
export async function visibleNames({ db, masks }: Scope, field: 'key' | 'tenant', names: string[]): Promise<string[]> {
  if (masks.length === 0) return names;
  const column = raw(field);
  const newest = await db.query<{ name: string; id: string; size: number }>(sql`
    SELECT name, m.id, m.size FROM unnest(${names}::text[]) name, LATERAL (
      SELECT id, size FROM outdeck.messages WHERE ${column} = ANY(ARRAY[name]) ORDER BY ${column} DESC, id DESC LIMIT 1
    ) m`);
  const scrubbers = await readScrubbers(db, newest, masks);
  return newest.filter(({ name, id }) => scrubbers.get(id)?.name(name) === name).map(({ name }) => name);
}

/** The held messages that share a stored label, a hold and a queue. */
export interface GroupKey {
  label: string | null;
  hold: StoredPlace;
  queue: string;
}

/** Adds each group's label as the reader sees it. All of a group's messages get the one made from its oldest. */
export async function withShownLabels<Row extends GroupKey>(
  { db, masks }: Scope,
  rows: Row[],
): Promise<(Row & { shownLabel: string | null })[]> {
  if (masks.length === 0) return rows.map((row) => ({ ...row, shownLabel: row.label }));
  const identity = ({ label, hold, queue }: GroupKey): string => JSON.stringify([label, hold, queue]);
  const groups = [...new Map(rows.filter(({ label }) => label !== null).map((row) => [identity(row), row])).values()];
  const column = (name: keyof GroupKey): (string | null)[] => groups.map((group) => group[name]);
  const oldest = await db.query<GroupKey & { id: string; size: number; error: string }>(sql`
    SELECT g.*, h.id, h.error, m.size
    FROM unnest(${column('label')}::text[], ${column('hold')}::outdeck.hold[], ${column('queue')}::text[]) g (label, hold, queue),
    LATERAL (
      SELECT id, error FROM outdeck.held WHERE error_group = ANY(ARRAY[g.label]) AND hold = g.hold AND queue = g.queue
      ORDER BY error_group, id LIMIT 1
    ) h, LATERAL ${byId('messages', 'size', 'h.id')} m`);
  const scrubbers = await readScrubbers(db, oldest, masks);
  const shown = new Map(oldest.map((row) => [identity(row), scrubbers.get(row.id)?.groupLabel(row.error)]));
  return rows.map((row) => ({ ...row, shownLabel: row.label === null ? null : (shown.get(identity(row)) ?? MASK) }));
}
