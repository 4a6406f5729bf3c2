import sql from 'sql-template-tag';
import type { Transaction } from '../database';
import { insertMessages } from '../relay/moves';
import { byId, messagesWithIds } from '../search/lookups';
import { usualJob } from './requeue';
import type { RunRecord } from './runs';
import { insertSteps } from './steps';

/** How many of its newest messages a replay remembers, to show what became of their jobs. */
const LATEST_BORN = 1_000;

/** Adds a message for each of these that is still sent, in their order, and gives the number added. */
export function insertReplays(tx: Transaction, run: RunRecord, ids: string[]): Promise<number> {
  const reprocess = JSON.stringify(run.options.mode === 'reprocess' ? { reprocess: run.delivery } : {});
  return insertMessages(
    tx,
    sql`
      SELECT c.nth AS ordinal, event_id, topic, payload, key, tenant, headers,
             nullif(coalesce(${usualJob}, '{}') - 'reprocess' - 'source' || ${reprocess}::jsonb, '{}') AS job,
             ${run.delivery}::bigint AS delivery, m.id AS replay_of, now() AS due_at,
             coalesce(${run.options.queue ?? null}, queue) AS queue, NULL::text AS error, NULL::text AS error_group
      FROM ${messagesWithIds(ids)} CROSS JOIN LATERAL ${byId('sent', '', 'm.id')} still_sent`,
    {
      epilogue: sql`
        told AS (${insertSteps('replayed', run, sql`SELECT id FROM numbered`)}),
        remembered AS (
          UPDATE outdeck.runs
          SET first_born_id = coalesce(first_born_id, (SELECT min(id) FROM numbered)),
              latest_born_ids = (ARRAY(SELECT id FROM numbered ORDER BY id DESC) || latest_born_ids)[1:${LATEST_BORN}]
          WHERE id = ${run.id})`,
    },
  );
}
