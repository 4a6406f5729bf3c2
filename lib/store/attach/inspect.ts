import sql, { empty, join, type Sql } from 'sql-template-tag';
import type { Mapping } from '@/lib/domain/attach/mapping';
import type { Column, Table } from '@/lib/domain/attach/table';
import type { Figures, MarkerChange, PreviewJob } from '@/lib/domain/attach/views';
import { type Database, isLockTimeout, isStatementTimeout } from '../database';
import { asEvents, rowFields } from './events';
import { inTheirZone, isDue, isSent, isUnsent, type Source, sendingOrder, theirs, theirTable } from './source';

export const COUNT_LIMIT = 250_000;
const SAMPLE_ROWS = 100;
const PREVIEW_JOBS = 5;

/** A read of the application's table that cannot write to it, nor take long. Undefined if it ran out of time. */
async function readBriefly<Row extends object>(
  db: Database,
  statement: Sql,
  mapping?: Mapping,
): Promise<Row[] | undefined> {
  try {
    return await db.transaction(async (tx) => {
      await tx.script(`SET TRANSACTION READ ONLY; SET LOCAL statement_timeout = '5s'; SET LOCAL lock_timeout = '500ms';
        SET LOCAL jit = off; ${mapping ? inTheirZone(mapping) : ''}`);
      return tx.query<Row>(statement);
    });
  } catch (error) {
    if (isStatementTimeout(error) || isLockTimeout(error)) return undefined;
    throw error;
  }
}

/** The columns with samples: the first rows' text, and every value of a column that may be a status. */
export async function sampleColumns(db: Database, table: Table, statuses: readonly Column[]): Promise<Column[]> {
  const samplesOf = (column: Column): Sql => {
    const value = sql`left(${theirs(column.name)}::text, 255) FROM ${theirTable(table)}`;
    if (column.kind !== 'enum' && statuses.includes(column)) return sql`SELECT DISTINCT ${value} LIMIT ${SAMPLE_ROWS}`;
    return column.kind === 'text' ? sql`SELECT ${value} LIMIT ${SAMPLE_ROWS}` : sql`SELECT NULL::text`;
  };
  const lists = table.columns.map((column) => sql`to_json(array_remove(ARRAY(${samplesOf(column)}), NULL))`);
  const found = await readBriefly<{ samples: string[][] }>(
    db,
    sql`SELECT ARRAY[${join([...lists, sql`NULL::json`])}] AS samples`,
  );
  return table.columns.map((column, index) => ({ ...column, samples: found?.[0]?.samples[index] ?? [] }));
}

interface Counted {
  pending: number;
  overdue: number;
  sent: number;
  lag: number | null;
}

/** Counts up to a bound. Beyond it, the sent rows are estimated from the planner's statistics. */
export async function countRows(
  db: Database,
  source: Source,
  { estimatedRows, overdueSeconds }: { estimatedRows: number; overdueSeconds: number },
): Promise<Figures | undefined> {
  const { marker, created, due } = source.mapping;
  if (!marker) return { pending: null, overdue: null, sent: null, lagSeconds: null, estimated: [] };
  const sentRows = sql`SELECT FROM ${theirTable(source)} WHERE ${isSent(marker)} LIMIT ${COUNT_LIMIT}`;
  const [counted] =
    (await readBriefly<Counted>(
      db,
      sql`
      SELECT count(*)::int AS pending, (SELECT count(*)::int FROM (${sentRows}) marked) AS sent,
        count(*) FILTER (WHERE since < now() - ${overdueSeconds} * interval '1 s')::int AS overdue,
        extract(epoch FROM now() - min(since) FILTER (WHERE isfinite(since)))::float8 AS lag
      FROM (
        SELECT greatest(${theirs(created)}::timestamptz, ${theirs(due)}::timestamptz) AS since
        FROM ${theirTable(source)} WHERE ${isUnsent(source.mapping)} LIMIT ${COUNT_LIMIT}
      ) unsent`,
      source.mapping,
    )) ?? [];
  if (!counted) return undefined;
  const cut = counted.pending === COUNT_LIMIT;
  const large = counted.sent === COUNT_LIMIT;
  const timed = created !== null || counted.pending === 0;
  return {
    pending: counted.pending,
    overdue: timed ? counted.overdue : null,
    sent: large && !cut ? Math.max(COUNT_LIMIT, Math.round(estimatedRows) - counted.pending) : counted.sent,
    lagSeconds: timed ? Math.max(0, Math.round((counted.lag ?? 0) * 10) / 10) : null,
    estimated: [...(cut ? (['pending', 'overdue'] as const) : []), ...(large ? (['sent'] as const) : [])],
  };
}

/** Counts the rows that a new mapping would send again, or never. `old` is undefined if its marker's column is gone. */
export async function countMarkerChange(db: Database, source: Source, old: Mapping | undefined): Promise<MarkerChange> {
  const count = (condition: Sql): Sql =>
    sql`(SELECT count(*)::int FROM (SELECT FROM ${theirTable(source)} WHERE ${condition} LIMIT ${COUNT_LIMIT}) found)`;
  const unsent = isUnsent(source.mapping);
  const resent = count(old?.marker ? sql`${unsent} AND ${isSent(old.marker)}` : unsent);
  const abandoned = old ? count(sql`${isUnsent(old)} AND ${unsent} IS NOT TRUE`) : sql`NULL`;
  const statement = sql`SELECT ${resent} AS resent, ${abandoned} AS abandoned`;
  const [counted = { resent: null, abandoned: null }] =
    (await readBriefly<Omit<MarkerChange, 'exact'>>(db, statement)) ?? [];
  return { ...counted, exact: !Object.values(counted).includes(COUNT_LIMIT) };
}

/** The jobs that the first unsent rows would become, or that any few rows would. */
export async function previewJobs(db: Database, source: Source, rows: 'unsent' | 'any'): Promise<PreviewJob[]> {
  const { mapping } = source;
  const first =
    rows === 'unsent' ? sql`WHERE ${isUnsent(mapping)} AND ${isDue(mapping)} ORDER BY ${sendingOrder(mapping)}` : empty;
  const picked = sql`(
    SELECT *, row_number() OVER () AS rank
    FROM (SELECT ${rowFields(source)} FROM ${theirTable(source)} ${first} LIMIT ${PREVIEW_JOBS}) few) ranked`;
  const jobs = await readBriefly<Omit<PreviewJob, 'options'>>(
    db,
    sql`
    SELECT row_id AS "rowId", coalesce(job_name, topic) AS name, key, tenant, left(payload, 2000) AS data, problem,
      ARRAY(SELECT DISTINCT coalesce(${mapping.queue}, routed.queue) FROM outdeck.resolve(topic) routed) AS queues
    FROM (${asEvents(source, picked)}) events ORDER BY rank`,
    mapping,
  );
  return (jobs ?? []).map((job) => ({ ...job, options: mapping.jobOptions }));
}
