import sql, { type Sql } from 'sql-template-tag';
import { tenantPauses } from '../clock';
import type { Queryable } from '../database';

const LINES_PER_QUEUE = 200;
const OLDEST_ROWS = 1_000;

/**
 * For each of the queues, how many seconds its oldest message in line has waited, leaving out paused tenants. No index
 * orders these by time. So it looks at the fronts of the queue's first lines and at the outbox's lowest ids in any line.
 */
export async function readLineWaits(db: Queryable, queues: string[]): Promise<Map<string, number>> {
  if (queues.length === 0) return new Map();
  const front = (which: Sql): Sql => sql`
    SELECT queue, line, since FROM outdeck.held WHERE hold = 'queued' AND queue = name AND ${which} ORDER BY line, position LIMIT 1`;
  const rows = await db.query<{ queue: string; seconds: number }>(sql`
    SELECT queue, greatest(0, date_part('epoch', now() - min(since))) AS seconds FROM (
      (SELECT queue, line, since FROM outdeck.held WHERE hold = ANY ('{queued}') ORDER BY hold, id LIMIT ${OLDEST_ROWS})
      UNION ALL
      SELECT fronts.* FROM unnest(${queues}::text[]) name, LATERAL (
        WITH RECURSIVE found AS (
          (${front(sql`true`)}) UNION ALL SELECT next.* FROM found, LATERAL (${front(sql`line > found.line`)}) next
        )
        SELECT * FROM found LIMIT ${LINES_PER_QUEUE}) fronts
    ) waiting
    WHERE (queue, line) NOT IN (SELECT queue, 't' || tenant FROM ${tenantPauses}) GROUP BY queue`);
  return new Map(rows.map(({ queue, seconds }) => [queue, Math.round(seconds * 1000) / 1000]));
}
