import sql from 'sql-template-tag';
import { errorGroup, storableText } from '@/lib/domain/failures';
import type { Queryable } from '../database';
import { idArray } from '../fragments';
import type { Followed } from './followed';

// A job can be lost and sent again after its state was read. Its message then has a new batch number, so the
// statements on `sent` compare that number and leave such a message alone.

const MAX_STACK_LENGTH = 8_000;

export async function settle(
  db: Queryable,
  messages: readonly Followed[],
  outcome: 'completed' | 'gone',
): Promise<void> {
  if (messages.length === 0) return;
  const newestBatch = Math.max(...messages.map((message) => message.batch ?? 0));
  await db.query(sql`
    UPDATE outdeck.sent SET outcome = ${outcome}
    WHERE id = ANY (${idArray(messages.map((message) => message.id))}) AND batch <= ${newestBatch}
      AND (outcome IS NULL OR outcome = 'gone' AND ${outcome === 'completed'})`);
}

export interface ConsumerFailure {
  message: Followed;
  error: string;
  stack: string | null;
  attempts: number | null;
}

export async function recordConsumerFailures(db: Queryable, failures: readonly ConsumerFailure[]): Promise<void> {
  if (failures.length === 0) return;
  const rows = failures.map(({ message: { id, batch }, error, stack, attempts }) => {
    const text = error.trim() || 'The job failed without a message.';
    return {
      id,
      batch,
      attempts: Math.min(attempts ?? 0, 32_767),
      error: storableText(text),
      error_group: errorGroup(text),
      stack: stack && storableText(stack, MAX_STACK_LENGTH),
    };
  });
  await db.query(sql`
    WITH failure AS (
      SELECT * FROM json_to_recordset(${JSON.stringify(rows)})
        AS f(id bigint, batch bigint, attempts smallint, error text, error_group text, stack text)
    ), taken AS (
      DELETE FROM outdeck.sent s USING failure f
      WHERE s.id = ANY (ARRAY(SELECT id FROM failure)) AND s.id = f.id AND s.batch = f.batch
      RETURNING f.*, s.queue, s.position, s.sent_at
    ), held AS (
      INSERT INTO outdeck.held (id, hold, queue, key, position, sent_at, attempts, error, error_group, stack)
      SELECT id, 'consumer', queue, NULL, position, sent_at,
             attempts, error, error_group, stack
      FROM taken
    )
    INSERT INTO outdeck.steps (message_id, kind, note, detail)
    SELECT id, 'consumer-failed', error, jsonb_build_object('sentAt', sent_at, 'attempts', attempts) FROM taken`);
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
