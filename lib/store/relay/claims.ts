import sql from 'sql-template-tag';
import { errorGroup, storableText } from '@/lib/domain/failures';
import type { Transaction } from '../database';
import { idArray, type JobName, messagesWithJobs, numberArray } from '../fragments';

/** A message taken out of `ready`, which the same transaction must mark as sent or hold. */
export interface Taken {
  id: string;
  position: string;
  due_ms: number;
}

export interface Claimed extends Taken {
  attempts: number;
  job_id: string;
  topic: string;
  key: string | null;
  tenant: string | null;
  /** JSON text. */
  headers: string | null;
  /** JSON text of `JobOverrides`. */
  job: string | null;
  route_id: number | null;
  size: number;
  /** Null when an earlier message of its key is held. */
  payload: string | null;
}

export interface ClaimBounds {
  after: string;
  upTo: string;
  maxRows: number;
  maxBytes: number;
  checkKeys: boolean;
}

export function claim(tx: Transaction, queue: string, bounds: ClaimBounds): Promise<Claimed[]> {
  const { after, upTo, maxRows, maxBytes, checkKeys } = bounds;
  return tx.query(sql`SELECT * FROM outdeck.claim(${queue}, ${after}, ${upTo}, ${maxRows}, ${maxBytes}, ${checkKeys})`);
}

/** Takes the messages with these jobs from wherever they wait. A purged one counts: its job is in Redis. */
export function takeByJob(tx: Transaction, queue: string, jobs: readonly JobName[]): Promise<Taken[]> {
  return tx.query(sql`
    WITH named AS (
      SELECT ARRAY(SELECT id FROM (${messagesWithJobs(queue, jobs)}) m) AS ids
    ), due AS (
      DELETE FROM outdeck.ready WHERE id = ANY ((SELECT ids FROM named)::bigint[]) RETURNING id, position, due_at
    ), waiting AS (
      DELETE FROM outdeck.held WHERE id = ANY ((SELECT ids FROM named)::bigint[]) AND hold = 'discarded' RETURNING id, position, since
    )
    SELECT id, position, date_part('epoch', due_at) * 1000 AS due_ms FROM (TABLE due UNION ALL TABLE waiting) taken`);
}

export async function markSent(
  tx: Transaction,
  queue: string,
  batch: number,
  messages: readonly Taken[],
): Promise<void> {
  const ids = idArray(messages.map((message) => message.id));
  const positions = numberArray(messages.map((message) => message.position));
  await tx.query(sql`
    INSERT INTO outdeck.sent (id, position, sent_at, batch, queue)
    SELECT unnest(${ids}), unnest(${positions}::numeric[]), statement_timestamp(), ${batch}, ${queue}`);
}

export interface Setback {
  message: Claimed;
  /** Absent for a message that is only blocked. */
  error?: string;
  /** Absent when the relay gives up. */
  retryInMs?: number;
}

export async function holdBack(tx: Transaction, queue: string, setbacks: readonly Setback[]): Promise<void> {
  const rows = setbacks.map(({ message: { id, position, key, attempts }, error, retryInMs }) =>
    error === undefined
      ? { id, position, key, attempts, hold: 'blocked' }
      : {
          id,
          position,
          key,
          attempts: attempts + 1,
          hold: retryInMs === undefined ? 'failed' : 'retrying',
          error: storableText(error),
          error_group: errorGroup(error),
          retry_ms: retryInMs,
        },
  );
  await tx.query(sql`
    WITH held AS (
      INSERT INTO outdeck.held (id, position, key, attempts, hold, error, error_group, until, queue)
      SELECT id, position, key, attempts, hold, error, error_group, clock_timestamp() + retry_ms * interval '1 ms', ${queue}
      FROM json_to_recordset(${JSON.stringify(rows)}) AS s(
        id bigint, position numeric, key text, attempts smallint, hold outdeck.hold, error text, error_group text, retry_ms integer)
      RETURNING id, attempts, error
    )
    INSERT INTO outdeck.steps (message_id, kind, note, detail)
    SELECT id, 'attempt-failed', error, jsonb_build_object('attempt', attempts) FROM held WHERE error IS NOT NULL`);
}
