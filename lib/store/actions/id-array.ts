import sql, { type Sql } from 'sql-template-tag';

/** Ids as one `bigint[]` parameter. They are digits, so they can skip the quoting that pg gives each element. */
export function idArray(ids: readonly string[]): Sql {
  return sql`${`{${ids.join()}}`}::bigint[]`;
}
