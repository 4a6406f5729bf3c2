import pg from 'pg';
import sql, { empty, join, raw, type Sql } from 'sql-template-tag';
import type { Mapping, Marker } from '@/lib/domain/attach/mapping';
import type { TableName } from '@/lib/domain/attach/table';

// SQL for an application's table, which every statement calls `theirs`. Names are always quoted as identifiers.

export interface Source extends TableName {
  mapping: Mapping;
}

export function qualifiedName({ schema, name }: TableName): string {
  return `${pg.escapeIdentifier(schema)}.${pg.escapeIdentifier(name)}`;
}

/** A statement after which the transaction reads and writes timestamps without a zone as the application does. */
export function inTheirZone({ timeZone }: Mapping): string {
  return `SET LOCAL TIME ZONE ${pg.escapeLiteral(timeZone)}`;
}

export function theirTable(table: TableName): Sql {
  return raw(`${qualifiedName(table)} AS theirs`);
}

export function theirs(column: string | null): Sql {
  return raw(column === null ? 'NULL' : `theirs.${pg.escapeIdentifier(column)}`);
}

/** Statuses are literals, so that they take the column's type and match a partial index. */
function markerIsUnsent(marker: Marker): string {
  const column = pg.escapeIdentifier(marker.column);
  if (marker.kind === 'time') return `${column} IS NULL`;
  if (marker.kind === 'status') return `${column} IN (${marker.pending.map(pg.escapeLiteral).join(', ')})`;
  return `(${column} = false OR ${column} IS NULL)`;
}

export function isUnsent({ marker, skip }: Mapping): Sql {
  if (!marker) return sql`true`;
  return sql`(${raw(markerIsUnsent(marker))} AND ${theirs(skip)} IS NULL)`;
}

export function isSent(marker: Marker): Sql {
  if (marker.kind === 'time') return sql`${theirs(marker.column)} IS NOT NULL`;
  return sql`${theirs(marker.column)} = ${raw(marker.kind === 'status' ? pg.escapeLiteral(marker.sent) : 'true')}`;
}

export function isDue({ due }: Mapping): Sql {
  return due === null ? sql`true` : sql`(${theirs(due)} IS NULL OR ${theirs(due)} <= now())`;
}

/** The SET list that marks a row as sent, or as unsent again. */
export function markAs(marker: Marker, state: 'sent' | 'unsent'): Sql {
  const time = state === 'sent' ? 'now()' : 'NULL';
  const set = (column: string, value: string): Sql => raw(`${pg.escapeIdentifier(column)} = ${value}`);
  if (marker.kind === 'time') return set(marker.column, time);
  const value =
    marker.kind === 'boolean'
      ? String(state === 'sent')
      : pg.escapeLiteral(state === 'sent' ? marker.sent : (marker.pending[0] ?? ''));
  return join([set(marker.column, value), ...(marker.stamp ? [set(marker.stamp, time)] : [])]);
}

/** What finds one row again: its id, or else its place in the table. */
export function locator({ id, kinds }: Mapping): { column: Sql; type: Sql } {
  if (id === null) return { column: sql`theirs.ctid`, type: sql`tid` };
  const type = kinds[id] === 'integer' ? 'bigint' : kinds[id] === 'uuid' ? 'uuid' : 'text';
  return { column: theirs(id), type: raw(type) };
}

/**
 * The ORDER BY list for sending: the order column, then an integer id. Without such an id, ties go by when each row was
 * written: the older transaction (xmin), the earlier statement in it (cmin), the earlier row of that statement (ctid).
 * - Rows that share a time to the microsecond are one transaction's. xmin is ignored for them, because a savepoint
 *   would look like a later transaction.
 * - A hand-over that was rolled back has overwritten its rows' cmin. Those rows have an xmax, and they came first.
 */
export function sendingOrder({ order, id, kinds }: Mapping): Sql {
  if (order !== null && order === id) return theirs(order);
  if (order !== null && id !== null && kinds[id] === 'integer') return sql`${theirs(order)}, ${theirs(id)}`;
  const first = order === null ? empty : sql`${theirs(order)},`;
  const isCoarse =
    order !== null && kinds[order] === 'time'
      ? sql`date_trunc('milliseconds', ${theirs(order)}) = ${theirs(order)}`
      : sql`true`;
  return sql`${first} CASE WHEN ${isCoarse} THEN age(theirs.xmin) END DESC,
    theirs.xmax = '0', theirs.cmin::text::bigint, theirs.ctid`;
}

/** The mapped columns in the order of `outdeck.captured`, from row_id to job_name. */
export function fieldColumns({
  id,
  topic,
  payload,
  key,
  tenant,
  headers,
  jobName,
}: Mapping): Record<string, string | null> {
  return { row_id: id, topic, payload, key, tenant, headers, job_name: jobName };
}

/** A select list that reads a row as text. */
export function fieldsOf(mapping: Mapping): Sql {
  return join(
    Object.entries(fieldColumns(mapping)).map(([field, column]) => sql`${theirs(column)}::text AS ${raw(field)}`),
  );
}

export function indexStatement(source: Source): string | null {
  const { marker, order, id } = source.mapping;
  if (!marker) return null;
  const column = pg.escapeIdentifier(order ?? id ?? marker.column);
  return `CREATE INDEX CONCURRENTLY ON ${qualifiedName(source)} (${column}) WHERE ${markerIsUnsent(marker)};`;
}
