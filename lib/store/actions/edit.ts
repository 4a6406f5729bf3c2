import sql from 'sql-template-tag';
import type { Queryable, Transaction } from '../database';
import { type Located, located } from './locate';

export interface Editable extends Located {
  delivery: string;
  samePayload: boolean;
  maxBytes: number;
  /** Who last acted on it. */
  lastActor: string | null;
}

export async function readEditable(db: Queryable, id: string, payload: string): Promise<Editable> {
  const [message] = await db.query<Editable>(sql`
    SELECT l.id, l.place, l.topic, l.queue, l.key, l.route_id AS "routeId", l.delivery,
           (SELECT payload = ${payload} FROM outdeck.messages WHERE id = l.id) AS "samePayload",
           (SELECT max_payload_bytes FROM outdeck.outbox) AS "maxBytes",
           (SELECT actor FROM outdeck.steps WHERE message_id = l.id AND actor IS NOT NULL
            ORDER BY steps.id + 0 DESC LIMIT 1) AS "lastActor"
    FROM (${located(sql`SELECT ${id}::bigint`)}) l`);
  return message as Editable;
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
