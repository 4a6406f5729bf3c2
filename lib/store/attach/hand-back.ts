import sql, { type Sql } from 'sql-template-tag';
import type { Marker } from '@/lib/domain/attach/mapping';
import type { StepKind } from '@/lib/domain/states';
import type { Queryable, Transaction } from '../database';
import { MAX_ID, plannerFence } from '../fragments';
import { releaseKeys } from '../relay/moves';
import type { Attachment } from './attachments';
import { locator, markAs, theirTable } from './source';

const PAGE_ROWS = 2_000;
const isUndeliveredHold = sql`hold IN ('queued', 'scheduled', 'retrying', 'failed', 'blocked')`;

/** Whether the message `m` came from this table. A replay does not count: an operator asked for it, so it stays. */
function isFrom({ id }: Attachment): Sql {
  return sql`(m.job->'source'->>0 = ${String(id)} AND m.replay_of IS NULL)`;
}

export interface UndeliveredPage {
  /** The table's undelivered messages on this page. */
  messages: number;
  events: string[];
  queues: string[];
  /** Null after the last page. */
  next: string | null;
}

/** Walks the undelivered messages from the newest, so a running relay keeps the start of each key's order. */
export async function* undeliveredPages(db: Queryable, attachment: Attachment): AsyncGenerator<UndeliveredPage> {
  let below: string | null = String(MAX_ID);
  while (below !== null) {
    const [page]: UndeliveredPage[] = await db.query<UndeliveredPage>(sql`
      WITH page AS (
        (SELECT id FROM outdeck.ready WHERE id < ${below} ORDER BY id DESC LIMIT ${PAGE_ROWS})
        UNION ALL
        (SELECT id FROM outdeck.held WHERE id < ${below} AND ${isUndeliveredHold} ORDER BY id DESC LIMIT ${PAGE_ROWS})
        ORDER BY id DESC LIMIT ${PAGE_ROWS}
      ), ours AS (
        SELECT event_id FROM outdeck.messages m WHERE id = ANY (ARRAY(SELECT id FROM page)) AND ${isFrom(attachment)}
      )
      SELECT (SELECT count(*)::int FROM ours) AS messages, (SELECT min(id) FROM page) AS next,
        ARRAY(SELECT DISTINCT event_id::text FROM ours) AS events,
        ARRAY(SELECT DISTINCT queue FROM outdeck.messages WHERE event_id = ANY (ARRAY(SELECT event_id FROM ours))) AS queues`);
    if (page?.messages) yield page;
    below = page?.next ?? null;
  }
}

const hasStep = (...kinds: StepKind[]): Sql =>
  sql`EXISTS (SELECT FROM outdeck.steps WHERE message_id = m.id AND kind = ANY (${kinds}) ${plannerFence})`;

/**
 * The page's events that no queue has had. One that has reached some of its queues would reach them twice. An edited
 * message and a new subscriber's copy name no source, and keep their event here.
 */
function unsentEverywhere(attachment: Attachment, { events, queues }: UndeliveredPage): Sql {
  return sql`
    SELECT m.event_id AS outdeck_event, array_agg(m.id) AS outdeck_messages,
      min(m.job->'source'->>1)::${locator(attachment.mapping).type} AS outdeck_row
    FROM outdeck.messages m
    WHERE m.event_id = ANY (${events}::uuid[]) AND (${isFrom(attachment)} OR m.job->'source' IS NULL AND m.replay_of IS NULL)
    GROUP BY m.event_id
    HAVING bool_and(${isFrom(attachment)} IS TRUE AND NOT ${hasStep('edited', 'sibling-deleted')} AND m.queue = ANY (${queues}::text[]) AND coalesce(
      (SELECT true FROM outdeck.ready WHERE id = m.id), (SELECT ${isUndeliveredHold} FROM outdeck.held WHERE id = m.id), false))`;
}

export interface Returned {
  events: string[];
  messages: string[];
}

const returnedOf = sql`
  SELECT ARRAY(SELECT outdeck_event::text FROM returned) AS events,
         ARRAY(SELECT unnest(outdeck_messages)::text FROM returned) AS messages`;

/** What `handBack` would return. A row that the application has deleted since has nowhere to go back to. */
export async function findReturnable(db: Queryable, attachment: Attachment, page: UndeliveredPage): Promise<Returned> {
  const [found] = await db.query<Returned>(sql`
    WITH returned AS (
      SELECT whole.* FROM (${unsentEverywhere(attachment, page)}) whole
      JOIN ${theirTable(attachment)} ON ${locator(attachment.mapping).column} = whole.outdeck_row
    ) ${returnedOf}`);
  return found ?? { events: [], messages: [] };
}

/** Marks rows as unsent again and removes their messages. The caller holds the lanes of the page's queues. */
export async function handBack(
  tx: Transaction,
  attachment: Attachment,
  marker: Marker,
  page: UndeliveredPage,
): Promise<Returned> {
  const [returned = { events: [], messages: [] }] = await tx.query<Returned>(sql`
    WITH returned AS (
      UPDATE ${theirTable(attachment)} SET ${markAs(marker, 'unsent')}
      FROM (${unsentEverywhere(attachment, page)}) whole
      WHERE ${locator(attachment.mapping).column} = whole.outdeck_row
      RETURNING whole.*
    ) ${returnedOf}`);
  const ids = sql`ANY (${returned.messages}::bigint[])`;
  const freed = await tx.query<{ queue: string; keys: string[] }>(sql`
    WITH due AS (DELETE FROM outdeck.ready WHERE id = ${ids}),
      history AS (DELETE FROM outdeck.steps WHERE message_id = ${ids}),
      content AS (DELETE FROM outdeck.messages WHERE id = ${ids}),
      waiting AS (DELETE FROM outdeck.held WHERE id = ${ids} RETURNING queue, key, hold)
    SELECT queue, array_agg(DISTINCT key) AS keys FROM waiting WHERE key IS NOT NULL AND hold <> 'blocked' GROUP BY queue`);
  for (const { queue, keys } of freed) await releaseKeys(tx, queue, keys);
  return returned;
}
