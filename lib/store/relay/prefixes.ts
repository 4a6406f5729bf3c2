import sql from 'sql-template-tag';
import type { Queryable, Transaction } from '../database';
import { makeReady } from './moves';

export async function savePrefix(tx: Transaction, queue: string, prefix: string | null): Promise<void> {
  await tx.query(sql`UPDATE outdeck.lanes SET prefix = ${prefix} WHERE queue = ${queue}`);
}

/** Also those that wait in lines, from where a fair queue sends them. */
export async function hasReady(db: Queryable, queue: string): Promise<boolean> {
  const lanes = await db.query(sql`
    SELECT FROM outdeck.lanes WHERE queue = ${queue} AND (has_queued OR outdeck.first_ready(queue, floor) IS NOT NULL)`);
  return lanes.length > 0;
}

/** For a lane that has left its prefix: it has no receipt yet, and its unsettled messages return to their positions. */
export async function startOver(tx: Transaction, queue: string): Promise<void> {
  await makeReady(
    tx,
    sql`DELETE FROM outdeck.sent WHERE queue = ${queue} AND outcome IS NULL
        RETURNING id, queue, position, 0 AS attempts, now() AS due_at`,
  );
  await tx.query(sql`UPDATE outdeck.lanes SET last_batch = 0 WHERE queue = ${queue}`);
}

/** The queues that have a prefix of their own, no route that gives it, and no message that waits or is unsettled. */
export async function queuesWithLeftoverPrefix(db: Queryable): Promise<string[]> {
  const lanes = await db.query<{ queue: string }>(sql`
    SELECT queue FROM outdeck.lanes l WHERE prefix IS NOT NULL
      AND NOT EXISTS (SELECT FROM outdeck.routes WHERE queue = l.queue AND like_pattern IS NOT NULL)
      AND NOT has_queued AND outdeck.first_ready(queue, floor) IS NULL
      AND (SELECT min(batch) FROM outdeck.sent WHERE queue = l.queue AND outcome IS NULL) IS NULL
      AND (SELECT coalesce(sum(delta), 0) FROM outdeck.tallies WHERE queue = l.queue
           AND place IN ('scheduled', 'queued', 'retrying', 'failed', 'blocked', 'consumer')) = 0`);
  return lanes.map(({ queue }) => queue);
}
