import sql, { join } from 'sql-template-tag';
import { MASK, type Masks, maskPayload, scrubberFor } from '@/lib/domain/payloads/mask';
import { payloadHas, telltale } from '@/lib/domain/payloads/match';
import { fitsAny } from '@/lib/domain/query/patterns';
import type { Term } from '@/lib/domain/query/terms';
import type { Queryable } from '../database';
import { byId, messagesWithIds } from './lookups';
import type { Scope } from './scope';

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

function shownError(error: string, payload: string, size: number, masks: Masks): string {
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

interface Texts {
  id: string;
  size: number;
  payload: string;
  error: string | null;
  group: string | null;
}

/** Judges what the reader would be shown, so that no query can probe for a masked value. */
function holds(term: Term, { payload, size, error, group }: Texts, masks: Masks): boolean {
  if (term.field === 'payload') return payloadHas(maskPayload(payload, masks), term.path, term.patterns);
  if (term.field === 'group') return group !== null && term.values.includes(shownError(group, payload, size, masks));
  if (term.field !== 'error' || error === null) return false;
  const patterns = term.patterns.map((pattern) => pattern.map((piece) => piece.toLowerCase()));
  return fitsAny(shownError(error, payload, size, masks).toLowerCase(), patterns);
}

/**
 * Those of the ids whose texts pass the terms. Postgres only sifts by substring, since its JSON
 * operators fail on \u0000 and lone surrogates anywhere in a payload.
 */
export async function passingPayloads(
  { db, masks }: Scope,
  terms: readonly Term[],
  ids: readonly bigint[],
): Promise<bigint[]> {
  const sieves = terms.flatMap((term) => {
    if (term.field !== 'payload' || term.negated) return [];
    const needles = [...new Set(term.patterns.map(telltale)), '\\'];
    return sql`(${join(
      needles.map((needle) => sql`strpos(m.payload, ${needle}) > 0`),
      ' OR ',
    )})`;
  });
  const errors = terms.some((term) => term.field !== 'payload')
    ? byId('held', 'error, error_group', 'm.id')
    : sql`(SELECT NULL AS error, NULL AS error_group)`;
  const rows = await db.query<Texts>(sql`
    SELECT m.id, m.size, m.payload, h.error, h.error_group AS "group"
    FROM ${messagesWithIds(ids)} LEFT JOIN LATERAL ${errors} h ON true
    WHERE ${join([sql`true`, ...sieves], ' AND ')} ORDER BY c.nth`);
  return rows
    .filter((row) => terms.every((term) => holds(term, row, masks) !== term.negated))
    .map((row) => BigInt(row.id));
}
