import sql from 'sql-template-tag';
import type { Transaction } from '../database';
import { plannerFence } from '../fragments';
import { insertMessages } from '../relay/moves';
import { byId, messagesWithIds } from '../search/lookups';
import { usualJob } from './requeue';
import type { RunRecord } from './runs';
import { insertSteps } from './steps';

/** How many of its newest messages a replay remembers, to show what became of their jobs. */
const LATEST_ADDED = 1_000;

/** A replay gives all its messages one delivery number, and tells how far back the history goes. */
export async function prepareReplay(tx: Transaction): Promise<Pick<RunRecord, 'delivery' | 'oldestKeptAt'>> {
  // The lowest id alone would not do: it may have been stuck, and sent only today.
  const [row] = await tx.query<{ delivery: string; oldest: Date | null }>(sql`
    SELECT nextval('outdeck.deliveries') AS delivery,
           (SELECT min(sent_at) FROM (SELECT sent_at FROM outdeck.sent ORDER BY id LIMIT 1000) first) AS oldest`);
  return { delivery: row ? BigInt(row.delivery) : null, oldestKeptAt: row?.oldest ?? null };
}

/** Adds a message for each of these that is still sent, in their order, and gives the ids of those originals. */
export async function insertReplays(tx: Transaction, run: RunRecord, ids: string[]): Promise<string[]> {
  const reprocess = JSON.stringify(run.options.mode === 'reprocess' ? { reprocess: String(run.delivery) } : {});
  const added = await insertMessages(
    tx,
    sql`
      SELECT c.nth AS ordinal, event_id, topic, payload, key, tenant, headers, caused_by, root_event_id, caused_in,
             nullif(coalesce(${usualJob}, '{}') - 'reprocess' - 'source' || ${reprocess}::jsonb, '{}') AS job,
             ${run.delivery}::bigint AS delivery, m.id AS replay_of, now() AS due_at,
             coalesce(${run.options.queue ?? null}, queue) AS queue, NULL::text AS error, NULL::text AS error_group
      FROM ${messagesWithIds(ids)} CROSS JOIN LATERAL ${byId('sent', '', 'm.id')} still_sent`,
    {
      keepsCause: true,
      epilogue: sql`
        noted AS (${insertSteps('replayed', run, sql`SELECT id FROM numbered`)}),
        remembered AS (
          UPDATE outdeck.runs
          SET first_born_id = coalesce(first_born_id, (SELECT min(id) FROM numbered)),
              latest_born_ids = (ARRAY(SELECT id FROM numbered ORDER BY id DESC) || latest_born_ids)[1:${LATEST_ADDED}]
          WHERE id = ${run.id})`,
    },
  );
  if (added === ids.length) return ids;
  const replayed = await tx.query<{ id: string }>(sql`
    SELECT m.id FROM ${messagesWithIds(ids)} WHERE EXISTS (
      SELECT FROM outdeck.messages copy
      WHERE copy.event_id = m.event_id AND copy.replay_of = m.id AND copy.delivery = ${run.delivery} ${plannerFence})`);
  return replayed.map(({ id }) => id);
}
