import sql from 'sql-template-tag';
import type { Message } from '@/lib/domain/messages';
import { MASK, type Masks, maskPayload, scrubberFor } from '@/lib/domain/payloads/mask';
import { type StoredPlace, statusOf } from '@/lib/domain/states';
import { isStopped, overdueBefore } from '../clock';
import type { Queryable } from '../database';
import { isOverdue, messagesWithIds, placeJoin } from './lookups';

const BATCH_BYTES = 4 * 1024 * 1024;
/** Showing an error to a masked reader takes its whole payload. Past this size, only the detail view does that. */
const MAX_SCRUBBED_BYTES = 256 * 1024;

/** Cuts rows into runs whose payloads fit in memory together. A run has at least one row. */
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

export async function readPayloads(db: Queryable, ids: readonly string[]): Promise<Map<string, string>> {
  const rows = await db.query<{ id: string; payload: string }>(
    sql`SELECT m.id, m.payload FROM ${messagesWithIds(ids)}`,
  );
  return new Map(rows.map(({ id, payload }) => [id, payload]));
}

export function shownError(error: string, payload: string, size: number, masks: Masks): string {
  return size > MAX_SCRUBBED_BYTES ? MASK : scrubberFor([payload], masks)(error);
}

/** Hides what each row's `error` repeats of its message's masked values. */
export async function withShownErrors<Row extends { id: string; size: number; error: string | null }>(
  db: Queryable,
  rows: Row[],
  masks: Masks,
): Promise<Row[]> {
  if (masks.length === 0) return rows;
  const failed = rows.filter((row) => row.error !== null);
  const shown = new Map<Row, string>();
  for (const batch of inPayloadBatches(failed.filter((row) => row.size <= MAX_SCRUBBED_BYTES))) {
    const payloads = await readPayloads(
      db,
      batch.map((row) => row.id),
    );
    for (const row of batch) {
      const payload = payloads.get(row.id);
      if (payload !== undefined) shown.set(row, shownError(row.error ?? '', payload, row.size, masks));
    }
  }
  return rows.map((row) => (row.error === null ? row : { ...row, error: shown.get(row) ?? MASK }));
}

const PREVIEW_LENGTH = 160;
const ERROR_PREVIEW_LENGTH = 300;

interface Row extends Omit<Message, 'state' | 'cause' | 'waiting' | 'createdAt' | 'since' | 'dueAt'> {
  place: StoredPlace;
  overdue: boolean;
  createdAt: Date;
  since: Date;
  dueAt: Date | null;
}

/** Messages with their whole errors, which are not yet masked. */
export async function readUnmaskedMessages(db: Queryable, ids: readonly (bigint | string)[]): Promise<Message[]> {
  if (ids.length === 0) return [];
  const rows = await db.query<Row>(sql`
    SELECT m.id, m.event_id AS "eventId", m.topic, m.queue, m.key, p.place, ${isOverdue(overdueBefore)} AS overdue,
           ${isStopped} AS paused, p.outcome, m.tenant, m.created_at AS "createdAt", p.since, p.due_at AS "dueAt",
           p.attempts, p.error, m.size, substr(m.payload, 1, ${PREVIEW_LENGTH}) AS preview, m.replay_of AS "replayOf"
    FROM ${messagesWithIds(ids)} ${placeJoin} ORDER BY c.nth`);
  return rows.map(({ place, overdue, ...row }) => ({
    ...row,
    ...statusOf(place, overdue),
    createdAt: row.createdAt.toISOString(),
    since: row.since.toISOString(),
    dueAt: row.dueAt?.toISOString() ?? null,
  }));
}

/** List rows in the order of the ids. They stay small whatever the payload and the error hold. */
export async function readMessages(db: Queryable, ids: readonly (bigint | string)[], masks: Masks): Promise<Message[]> {
  const messages = await withShownErrors(db, await readUnmaskedMessages(db, ids), masks);
  return messages.map((message) => ({
    ...message,
    error: message.error && [...message.error].slice(0, ERROR_PREVIEW_LENGTH).join(''),
    preview: maskPayload(message.preview, masks),
  }));
}
