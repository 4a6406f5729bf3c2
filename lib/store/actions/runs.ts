import sql, { type Sql } from 'sql-template-tag';
import type { Erasing, Unreached } from '@/lib/domain/erasure';
import type { Counts, EffectCode, SkipCode } from '@/lib/domain/run-wording';
import type { Action, Run, RunOptions, RunStatus } from '@/lib/domain/runs';
import type { Queryable, Transaction } from '../database';
import type { Prisma } from '../generated/client';
import type { Frozen } from './freeze';

const PREVIEW_KEPT_MS = 3_600_000;
const FINISHED_KEPT_MS = 30 * 86_400_000;
const CHANGED_IDS_KEPT_MS = 365 * 86_400_000;
/** A rate-limited run that fell behind may catch up by this much. */
const CATCH_UP_MS = 100;

const omit = { latestBornIds: true, lowId: true, highId: true, requestId: true, requestDigest: true } as const;
type Row = Prisma.RunGetPayload<{ omit: typeof omit }>;

interface Typed {
  id: string;
  action: Action;
  status: RunStatus;
  options: RunOptions;
  skipped: Counts<SkipCode>;
  /** Until the run starts, a forecast. */
  effects: Counts<EffectCode>;
  sample: Run['sample'];
  erasing: Erasing | null;
  unreached: Unreached;
}

export interface RunRecord extends Omit<Row, keyof Typed>, Typed {
  /** Until the next step is allowed. Negative for the time since then. */
  dueInMs: number;
}

/** Several processes work on one run, so all its times come from Postgres's clock. */
async function clock(db: Queryable): Promise<Date> {
  const [row] = await db.query<{ now: Date }>(sql`SELECT clock_timestamp() AS now`);
  return row?.now as Date;
}

const later = (moment: Date, milliseconds: number): Date => new Date(moment.getTime() + milliseconds);

function toRecord(row: Row, now: Date): RunRecord {
  return { ...(row as Row & Omit<Typed, 'id'>), id: String(row.id), dueInMs: row.nextAt.getTime() - now.getTime() };
}

const expiredAt = (now: Date): Prisma.RunWhereInput => ({
  OR: [
    { status: 'preview', createdAt: { lt: later(now, -PREVIEW_KEPT_MS) } },
    { finishedAt: { not: null, lt: later(now, -FINISHED_KEPT_MS) } },
  ],
});

async function findRuns(
  db: Queryable,
  where: Prisma.RunWhereInput,
  take: number,
  order: 'asc' | 'desc' = 'asc',
): Promise<RunRecord[]> {
  const now = await clock(db);
  const rows = await db.records(({ run }) =>
    run.findMany({ where: { ...where, NOT: expiredAt(now) }, omit, take, orderBy: { id: order } }),
  );
  return rows.map((row) => toRecord(row, now));
}

export interface RequestIdentity {
  requestId: string;
  requestDigest: string;
}

export async function findRun(db: Queryable, by: string | RequestIdentity): Promise<RunRecord | undefined> {
  return (await findRuns(db, typeof by === 'string' ? { id: BigInt(by) } : by, 1))[0];
}

export function runsWithStatus(db: Queryable, statuses: RunStatus[]): Promise<RunRecord[]> {
  return findRuns(db, { status: { in: statuses } }, 200);
}

export function finishedRuns(db: Queryable, before: string | undefined, limit: number): Promise<RunRecord[]> {
  const older = before ? { id: { lt: BigInt(before) } } : {};
  return findRuns(db, { status: { in: ['done', 'cancelled'] }, ...older }, limit, 'desc');
}

/** The restore that has undone a finished purge, or is undoing it. */
export async function findUndo(db: Queryable, { id, finishedAt }: RunRecord): Promise<RunRecord | undefined> {
  if (!finishedAt) return undefined;
  const options = { path: ['undo'], equals: id };
  const where = { id: { gt: BigInt(id) }, createdAt: { gte: finishedAt }, options };
  return (await findRuns(db, { ...where, status: { in: ['running', 'paused', 'done'] } }, 1))[0];
}

async function update(db: Queryable, id: string, data: (now: Date) => Prisma.RunUpdateInput): Promise<RunRecord> {
  const now = await clock(db);
  return toRecord(await db.records(({ run }) => run.update({ where: { id: BigInt(id) }, data: data(now), omit })), now);
}

type NewRun = Pick<RunRecord, 'action' | 'query' | 'reason' | 'options' | 'actor'> & Partial<RequestIdentity>;

