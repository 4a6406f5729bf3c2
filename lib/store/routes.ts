import sql from 'sql-template-tag';
import type { JobOptions } from '@/lib/domain/jobs';
import type { Route } from '@/lib/domain/routes';
import type { Queryable, Transaction } from './database';
import { likeOf } from './search/names';

export async function listRoutes(db: Queryable): Promise<Route[]> {
  const rows = await db.query<{ route: Route }>(sql`
    SELECT json_build_object('pattern', pattern, 'queues', array_agg(queue ORDER BY queue), 'options', job_options,
                             'maxBytes', max_bytes, 'updatedAt', max(updated_at)) AS route
    FROM outdeck.routes GROUP BY pattern, job_options, max_bytes ORDER BY pattern`);
  return rows.map((row) => row.route);
}

export interface RouteChange {
  pattern: string;
  queues: string[];
  /** Left out, these stay as they are. */
  options?: JobOptions | undefined;
  maxBytes?: number | null | undefined;
}

/** A queue that stays keeps its row, so messages that wait for it get the new options. */
export async function saveRoute(tx: Transaction, { pattern, queues, options, maxBytes }: RouteChange): Promise<void> {
  // Two changes at once must not merge their queues. Producers only read the table, and do not wait.
  await tx.script('LOCK outdeck.routes IN SHARE ROW EXCLUSIVE MODE');
  await tx.query(sql`
    WITH dropped AS (DELETE FROM outdeck.routes WHERE pattern = ${pattern} AND queue <> ALL (${queues}))
    INSERT INTO outdeck.routes (pattern, like_pattern, queue, job_options, max_bytes)
    SELECT DISTINCT ${pattern}, ${likeOf(pattern.split('*'))}, name,
           coalesce(${options ? JSON.stringify(options) : null}::jsonb, before.job_options, '{}'),
           CASE WHEN ${maxBytes === undefined} THEN before.max_bytes ELSE ${maxBytes ?? null}::int END
    FROM unnest(${queues}::text[]) name
    LEFT JOIN (SELECT job_options, max_bytes FROM outdeck.routes WHERE pattern = ${pattern} LIMIT 1) before ON true
    ON CONFLICT (pattern, queue) DO UPDATE SET job_options = excluded.job_options, max_bytes = excluded.max_bytes, updated_at = now()`);
}

export async function deleteRoute(db: Queryable, pattern: string): Promise<string[]> {
  const rows = await db.query<{ queue: string }>(
    sql`DELETE FROM outdeck.routes WHERE pattern = ${pattern} RETURNING queue`,
  );
  return rows.map((row) => row.queue);
}

export function resolveTopic(db: Queryable, topic: string): Promise<{ queue: string; pattern: string | null }[]> {
  return db.query(sql`
    SELECT target.queue, r.pattern FROM outdeck.resolve(${topic}) target LEFT JOIN outdeck.routes r ON r.id = target.route_id
    ORDER BY target.queue`);
}
