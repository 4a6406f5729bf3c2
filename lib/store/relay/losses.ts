import sql, { type Sql } from 'sql-template-tag';
import { errorGroup } from '@/lib/domain/failures';
import type { Transaction } from '../database';
import { idArray } from '../fragments';
import { makeReady } from './moves';

export async function countRecentLosses(tx: Transaction, queue: string, withinMs: number): Promise<number> {
  const recent = await tx.query(sql`
    SELECT FROM outdeck.incidents WHERE queue = ${queue} AND noticed_at > now() - ${withinMs} * interval '1 ms'`);
  return recent.length;
}

/** A message whose job is lost, with the batch in which that job was added. */
export interface Lost {
  id: string;
  batch: number;
}

/** The batch is compared, so that a message that has since been sent again is left alone. */
const takeLost = (messages: readonly Lost[]): Sql => sql`
  lost AS (
    DELETE FROM outdeck.sent WHERE id = ANY (${idArray(messages.map(({ id }) => id))}) AND outcome IS NULL
      AND batch <= ${messages.reduce((newest, { batch }) => Math.max(newest, batch), 0)} RETURNING *
  ), told AS (
    INSERT INTO outdeck.steps (message_id, kind, detail) SELECT id, 'lost', jsonb_build_object('sentAt', sent_at) FROM lost
  )`;

/** Their old positions put the lost messages ahead of their keys' pending ones. */
export function resendLost(tx: Transaction, messages: readonly Lost[]): Promise<number> {
  return makeReady(tx, sql`SELECT id, queue, position, 0 AS attempts, now() AS due_at FROM lost`, {
    prelude: takeLost(messages),
  });
}

export async function failLost(tx: Transaction, messages: readonly Lost[], error: string): Promise<number> {
  const [row] = await tx.query<{ count: number }>(sql`
    WITH ${takeLost(messages)}, failed AS (
      INSERT INTO outdeck.held (id, hold, queue, key, position, error, error_group)
      SELECT id, 'failed', queue, (SELECT key FROM outdeck.messages m WHERE m.id = lost.id), position, ${error}, ${errorGroup(error)}
      FROM lost
    ) SELECT count(*)::int FROM lost`);
  return row?.count ?? 0;
}

export async function recordIncident(tx: Transaction, queue: string, messages: number, resent: boolean): Promise<void> {
  await tx.query(
    sql`INSERT INTO outdeck.incidents (queue, messages, resent) VALUES (${queue}, ${messages}, ${resent})`,
  );
}
