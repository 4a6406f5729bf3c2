import sql, { type Sql } from 'sql-template-tag';
import type { StepKind } from '@/lib/domain/states';
import type { Queryable, Transaction } from '../database';
import type { RunRecord } from '../runs/records';
import { listed } from './locate';

/** Adds who did this, and why, to each message's story. A redirect does so before the move, to name the old queue. */
export function insertSteps(kind: StepKind, run: RunRecord, ids: Sql): Sql {
  const mode = kind === 'replayed' ? (run.options.mode ?? 'redeliver') : undefined;
  const shared = sql`${JSON.stringify({ run: run.id, mode, to: run.options.queue })}::jsonb`;
  const origin = sql`(SELECT jsonb_build_object('from', queue) FROM outdeck.messages WHERE id = message_id)`;
  return sql`
    INSERT INTO outdeck.steps (message_id, kind, actor, note, detail)
    SELECT message_id, ${kind}, ${run.actor}, ${run.reason}, ${kind === 'redirected' ? sql`${shared} || ${origin}` : shared}
    FROM (${ids}) told (message_id)`;
}

export async function recordSteps(tx: Transaction, kind: StepKind, run: RunRecord, ids: string[]): Promise<void> {
  if (ids.length > 0) await tx.query(insertSteps(kind, run, listed(ids)));
}

/** Those of the messages whose queue a redirect or a replay named. */
export async function placedByHand(db: Queryable, ids: string[]): Promise<string[]> {
  if (ids.length === 0) return [];
  const rows = await db.query<{ id: string }>(sql`
    SELECT id FROM (${listed(ids)}) wanted (id)
    WHERE EXISTS (SELECT FROM outdeck.steps WHERE message_id = wanted.id AND detail ? 'to' OFFSET 0)`);
  return rows.map((row) => row.id);
}
