import sql from 'sql-template-tag';
import type { Message } from '@/lib/domain/messages';
import type { Masks } from '@/lib/domain/payloads/mask';
import { type StoredPlace, statusOf } from '@/lib/domain/states';
import { isStopped, overdueBefore, tenantPauses } from '../clock';
import type { Queryable } from '../database';
import { plannerFence } from '../fragments';
import { byId, isOverdue, messagesWithIds, placeJoin, progressOf } from './lookups';
import { maskMessages } from './masking';

const PREVIEW_LENGTH = 160;
const ERROR_PREVIEW_LENGTH = 300;

const isOfPausedTenant = sql`p.place = 'queued' AND EXISTS (
  SELECT FROM ${tenantPauses} WHERE queue = m.queue AND tenant = m.tenant ${plannerFence})`;

interface Row extends Omit<Message, 'state' | 'cause' | 'waiting' | 'createdAt' | 'since' | 'dueAt'> {
  place: StoredPlace;
  overdue: boolean;
  createdAt: Date;
  since: Date;
  dueAt: Date | null;
}

/** Messages with their whole errors. Nothing in them is masked yet. */
export async function readUnmaskedMessages(db: Queryable, ids: readonly (bigint | string)[]): Promise<Message[]> {
  if (ids.length === 0) return [];
  const rows = await db.query<Row>(sql`
    SELECT m.id, m.event_id AS "eventId", m.topic, m.queue, m.key, p.place, ${isOverdue(overdueBefore)} AS overdue,
           ${isStopped} OR ${isOfPausedTenant} AS paused,
           p.place = 'discarded' AND ${byId('held', 'is_cancelled', 'm.id')} IS TRUE AS cancelled,
           ${progressOf} AS progress, p.outcome, m.tenant, m.created_at AS "createdAt", p.since, p.due_at AS "dueAt",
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
  const messages = await maskMessages(db, await readUnmaskedMessages(db, ids), masks);
  return messages.map((message) => ({
    ...message,
    error: message.error && [...message.error].slice(0, ERROR_PREVIEW_LENGTH).join(''),
  }));
}

export async function readPayload(db: Queryable, id: string): Promise<string | undefined> {
  const [row] = await db.query<{ payload: string }>(sql`SELECT m.payload FROM ${messagesWithIds([id])}`);
  return row?.payload;
}
