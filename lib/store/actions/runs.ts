import sql, { type Sql } from 'sql-template-tag';
import type { Counts, EffectCode, SkipCode } from '@/lib/domain/eligibility';
import type { Action, Run, RunOptions, RunStatus } from '@/lib/domain/runs';
import type { Queryable, Transaction } from '../database';
import type { Frozen } from './freeze';

export interface RunRecord {
  id: string;
  action: Action;
  status: RunStatus;
  query: string | null;
  reason: string | null;
  options: RunOptions;
  actor: string;
  createdAt: Date;
  startedAt: Date | null;
  finishedAt: Date | null;
  /** Until the next chunk is allowed. Negative for the time since then. */
  dueInMs: number;
  expired: boolean;
  matched: number;
  items: number;
  cursor: number;
  changed: number;
  history: number;
  skipped: Counts<SkipCode>;
  effects: Counts<EffectCode>;
  sample: Run['sample'];
  oldestKeptAt: Date | null;
  note: string | null;
  delivery: string;
  firstBornId: string | null;
  acceptedFailures: number;
}

const isExpired = sql`CASE status WHEN 'preview' THEN created_at < now() - interval '1 hour'
                                  ELSE coalesce(finished_at < now() - interval '30 days', false) END`;

export const runColumns = sql`
  id, action, status, query, reason, options, actor, created_at AS "createdAt", started_at AS "startedAt",
  finished_at AS "finishedAt", date_part('epoch', next_at - clock_timestamp()) * 1000 AS "dueInMs",
  ${isExpired} AS expired, matched, items, cursor, changed, history, skipped, effects, sample,
  oldest_kept_at AS "oldestKeptAt", note, delivery, first_born_id AS "firstBornId",
  accepted_failures AS "acceptedFailures"`;

export interface Request {
  id: string;
  digest: string;
}

type NewRun = Pick<RunRecord, 'action' | 'query' | 'reason' | 'options' | 'actor'> & { request: Request | undefined };

/** Undefined where a run with this request id exists. It waits for one that is still being frozen. */
export async function insertRun(db: Queryable, run: NewRun): Promise<string | undefined> {
  const [row] = await db.query<{ id: string }>(sql`
    INSERT INTO outdeck.runs (action, request_id, request_digest, query, reason, options, actor, delivery)
    VALUES (${run.action}, ${run.request?.id ?? null}, ${run.request?.digest ?? null}, ${run.query}, ${run.reason},
            ${JSON.stringify(run.options)}, ${run.actor},
            CASE WHEN ${run.action === 'replay'} THEN nextval('outdeck.deliveries') END)
    ON CONFLICT (request_id) DO NOTHING RETURNING id`);
  return row?.id;
}

export async function savePreview(
  db: Queryable,
  id: string,
  frozen: Frozen,
  sample: Run['sample'],
): Promise<RunRecord> {
  const [run] = await db.query<RunRecord>(sql`
    UPDATE outdeck.runs
    SET matched = ${frozen.matched}, items = ${frozen.items}, history = ${frozen.history},
        skipped = ${JSON.stringify(frozen.skipped)}, effects = ${JSON.stringify({ released: frozen.followers })},
        sample = ${JSON.stringify(sample)}, low_id = ${frozen.lowId}, high_id = ${frozen.highId},
        oldest_kept_at = CASE action WHEN 'replay' THEN (SELECT sent_at FROM outdeck.sent ORDER BY id LIMIT 1) END
    WHERE id = ${id} RETURNING ${runColumns}`);
  return run as RunRecord;
}

export async function findRun(
  db: Queryable,
  by: { id: string } | { request: Request },
): Promise<RunRecord | undefined> {
  const named =
    'id' in by ? sql`id = ${by.id}` : sql`request_id = ${by.request.id} AND request_digest = ${by.request.digest}`;
  return (await db.query<RunRecord>(sql`SELECT ${runColumns} FROM outdeck.runs WHERE ${named}`))[0];
}

export function runsWithStatus(db: Queryable, statuses: RunStatus[]): Promise<RunRecord[]> {
  return db.query(sql`SELECT ${runColumns} FROM outdeck.runs WHERE status = ANY(${statuses}) ORDER BY id LIMIT 200`);
}

