import sql from 'sql-template-tag';
import type { CatchUp } from '@/lib/domain/catch-up';
import { DEFAULT_FINISH_WITHIN_SECONDS, type QueueSettings } from '@/lib/domain/queue-settings';
import { shownCatchUps } from '../catch-up/records';
import { isStopped, tenantPauses, waitingSince } from '../clock';
import type { Queryable } from '../database';
import { plannerFence } from '../fragments';
import { readyQueues } from './counts';

export interface QueueRow {
  name: string;
  hasReady: boolean;
  stopped: boolean;
  lagSeconds: number;
  arrivedLately: number;
  sentLately: number;
  lastSentAt: Date | null;
  paused: boolean;
  pausedAt: Date | null;
  pausedUntil: Date | null;
  pausedBy: string | null;
  pauseReason: string | null;
  /** When a pause last ended, the queue's own or a tenant's. */
  resumedAt: Date | null;
  settings: QueueSettings;
  maxDepth: number | null;
  throttled: boolean;
  catchUp: CatchUp | null;
  failingSince: Date | null;
  error: string | null;
}

/** Every queue that holds messages, is routed to or has a pause or a setting. The last used come first. */
export function readQueueRows(db: Queryable, lately: Date): Promise<QueueRow[]> {
  return db.query<QueueRow>(sql`
    WITH due AS (${readyQueues}),
    tallied AS (SELECT queue FROM outdeck.tallies GROUP BY queue HAVING sum(delta) <> 0),
    flow AS (
      SELECT queue, sum(arrived)::float8 AS arrived, sum(sent)::float8 AS sent
      FROM outdeck.rollups WHERE step_seconds = 0 AND at >= ${lately} GROUP BY queue
    ),
    known (name) AS (
      SELECT queue FROM due UNION SELECT queue FROM tallied UNION SELECT queue COLLATE "C" FROM outdeck.routes WHERE like_pattern IS NOT NULL
      UNION SELECT name FROM outdeck.queues WHERE paused_until > now() OR max_depth IS NOT NULL OR ordered OR fair
        OR finish_within_seconds IS NOT NULL
      UNION SELECT queue FROM ${tenantPauses}
    )
    SELECT known.name, due.queue IS NOT NULL AS "hasReady",
           ${isStopped} AS stopped,
           CASE WHEN oldest.at IS NULL OR ${isStopped} THEN 0
                ELSE greatest(0, date_part('epoch', now() - ${waitingSince(sql`oldest.at`)})) END AS "lagSeconds",
           coalesce(flow.arrived, 0) AS "arrivedLately", coalesce(flow.sent, 0) AS "sentLately",
           lane.last_sent_at AS "lastSentAt", coalesce(q.paused_until > now(), false) AS paused,
           q.paused_at AS "pausedAt", nullif(q.paused_until, 'infinity') AS "pausedUntil", q.paused_by AS "pausedBy",
           q.pause_reason AS "pauseReason", q.max_depth AS "maxDepth",
           greatest(CASE WHEN q.paused_until <= now() THEN q.paused_until END, q.tenant_resumed_at, (
             SELECT max(paused_until) FROM outdeck.tenant_pauses WHERE queue = known.name AND paused_until <= now()
           )) AS "resumedAt",
           json_build_object('ordered', q.ordered IS TRUE, 'fair', q.fair IS TRUE,
                             'onFailure', CASE WHEN q.skips_failures THEN 'skip' ELSE 'block' END,
                             'finishWithinSeconds', coalesce(q.finish_within_seconds, ${DEFAULT_FINISH_WITHIN_SECONDS})) AS settings,
           coalesce(q.throttled_until > now(), false) AS throttled, q.failing_since AS "failingSince", q.error,
           catching.shown AS "catchUp"
    FROM known
    LEFT JOIN due ON due.queue = known.name
    LEFT JOIN (SELECT DISTINCT ON (queue) queue, shown FROM ${shownCatchUps} ORDER BY queue, id DESC) catching ON catching.queue = known.name
    LEFT JOIN flow ON flow.queue = known.name
    LEFT JOIN outdeck.lanes lane ON lane.queue = known.name
    LEFT JOIN outdeck.queues q ON q.name = known.name,
    LATERAL (
      SELECT least(
        (SELECT due_at FROM outdeck.ready WHERE queue = known.name AND due.queue IS NOT NULL ORDER BY due_at LIMIT 1),
        (SELECT until FROM outdeck.held WHERE queue = known.name AND until <= now() ORDER BY until LIMIT 1)
      ) AS at ${plannerFence}
    ) oldest
    ORDER BY lane.last_sent_at DESC NULLS FIRST, known.name`);
}
