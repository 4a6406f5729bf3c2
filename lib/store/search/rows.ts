import sql from 'sql-template-tag';
import type { Message } from '@/lib/domain/messages';
import { type Masks, maskPayload } from '@/lib/domain/payloads/mask';
import { type Standing, standings } from '@/lib/domain/query/standings';
import { isStopped, overdueBefore } from '../clock';
import type { Queryable } from '../database';
import { messagesWithIds, placeJoin, standingAt } from './lookups';
import { withShownErrors } from './payloads';

const PREVIEW_LENGTH = 160;
const ERROR_PREVIEW_LENGTH = 300;

interface Row extends Omit<Message, 'state' | 'cause' | 'waiting' | 'createdAt' | 'since' | 'dueAt'> {
  standing: Standing;
  createdAt: Date;
  since: Date;
  dueAt: Date | null;
}

/** Messages with their whole errors, which are not yet masked. */
export async function readUnmaskedMessages(db: Queryable, ids: readonly (bigint | string)[]): Promise<Message[]> {
  if (ids.length === 0) return [];
  const rows = await db.query<Row>(sql`
    SELECT m.id, m.event_id AS "eventId", m.topic, m.queue, m.key, ${standingAt(overdueBefore)} AS standing,
           ${isStopped} AS paused, p.outcome, m.tenant, m.created_at AS "createdAt", p.since, p.due_at AS "dueAt",
           p.attempts, p.error, m.size, substr(m.payload, 1, ${PREVIEW_LENGTH}) AS preview, m.replay_of AS "replayOf"
    FROM ${messagesWithIds(ids)} ${placeJoin} ORDER BY c.nth`);
  return rows.map(({ standing, ...row }) => ({
    ...row,
    ...standings[standing],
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
