import pg from 'pg';
import sql from 'sql-template-tag';
import { errorGroup, storableText } from '@/lib/domain/failures';
import type { JobOptions } from '@/lib/domain/jobs';
import type { Transaction } from '../database';
import { type JobName, messagesWithJobs, numberArray } from '../fragments';
import type { Lane } from './lanes';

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
  /** JSON text of `RouteLimits`. Null where the message before it in the claim has the same route. */
  route: string | null;
  size: number;
  /** The claim has reached its bound in bytes. */
  fills_batch: true | null;
  /** The line in which it must wait, if any. */
  line: string | null;
  /** Null when an earlier message of its key has failed or is blocked. */
  payload: string | null;
}

export interface RouteLimits {
  options?: JobOptions;
  maxBytes?: number | null;
  jobName?: string | null;
}

/** A lane's watermark, in positions: no ready message lies at or below it. Claims start there, past the dead rows. */
export interface Floor {
  settled: string;
  provisional: string;
  longWriters: string[];
}

export interface TakenLane extends Lane {
  floor: Floor;
  /** While the queue catches up with history, the highest position that may be sent. */
  upTo: string | null;
  /** Postgres's clock, which due times are measured against. */
  nowMs: number;
  resumedMs: number;
  isPaused: boolean;
  isFailing: boolean;
  maxDepth: number | null;
  throttledForMs: number;
  hasDueHolds: boolean;
  fair: boolean;
  /** Some of its messages wait in lines. */
  hasQueued: boolean;
  /** It has such messages or a paused tenant, so each claimed message must be checked. */
  mayWait: boolean;
  /** The caller's token for the receipt is still good, so its first claim came with the lane. */
  hasClaimed: boolean;
}

export const BATCH_ROWS = 1_000;
/** Under the 1 MB that every Redis takes in one argument, which is how a batch's job options travel. */
export const BATCH_BYTES = 900_000;

/** Locks a lane, or gives nothing while someone else has it. With `begin`, the same round trip opens the transaction. */
export async function takeLane(
  tx: Transaction,
  queue: string,
  { owner = '', begin }: { owner: string | undefined; begin: boolean },
): Promise<{ lane: TakenLane; claimed: Claimed[] } | undefined> {
  const opening = begin ? 'BEGIN ISOLATION LEVEL READ COMMITTED; SELECT outdeck.begin_lane_work();' : '';
  const values = [pg.escapeLiteral(queue), pg.escapeLiteral(owner), BATCH_ROWS, BATCH_BYTES];
  const [description, ...claimed] = await tx.script<Claimed>(
    `${opening} SELECT * FROM outdeck.take_lane(${values.join()})`,
  );
  return description?.payload ? { lane: JSON.parse(description.payload), claimed } : undefined;
}

/** Each claim reads from the floor again, so that it finds a transaction that committed late ahead of its successors. */
export function claim(
  tx: Transaction,
  queue: string,
  { settled, provisional, longWriters }: Floor,
  { upTo, maxRows, mayWait, passOver }: { upTo: string; maxRows: number; mayWait: boolean; passOver: string[] },
): Promise<Claimed[]> {
  return tx.query(sql`
    SELECT * FROM outdeck.claim(
      ${queue}, ${settled}, ${provisional}, ${longWriters}, ${upTo}, ${maxRows}, ${BATCH_BYTES}, ${mayWait}, ${numberArray(passOver)})`);
}

export async function readFloor(tx: Transaction, queue: string): Promise<Floor> {
  const [floor] = await tx.query<Floor>(sql`
    SELECT floor AS settled, provisional_floor AS provisional, long_writers AS "longWriters"
    FROM outdeck.lanes WHERE queue = ${queue}`);
  return floor as Floor;
}

/** Takes the messages with these jobs from wherever they wait. Even a purged one counts, because its job is in Redis. */
export function takeByJob(tx: Transaction, queue: string, jobs: readonly JobName[]): Promise<Taken[]> {
  return tx.query(sql`
    WITH named AS (
      SELECT ARRAY(SELECT id FROM (${messagesWithJobs(queue, jobs)}) m) AS ids
    ), due AS (
      DELETE FROM outdeck.ready WHERE id = ANY ((SELECT ids FROM named)::bigint[]) RETURNING id, position, due_at
    ), waiting AS (
      DELETE FROM outdeck.held WHERE id = ANY ((SELECT ids FROM named)::bigint[]) AND hold <> 'consumer'
      RETURNING id, position, coalesce(until, since)
    )
    SELECT id, position, date_part('epoch', due_at) * 1000 AS due_ms FROM (TABLE due UNION ALL TABLE waiting) taken`);
}

export interface SentBatch {
  queue: string;
  number: number;
  /** When Redis confirmed it, by Postgres's clock. */
  sentMs: number;
  messages: readonly Taken[];
}

export async function markSent(tx: Transaction, batches: readonly SentBatch[]): Promise<void> {
  if (batches.length === 0) return;
  const rows = batches.map(({ queue, number, sentMs, messages }) => ({
    queue,
    number,
    sent_ms: sentMs,
    ids: numberArray(messages.map((message) => message.id)),
    positions: numberArray(messages.map((message) => message.position)),
    relay_ms: numberArray(messages.map((message) => String(Math.max(0, Math.round(sentMs - message.due_ms))))),
  }));
  await tx.query(sql`
    INSERT INTO outdeck.sent (id, position, relay_ms, sent_at, batch, queue)
    SELECT unnest(ids), unnest(positions), unnest(relay_ms), to_timestamp(sent_ms / 1000), number, queue
    FROM json_to_recordset(${JSON.stringify(rows)}) batch(queue text, number bigint, sent_ms float8, ids bigint[], positions numeric[], relay_ms real[])`);
}

/** A claimed message that goes to `held` instead of being sent. */
export interface Setback {
  message: Claimed;
  /** Given for a message that only waits its turn. */
  line?: string;
  /** Absent for a message that is only queued or blocked. */
  error?: string;
  /** Absent when the relay gives up. */
  retryInMs?: number;
}

export async function holdBack(tx: Transaction, queue: string, setbacks: readonly Setback[]): Promise<void> {
  const rows = setbacks.map(({ message: { id, position, key, attempts, due_ms }, line, error, retryInMs }) =>
    error === undefined
      ? { id, position, key, attempts, ...(line ? { hold: 'queued', line, due_ms } : { hold: 'blocked' }) }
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
      INSERT INTO outdeck.held (id, position, key, attempts, hold, error, error_group, line, since, until, queue)
      SELECT id, position, key, attempts, hold, error, error_group, line, coalesce(to_timestamp(due_ms / 1000), now()),
             clock_timestamp() + retry_ms * interval '1 ms', ${queue}
      FROM json_to_recordset(${JSON.stringify(rows)}) AS s(
        id bigint, position numeric, key text, attempts smallint, hold outdeck.hold, error text, error_group text, line text,
        due_ms float8, retry_ms integer)
      RETURNING id, attempts, error
    )
    INSERT INTO outdeck.steps (message_id, kind, note, detail)
    SELECT id, 'attempt-failed', error, jsonb_build_object('attempt', attempts) FROM held WHERE error IS NOT NULL`);
}
