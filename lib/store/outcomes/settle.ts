import sql from 'sql-template-tag';
import { errorGroup, storableText } from '@/lib/domain/failures';
import type { JobTimes } from '@/lib/domain/finish';
import type { Queryable } from '../database';
import { idArray } from '../fragments';
import { countFinishes } from './finishes';
import type { Followed } from './followed';

// A job can be lost and sent again after its state was read. Its message then has a new batch number, so the
// statements on `sent` compare that number and leave such a message alone.

const MAX_STACK_LENGTH = 8_000;

/**
 * Settles messages and counts their jobs. `unseenForMs` is how long ago those without a time can have ended, or null
 * if nobody knows.
 */
export async function settle(
  db: Queryable,
  messages: readonly (Followed & JobTimes)[],
  outcome: 'completed' | 'gone',
  unseenForMs: number | null,
): Promise<void> {
  if (messages.length === 0) return;
  const newestBatch = Math.max(...messages.map((message) => message.batch ?? 0));
  const ids = idArray(messages.map((message) => message.id));
  // Looking a time up by id needs no join, for which the planner might read all of `sent`.
  const times = JSON.stringify(
    Object.fromEntries(messages.map(({ id, startedMs, endedMs }) => [id, [startedMs, endedMs]])),
  );
  await db.query(sql`
    WITH ended AS (
      UPDATE outdeck.sent SET outcome = ${outcome}, (started_at, finished_at) = (
        SELECT to_timestamp((pair ->> 0)::float8 / 1000), to_timestamp((pair ->> 1)::float8 / 1000)
        FROM (SELECT ${times}::jsonb -> id::text AS pair) own)
      WHERE id = ANY (${ids}) AND batch <= ${newestBatch}
        AND (outcome IS NULL OR outcome = 'gone' AND ${outcome === 'completed'})
      RETURNING *, outcome::text AS ending
    ) ${countFinishes(sql`ended`, unseenForMs)}`);
}

export interface ConsumerFailure extends JobTimes {
  message: Followed;
  error: string;
  stack: string | null;
  attempts: number | null;
}

export async function recordConsumerFailures(
  db: Queryable,
  failures: readonly ConsumerFailure[],
  unseenForMs: number | null = 0,
): Promise<void> {
  if (failures.length === 0) return;
  const rows = failures.map(({ message: { id, batch }, error, stack, attempts, startedMs, endedMs }) => {
    const text = error.trim() || 'The job failed without a message.';
    return {
      id,
      batch,
      attempts: Math.min(attempts ?? 0, 32_767),
      error: storableText(text),
      error_group: errorGroup(text),
      stack: stack && storableText(stack, MAX_STACK_LENGTH),
      started_at: startedMs && new Date(startedMs),
      finished_at: endedMs && new Date(endedMs),
    };
  });
  await db.query(sql`
    WITH failure AS (
      SELECT * FROM json_to_recordset(${JSON.stringify(rows)})
        AS f(id bigint, batch bigint, attempts smallint, error text, error_group text, stack text, started_at timestamptz, finished_at timestamptz)
    ), taken AS (
      DELETE FROM outdeck.sent s USING failure f
      WHERE s.id = ANY (ARRAY(SELECT id FROM failure)) AND s.id = f.id AND s.batch = f.batch
      RETURNING f.*, s.queue, s.position, s.sent_at, s.relay_ms, 'failed' AS ending
    ), counted AS (${countFinishes(sql`taken`, unseenForMs)}
    ), held AS (
      INSERT INTO outdeck.held (id, hold, queue, key, position, sent_at, attempts, error, error_group, stack)
      SELECT id, 'consumer', queue, NULL, position, sent_at,
             attempts, error, error_group, stack
      FROM taken
    )
    INSERT INTO outdeck.steps (message_id, at, kind, note, detail)
    SELECT id, greatest(sent_at, least(now(), finished_at)), 'consumer-failed', error,
      jsonb_strip_nulls(jsonb_build_object('sentAt', sent_at, 'relayMs', relay_ms, 'startedAt', started_at, 'attempts', attempts))
    FROM taken`);
}

/** Makes consumer failures sent again, because someone retried their jobs in BullMQ. */
export async function recover(
  db: Queryable,
  messages: readonly Followed[],
  batch: number,
  outcome: 'completed' | null,
): Promise<void> {
  if (messages.length === 0) return;
  await db.query(sql`
    WITH taken AS (
      DELETE FROM outdeck.held WHERE id = ANY (${messages.map((message) => message.id)}::bigint[]) AND hold = 'consumer'
      RETURNING *
    ), sent AS (
      INSERT INTO outdeck.sent (id, sent_at, batch, outcome, queue, position)
      SELECT id, coalesce(sent_at, since), ${batch}, ${outcome}, queue, position FROM taken
    )
    INSERT INTO outdeck.steps (message_id, kind) SELECT id, 'consumer-recovered' FROM taken`);
}