export function finishedRuns(db: Queryable, before: string | undefined, limit: number): Promise<RunRecord[]> {
  return db.query(sql`
    SELECT ${runColumns} FROM outdeck.runs
    WHERE status IN ('done', 'cancelled') AND (${before ?? null}::bigint IS NULL OR id < ${before ?? null})
    ORDER BY id DESC LIMIT ${limit}`);
}

export async function deletePreview(db: Queryable, id: string): Promise<boolean> {
  return (
    (await db.query(sql`DELETE FROM outdeck.runs WHERE id = ${id} AND status = 'preview' RETURNING id`)).length > 0
  );
}

/** Deletes a batch of previews that nobody started and of runs that ended long ago. */
export async function deleteExpiredRuns(db: Queryable): Promise<number> {
  const deleted = await db.query(sql`
    WITH old AS (SELECT id FROM outdeck.runs WHERE ${isExpired} LIMIT 100 FOR UPDATE SKIP LOCKED)
    DELETE FROM outdeck.runs USING old WHERE runs.id = old.id RETURNING runs.id`);
  return deleted.length;
}

/** Locks the run if it still stands as it was read. Of two processes that read the same cursor, one gets it. */
export async function lockUnmoved(tx: Transaction, run: RunRecord): Promise<boolean> {
  const locked = await tx.query(sql`
    SELECT FROM outdeck.runs WHERE id = ${run.id} AND status = ${run.status} AND cursor = ${run.cursor} FOR UPDATE`);
  return locked.length > 0;
}

export async function markStarted(tx: Transaction, run: RunRecord): Promise<void> {
  await tx.query(sql`
    UPDATE outdeck.runs
    SET started_at = now(), next_at = now(), actor = ${run.actor}, reason = ${run.reason},
        options = ${JSON.stringify(run.options)}
    WHERE id = ${run.id}`);
}

/** Saves the cursor and the totals. `restMs` is the time that the rate limit allots to the work just done. */
export async function saveProgress(tx: Transaction, run: RunRecord, restMs: number): Promise<RunRecord> {
  const [saved] = await tx.query<RunRecord>(sql`
    UPDATE outdeck.runs
    SET status = ${run.status}, cursor = ${run.cursor}, changed = ${run.changed}, note = NULL,
        skipped = ${JSON.stringify(run.skipped)}, effects = ${JSON.stringify(run.effects)},
        finished_at = CASE WHEN ${run.status === 'done'} THEN now() END,
        next_at = greatest(next_at, now() - interval '100 ms') + ${restMs} * interval '1 ms'
    WHERE id = ${run.id} RETURNING ${runColumns}`);
  return saved as RunRecord;
}

export interface StatusChange {
  from: RunStatus[];
  to: RunStatus;
  note?: string;
  acceptedFailures?: number;
  ratePerSecond?: number | undefined;
}

/** Undefined where the run's status is none of `from`. It waits for a chunk that is under way. */
export async function changeStatus(db: Queryable, id: string, change: StatusChange): Promise<RunRecord | undefined> {
  const [run] = await db.query<RunRecord>(sql`
    UPDATE outdeck.runs
    SET status = ${change.to}, note = ${change.note ?? null}, next_at = now(),
        finished_at = CASE WHEN ${change.to === 'cancelled'} THEN now() END,
        accepted_failures = coalesce(${change.acceptedFailures ?? null}, accepted_failures),
        options = options || ${JSON.stringify({ ratePerSecond: change.ratePerSecond })}
    WHERE id = ${id} AND status = ANY(${change.from}) RETURNING ${runColumns}`);
  return run;
}

export async function postpone(db: Queryable, id: string, forMs: number, note: string): Promise<void> {
  await db.query(sql`
    UPDATE outdeck.runs SET next_at = now() + ${forMs} * interval '1 ms', note = ${note}
    WHERE id = ${id} AND status = 'running'`);
}

/** True for a message that retention must keep: its id lies in the range of a live run. */
export function isKeptForRun(messageId: Sql): Sql {
  return sql`coalesce(${messageId} <@ (
    SELECT range_agg(int8range(low_id, high_id, '[]')) FROM outdeck.runs
    WHERE low_id IS NOT NULL AND status IN ('running', 'paused', 'canary')
  ), false)`;
}
