import sql from 'sql-template-tag';
import type { RunStatus } from '@/lib/domain/runs';
import type { Queryable, Transaction } from '../database';
import { type RunRecord, runColumns } from './records';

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
