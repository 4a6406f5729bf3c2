import sql from 'sql-template-tag';
import { ERASED, type ErasedValue } from '@/lib/domain/erased-values';
import type { RunStatus } from '@/lib/domain/runs';
import type { Queryable, Transaction } from '../database';
import { plannerFence } from '../fragments';
import { isErased } from './events';
import { mayHold } from './texts';

/** The other erasures that still have their queries. */
export function otherErasures(db: Queryable, id: string): Promise<{ id: string; status: RunStatus; query: string }[]> {
  return db.query(sql`
    SELECT id, status, erasing ->> 'query' AS query FROM outdeck.runs
    WHERE status NOT IN ('done', 'cancelled') AND erasing IS NOT NULL AND id <> ${id} ORDER BY id`);
}

/**
 * Runs keep the keys of some of their messages, which an erasure's query need not name. A key that no message has any
 * more releases nothing, so a run that is under way can do without it.
 */
export async function forgetKeysInRuns(tx: Transaction): Promise<void> {
  const isErasedSample = sql`message ->> 'key' <> ${ERASED} AND ${isErased(sql`(message ->> 'eventId')::uuid`)}`;
  await tx.query(sql`
    UPDATE outdeck.runs SET sample = (
      SELECT jsonb_agg(CASE WHEN ${isErasedSample} THEN message || jsonb_build_object('key', ${ERASED}::text) ELSE message END ORDER BY nth)
      FROM jsonb_array_elements(sample) WITH ORDINALITY listed (message, nth))
    WHERE EXISTS (SELECT FROM jsonb_array_elements(sample) message WHERE ${isErasedSample})`);
  const isGone = sql`closed IS NOT NULL AND NOT EXISTS (SELECT FROM outdeck.messages WHERE key = closed COLLATE "C" ${plannerFence})`;
  await tx.query(sql`
    UPDATE outdeck.run_chunks SET closed_keys = ARRAY(
      SELECT CASE WHEN NOT (${isGone}) THEN closed END FROM unnest(closed_keys) WITH ORDINALITY listed (closed, nth) ORDER BY nth)
    WHERE array_remove(closed_keys, NULL) <> '{}' AND EXISTS (SELECT FROM unnest(closed_keys) closed WHERE ${isGone})`);
}

/** A run lists its messages' topics. Once it has ended it needs them no more, and an erasure never does. */
export async function forgetTopicsInRuns(tx: Transaction, values: readonly ErasedValue[]): Promise<void> {
  await tx.query(sql`
    UPDATE outdeck.run_chunks SET topics = '{}', routes = NULL WHERE ${mayHold(sql`topics::text`, values)}
      AND run_id IN (SELECT id FROM outdeck.runs WHERE status IN ('done', 'cancelled') OR action = 'erase')`);
}

/** A request's digest would let someone confirm a guess at the value that its query had. */
export async function forgetDigests(tx: Transaction): Promise<void> {
  await tx.query(
    sql`UPDATE outdeck.runs SET request_digest = NULL WHERE request_digest IS NOT NULL AND strpos(query, ${ERASED}) > 0`,
  );
}
