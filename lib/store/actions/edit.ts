import type { DatabaseError } from 'pg';
import sql from 'sql-template-tag';
import { type Queryable, sqlState, type Transaction } from '../database';
import { keyHolds } from '../fragments';
import { isCancelled } from './conditions';
import { type Located, located } from './locate';

export interface Editable extends Pick<Located, 'id' | 'place' | 'queue'> {
  delivery: string;
  isCancelled: boolean;
  samePayload: boolean;
  maxBytes: number;
  /** Who last acted on it. */
  lastActor: string | null;
}

export async function readEditable(db: Queryable, id: string, payload: string): Promise<Editable> {
  const [message] = await db.query<Editable>(sql`
    SELECT l.id, l.place, l.queue, l.delivery, ${isCancelled} AS "isCancelled",
           (SELECT payload = ${payload} FROM outdeck.messages WHERE id = l.id) AS "samePayload",
           (SELECT max_payload_bytes FROM outdeck.outbox) AS "maxBytes",
           (SELECT actor FROM outdeck.steps WHERE message_id = l.id AND actor IS NOT NULL
            ORDER BY steps.id + 0 DESC LIMIT 1) AS "lastActor"
    FROM (${located(sql`SELECT ${id}::bigint`)}) l`);
  return message as Editable;
}

/** How many messages a retry of this one would release. */
export async function countBlockedBehind(db: Queryable, id: string): Promise<number> {
  const [row] = await db.query<{ count: number }>(sql`
    SELECT count(*)::int FROM (
      SELECT bool_and(h.hold = 'blocked') OVER (ORDER BY h.position) AS is_freed
      FROM outdeck.held edited JOIN outdeck.held h ON h.queue = edited.queue AND h.key = edited.key AND h.id <> edited.id
      WHERE edited.id = ${id} AND edited.hold IN ${keyHolds} AND h.hold IN ${keyHolds}
    ) chain WHERE is_freed`);
  return row?.count ?? 0;
}

const [INVALID_TEXT, STACK_DEPTH_EXCEEDED] = ['22P02', '54001'];

/** Postgres checks the text, as it does for `enqueue`. `JSON.parse` would need many times its size in memory. */
export async function jsonProblem(db: Queryable, text: string): Promise<string | undefined> {
  try {
    await db.query(sql`SELECT WHERE ${text}::text::json IS NULL`);
  } catch (error) {
    if (sqlState(error) === STACK_DEPTH_EXCEEDED) return 'The payload is nested too deeply for Postgres to read.';
    if (sqlState(error) !== INVALID_TEXT) throw error;
    return `The payload is not valid JSON. ${(error as DatabaseError).detail?.slice(0, 200)}`;
  }
}

/** Gives the message a new payload and so a new delivery number, which it returns. The step keeps the old text. */
export async function replacePayload(
  tx: Transaction,
  id: string,
  payload: string,
  by: { actor: string; reason: string | null },
): Promise<string> {
  const [edited] = await tx.query<{ delivery: string }>(sql`
    WITH step AS (
      INSERT INTO outdeck.steps (message_id, kind, actor, note, detail)
      SELECT id, 'edited', ${by.actor}, ${by.reason}, jsonb_build_object('original', payload)
      FROM outdeck.messages WHERE id = ${id}
    )
    UPDATE outdeck.messages
    SET payload = ${payload}, size = ${Buffer.byteLength(payload)}, delivery = nextval('outdeck.deliveries'),
        job = job - 'source'
    WHERE id = ${id} RETURNING delivery`);
  return String(edited?.delivery);
}
