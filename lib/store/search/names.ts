import sql, { raw, type Sql } from 'sql-template-tag';
import type { Pattern } from '@/lib/domain/patterns';
import type { NameField } from '@/lib/domain/query/terms';
import type { Queryable } from '../database';
import { oncePerScope } from './scope';

/** Where a column has more values than this, a search stops telling them apart. */
const MAX_NAMES = 1_000;
const LAST_CHARACTER = '\u{10FFFF}';

export function likeOf(pattern: Pattern): string {
  return pattern.map((piece) => piece.replace(/[\\%_]/g, '\\$&')).join('%');
}

/** As a range, which the column's index can serve whatever the statistics say. */
export function startsWith(field: NameField, prefix: string): Sql {
  return sql`${raw(field)} >= ${prefix} AND ${raw(field)} <= ${prefix + LAST_CHARACTER.repeat(2)}`;
}

/** A column's distinct values in order, at one index descent each, however many rows share them. */
export async function namesStartingWith(
  db: Queryable,
  field: NameField,
  prefix: string,
  limit: number,
): Promise<string[]> {
  const column = raw(field);
  const rows = await db.query<{ name: string }>(sql`
    WITH RECURSIVE found (name) AS (
      (SELECT ${column} FROM outdeck.messages WHERE ${startsWith(field, prefix)} ORDER BY ${column} LIMIT 1)
      UNION ALL
      SELECT next.name FROM found, LATERAL (
        SELECT ${column} AS name FROM outdeck.messages
        WHERE ${column} > found.name AND ${startsWith(field, prefix)} ORDER BY ${column} LIMIT 1
      ) next
    )
    SELECT name FROM found LIMIT ${limit}`);
  return rows.map((row) => row.name);
}

/** Every queue that has a message, or undefined if there are too many. */
export const allQueues = oncePerScope(async ({ db }) => {
  const queues = await namesStartingWith(db, 'queue', '', MAX_NAMES + 1);
  return queues.length > MAX_NAMES ? undefined : queues;
});

type Named = 'queue' | 'topic';

/** What the routes name, which may have no message yet. */
const routedNames = (field: Named): Sql =>
  sql`SELECT ${raw(field === 'queue' ? 'queue' : 'pattern')} AS name FROM outdeck.routes`;

export async function isKnownName(db: Queryable, field: Named, name: string): Promise<boolean> {
  const [first] = await namesStartingWith(db, field, name, 1);
  return (
    first === name || (await db.query(sql`SELECT FROM (${routedNames(field)}) routed WHERE name = ${name}`)).length > 0
  );
}

export async function knownNames(db: Queryable, field: Named): Promise<string[]> {
  const routed = await db.query<{ name: string }>(routedNames(field));
  return [...(await namesStartingWith(db, field, '', MAX_NAMES)), ...routed.map(({ name }) => name)];
}
