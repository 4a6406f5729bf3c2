import sql, { type Sql } from 'sql-template-tag';
import type { Run } from '@/lib/domain/runs';
import { tenantPauses } from '../clock';
import type { Queryable } from '../database';
import { SILENT_SECONDS } from '../health/workers';
import { CHUNK_SIZE } from './freeze';
import { located } from './locate';
import type { RunRecord } from './runs';

const recently = sql`now() - interval '15 s'`;
const livingWorkers = sql`
  SELECT FROM outdeck.workers WHERE stopped_at IS NULL AND seen_at > now() - ${SILENT_SECONDS} * interval '1 s'`;

const unpausedLanes = (queues: string[]): Sql => sql`
  outdeck.lanes lane LEFT JOIN outdeck.queues q ON q.name = lane.queue
  WHERE lane.queue = ANY(${queues}) AND NOT coalesce(q.paused_until > now(), false) AND EXISTS (${livingWorkers})`;

interface Congestion {
  queue: string;
  throttled: boolean;
}

/**
 * One of these queues that has over two chunks due, waiting either for a relay that is getting through them or under
 * back-pressure. A run does not wait for a queue that is paused or that no worker is emptying.
 */
export async function congestedQueue(db: Queryable, queues: string[]): Promise<Congestion | undefined> {
  const [congested] = await db.query<Congestion>(sql`
    SELECT lane.queue, coalesce(q.throttled_until > now(), false) AS throttled FROM ${unpausedLanes(queues)}
      AND (SELECT true FROM outdeck.ready WHERE queue = lane.queue AND position > lane.floor
           ORDER BY position OFFSET ${CHUNK_SIZE * 2} LIMIT 1)
      AND (greatest(lane.last_sent_at, q.throttled_until) > ${recently}
           OR (SELECT min(due_at) FROM outdeck.ready WHERE queue = lane.queue) > ${recently})
    LIMIT 1`);
  return congested;
}

/** One of these queues whose lines move and hold over two chunks. It reads the gaps between the lines of paused tenants. */
export async function queueWithLongLines(db: Queryable, queues: string[]): Promise<string | undefined> {
  const [lane] = await db.query<{ queue: string }>(sql`
    SELECT lane.queue FROM ${unpausedLanes(queues)} AND lane.last_sent_at > ${recently} AND EXISTS (
      SELECT FROM (
        SELECT lag(line, 1, '') OVER (ORDER BY line) AS low, line AS high
        FROM (SELECT 't' || tenant FROM ${tenantPauses} WHERE queue = lane.queue UNION ALL SELECT 'u') edge (line)
      ) gap, LATERAL (
        SELECT FROM outdeck.held WHERE hold = 'queued' AND queue = lane.queue AND line > gap.low AND line < gap.high
        ORDER BY line, position LIMIT ${CHUNK_SIZE * 2 + 1}
      ) waiting OFFSET ${CHUNK_SIZE * 2})
    LIMIT 1`);
  return lane?.queue;
}

export async function aWorkerIsAlive(db: Queryable): Promise<boolean> {
  const alive = await db.query(livingWorkers);
  return alive.length > 0;
}

/** How many of a replay's messages have used up their attempts in BullMQ and not been retried. */
export async function countReplayFailures(db: Queryable, run: RunRecord): Promise<number> {
  if (run.firstBornId === null) return 0;
  const [row] = await db.query<{ failures: number }>(sql`
    SELECT count(*)::int AS failures FROM outdeck.held h
    WHERE h.hold = 'consumer' AND h.id >= ${run.firstBornId}
      AND (SELECT delivery FROM outdeck.messages m WHERE m.id = h.id) = ${run.delivery}`);
  return row?.failures ?? 0;
}

/** What became of a replay's latest jobs. */
export async function replayOutcomes(db: Queryable, runId: string): Promise<Run['outcomes']> {
  const [outcomes] = await db.query<NonNullable<Run['outcomes']>>(sql`
    SELECT count(outcome)::int AS completed, count(*) FILTER (WHERE place IN ('consumer', 'failed'))::int AS failed,
           count(*) FILTER (WHERE outcome IS NULL AND place NOT IN ('consumer', 'failed', 'discarded', 'gone'))::int AS open
    FROM (${located(sql`SELECT unnest(latest_born_ids) FROM outdeck.runs WHERE id = ${runId}`)}) l`);
  return outcomes ?? null;
}
