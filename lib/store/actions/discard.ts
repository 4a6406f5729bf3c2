import sql from 'sql-template-tag';
import type { Transaction } from '../database';
import { idArray } from '../fragments';
import type { RunRecord } from './runs';
import { notePurge } from './steps';

/** Puts undelivered messages under the hold `discarded`. The step remembers the time of a scheduled one. */
export async function discard(tx: Transaction, run: RunRecord, ids: string[]): Promise<string[]> {
  if (ids.length === 0) return [];
  await notePurge(tx, 'sibling-purged', ids);
  const rows = await tx.query<{ id: string }>(sql`
    WITH was_ready AS (
      DELETE FROM outdeck.ready WHERE id = ANY(${idArray(ids)}) RETURNING *
    ), from_ready AS (
      INSERT INTO outdeck.held (id, hold, attempts, queue, key, position, reason)
      SELECT id, 'discarded', attempts, queue, (SELECT key FROM outdeck.messages m WHERE m.id = was_ready.id),
             position, ${run.reason}
      FROM was_ready RETURNING id, NULL::timestamptz AS send_at
    ), from_held AS (
      UPDATE outdeck.held h SET hold = 'discarded', since = now(), until = NULL, reason = ${run.reason}
      WHERE id = ANY(${idArray(ids)}) AND hold <> 'discarded'
      RETURNING id, (SELECT until FROM outdeck.held was WHERE was.id = h.id AND was.hold = 'scheduled') AS send_at
    )
    INSERT INTO outdeck.steps (message_id, kind, actor, note, detail)
    SELECT id, 'purged', ${run.actor}, ${run.reason},
           jsonb_strip_nulls(jsonb_build_object('run', ${run.id}::text, 'sendAt', send_at))
    FROM (TABLE from_ready UNION ALL TABLE from_held) purged RETURNING message_id AS id`);
  return rows.map((row) => row.id);
}

/** Schedules again those discarded messages whose time has not come yet. */
export async function reschedule(tx: Transaction, ids: string[]): Promise<string[]> {
  const rows = await tx.query<{ id: string }>(sql`
    WITH purged AS MATERIALIZED (
      SELECT wanted AS id, (SELECT (detail ->> 'sendAt')::timestamptz FROM outdeck.steps
                            WHERE message_id = wanted AND kind = 'purged' ORDER BY steps.id + 0 DESC LIMIT 1) AS send_at
      FROM unnest(${idArray(ids)}) wanted
    )
    UPDATE outdeck.held h SET hold = 'scheduled', since = now(), until = purged.send_at, reason = NULL
    FROM purged WHERE h.id = purged.id AND h.id = ANY(${idArray(ids)}) AND h.hold = 'discarded' AND purged.send_at > now()
    RETURNING h.id`);
  return rows.map((row) => row.id);
}

export async function deleteHistory(tx: Transaction, ids: string[]): Promise<string[]> {
  if (ids.length === 0) return [];
  await notePurge(tx, 'sibling-deleted', ids);
  const rows = await tx.query<{ id: string }>(sql`
    WITH was_sent AS (DELETE FROM outdeck.sent WHERE id = ANY(${idArray(ids)}) RETURNING id),
         steps AS (DELETE FROM outdeck.steps WHERE message_id = ANY(ARRAY(TABLE was_sent)))
    DELETE FROM outdeck.messages WHERE id = ANY(ARRAY(TABLE was_sent)) RETURNING id`);
  return rows.map((row) => row.id);
}
