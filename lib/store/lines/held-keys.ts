import sql from 'sql-template-tag';
import { lowerBound } from '@/lib/domain/counts';
import type { Count } from '@/lib/domain/messages';
import type { Queryable } from '../database';
import { keyHolds } from '../fragments';

const COUNTED_ROWS = 100_000;

/** The blocked messages that have nothing ahead of them but failures in consumers. */
export async function countBlockedByConsumers(db: Queryable, queue: string): Promise<Count> {
  const [{ count, seen } = { count: 0, seen: 0 }] = await db.query<{ count: number; seen: number }>(sql`
    SELECT count(*) FILTER (WHERE hold = 'blocked' AND is_freed)::int AS count, count(*)::int AS seen FROM (
      SELECT hold, bool_and(hold IN ('consumer', 'blocked')) OVER chain AND bool_or(hold = 'consumer') OVER chain AS is_freed
      FROM (SELECT key, position, hold FROM outdeck.held WHERE queue = ${queue} AND key IS NOT NULL AND hold IN ${keyHolds}
            ORDER BY key, position LIMIT ${COUNTED_ROWS}) held
      WINDOW chain AS (PARTITION BY key ORDER BY position)
    ) judged`);
  return seen < COUNTED_ROWS ? { count, exact: true } : lowerBound(count);
}
