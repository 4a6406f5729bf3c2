import sql, { type Sql } from 'sql-template-tag';

export const MAX_ID = 2n ** 63n - 1n;

/** Numbers as one array parameter. They are digits, so they can skip the quoting that pg gives each element. */
export function numberArray(numbers: readonly (bigint | string)[]): string {
  return `{${numbers.join()}}`;
}

export function idArray(ids: readonly (bigint | string)[]): Sql {
  return sql`${numberArray(ids)}::bigint[]`;
}