/** Fails with a unique violation if another run has the request id. */
export async function insertRun(tx: Transaction, data: NewRun): Promise<string> {
  const createdAt = await clock(tx);
  const { id } = await tx.records(({ run }) => run.create({ data: { ...data, createdAt }, select: { id: true } }));
  return String(id);
}

/** What an action may add to a preview, or replace in it. */
export type Prepared = Partial<
  Pick<RunRecord, 'delivery' | 'oldestKeptAt' | 'query' | 'reason' | 'effects' | 'unreached'>
> & { erasing?: Erasing };
type Preview = Omit<Frozen, 'sampleIds'> & Prepared & Pick<RunRecord, 'sample'>;

export function savePreview(
  tx: Transaction,
  id: string,
  { lowId, highId, erasing, ...preview }: Preview,
): Promise<RunRecord> {
  const range = lowId && highId ? { lowId: BigInt(lowId), highId: BigInt(highId) } : {};
  return update(tx, id, () => ({
    ...preview,
    ...range,
    erasing: erasing as object | undefined,
    history: preview.effects['history-deleted'],
  }));
}

export async function deletePreview(db: Queryable, id: string): Promise<boolean> {
  return (await db.records(({ run }) => run.deleteMany({ where: { id: BigInt(id), status: 'preview' } }))).count > 0;
}

/** Deletes a batch of previews that nobody started, of runs that ended long ago, and of the ids that old runs changed. */
export async function deleteExpiredRuns(db: Queryable): Promise<number> {
  const now = await clock(db);
  const oldIds = { at: { lt: later(now, -CHANGED_IDS_KEPT_MS) } };
  return db.records(async ({ run, runMessages }) => {
    const runs = await run.deleteMany({ where: expiredAt(now), limit: 100 });
    return runs.count + (await runMessages.deleteMany({ where: oldIds, limit: 100 })).count;
  });
}

/** Locks a run and reads it, which waits for a step that is under way. Prisma has no locking read. */
export async function lockRun(tx: Transaction, id: string): Promise<RunRecord | undefined> {
  await tx.query(sql`SELECT FROM outdeck.runs WHERE id = ${id} FOR NO KEY UPDATE`);
  return findRun(tx, id);
}

/** Saves a locked run after a step. `restMs` is the time that the rate limit allots to the work just done. */
export function saveProgress(tx: Transaction, run: RunRecord, restMs: number): Promise<RunRecord> {
  const { status, cursor, changed, skipped, effects, actor, reason, options, startedAt, nextAt } = run;
  return update(tx, run.id, (now) => ({
    ...{ status, cursor, changed, skipped, effects, actor, reason, options, note: null },
    startedAt: startedAt ?? now,
    finishedAt: status === 'done' ? now : null,
    nextAt: later(startedAt ? later(now, Math.max(nextAt.getTime() - now.getTime(), -CATCH_UP_MS)) : now, restMs),
  }));
}

/** The sample goes, because it has the erased messages' keys. */
export async function saveErasing(
  tx: Transaction,
  id: string,
  erasing: Erasing | null,
  unreached: Unreached,
): Promise<void> {
  await tx.query(sql`
    UPDATE outdeck.runs SET erasing = ${erasing && JSON.stringify(erasing)}, unreached = ${JSON.stringify(unreached)}, sample = '[]'
    WHERE id = ${id}`);
}

export type StatusChange = Pick<RunRecord, 'status'> &
  Partial<Pick<RunRecord, 'note' | 'acceptedFailures' | 'options' | 'effects'>>;

/** The caller has locked the run. */
export async function changeStatus(tx: Transaction, id: string, change: StatusChange): Promise<RunRecord> {
  if (change.status === 'cancelled') await tx.query(sql`UPDATE outdeck.runs SET erasing = NULL WHERE id = ${id}`);
  return update(tx, id, (now) => ({
    note: null,
    ...change,
    nextAt: now,
    finishedAt: change.status === 'cancelled' ? now : null,
  }));
}

export async function postpone(db: Queryable, id: string, forMs: number, note: string): Promise<void> {
  const data = { nextAt: later(await clock(db), forMs), note };
  await db.records(({ run }) => run.updateMany({ where: { id: BigInt(id), status: 'running' }, data }));
}

/** True for a message that retention must keep: its id lies in the range of a live run. */
export function isKeptForRun(messageId: Sql): Sql {
  return sql`coalesce(${messageId} <@ (
    SELECT range_agg(int8range(low_id, high_id, '[]')) FROM outdeck.runs
    WHERE low_id IS NOT NULL AND status IN ('running', 'paused', 'canary')
  ), false)`;
}
