import sql, { type Sql } from 'sql-template-tag';

/** The end of a pause or a hold that lasts `milliseconds`, or until someone ends it. */
export function endAfter(milliseconds: number | undefined): Sql {
  return sql`coalesce(now() + ${milliseconds ?? null}::float8 * interval '1 ms', 'infinity')`;
}
