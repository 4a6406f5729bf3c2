import sql from 'sql-template-tag';
import { errorGroup } from '@/lib/domain/failures';
import type { Transaction } from '../database';
import { makeReady } from './moves';

export async function countRecentLosses(tx: Transaction, queue: string, withinMs: number): Promise<number> {
  const recent = await tx.query(sql`
    SELECT FROM outdeck.incidents WHERE queue = ${queue} AND noticed_at > now() - ${withinMs} * interval '1 ms'`);
  return recent.length;
}

const lostAfter = (queue: string, keptBatch: number) => sql`
  lost AS (
    DELETE FROM outdeck.sent WHERE queue = ${queue} AND batch > ${keptBatch} AND outcome IS NULL RETURNING *
  ), told AS (
    INSERT INTO outdeck.steps (message_id, kind, detail) SELECT id, 'lost', jsonb_build_object('sentAt', sent_at) FROM lost
  )`;

/** Their old positions put the lost messages ahead of their keys' pending ones. */
export function resendLost(tx: Transaction, queue: string, keptBatch: number): Promise<number> {
  return makeReady(tx, sql`SELECT id, queue, position, 0 AS attempts, now() AS due_at FROM lost`, {
    prelude: lostAfter(queue, keptBatch),
  });
}

export async function failLost(tx: Transaction, queue: string, keptBatch: number, error: string): Promise<number> {
  const [row] = await tx.query<{ count: number }>(sql`
    WITH ${lostAfter(queue, keptBatch)}, failed AS (
      INSERT INTO outdeck.held (id, hold, queue, key, position, error, error_group)
      SELECT lost.id, 'failed', lost.queue, m.key, lost.position, ${error}, ${errorGroup(error)}
      FROM lost JOIN outdeck.messages m USING (id)
    ) SELECT count(*)::int FROM lost`);
  return row?.count ?? 0;
}

export async function recordIncident(tx: Transaction, queue: string, messages: number, resent: boolean): Promise<void> {
  await tx.query(
    sql`INSERT INTO outdeck.incidents (queue, messages, resent) VALUES (${queue}, ${messages}, ${resent})`,
  );
}
