import sql, { raw, type Sql } from 'sql-template-tag';
import { exactValue, fitsAny, fitsPattern, type Pattern } from '@/lib/domain/patterns';
import { hideInName } from '@/lib/domain/payloads/scrub';
import { type NameField, type Query, type Term, termsOn } from '@/lib/domain/query/terms';
import type { Queryable } from '../database';
import { secretsInNames } from './masking';
import { oncePerScope, type Scope } from './scope';
import { parseIds, type Source, type Stream, unionOf } from './streams';

/** Where a column has more values than this, a search stops telling them apart. */
const MAX_NAMES = 1_000;
const LAST_CHARACTER = '\u{10FFFF}';

export function likeOf(pattern: Pattern): string {
  return pattern.map((piece) => piece.replace(/[\\%_]/g, '\\$&')).join('%');
}

/** As a range, which the column's index can serve whatever the statistics say. */
function startsWith(field: NameField, prefix: string): Sql {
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
const allQueues = oncePerScope(async ({ db }) => {
  const queues = await namesStartingWith(db, 'queue', '', MAX_NAMES + 1);
  return queues.length > MAX_NAMES ? undefined : queues;
});

type Named = 'queue' | 'topic';

/** What the routes name, which may have no message yet. */
const routedNames = (field: Named): Sql =>
  sql`SELECT ${raw(field === 'queue' ? 'queue' : 'pattern')} AS name FROM outdeck.routes WHERE like_pattern IS NOT NULL`;

export async function isKnownName(db: Queryable, field: Named | 'tenant', name: string): Promise<boolean> {
  const [first] = await namesStartingWith(db, field, name, 1);
  if (first === name || field === 'tenant') return first === name;
  return (await db.query(sql`SELECT FROM (${routedNames(field)}) routed WHERE name = ${name}`)).length > 0;
}

export async function knownNames(db: Queryable, field: Named): Promise<string[]> {
  const routed = await db.query<{ name: string }>(routedNames(field));
  return [...(await namesStartingWith(db, field, '', MAX_NAMES)), ...routed.map(({ name }) => name)];
}

/** A glob over up to this many values is walked as one stream for each. */
const MAX_STREAMS = 200;
/** A glob over more values is read whole if its prefix has at most this many rows. */
const MAX_GLOB_ROWS = 10_000;

function streamsOf(index: NameField, names: readonly string[]): Source {
  return { ids: [], streams: names.map((name) => ({ index, values: [name] })), exact: true };
}

async function globSource({ db }: Scope, field: NameField, pattern: Pattern): Promise<Source | undefined> {
  const prefix = pattern[0] ?? '';
  const names = await namesStartingWith(db, field, prefix, MAX_STREAMS + 1);
  if (names.length <= MAX_STREAMS)
    return streamsOf(
      field,
      names.filter((name) => fitsPattern(name, pattern)),
    );
  const [found] = await db.query<{ ids: string | null }>(sql`
    SELECT string_agg(id::text, ',') FILTER (WHERE name LIKE ${likeOf(pattern)}) AS ids FROM (
      SELECT id, ${raw(field)} AS name FROM outdeck.messages WHERE ${startsWith(field, prefix)}
      ORDER BY ${raw(field)} LIMIT ${MAX_GLOB_ROWS + 1}
    ) prefixed HAVING count(*) <= ${MAX_GLOB_ROWS}`);
  return found && { ids: parseIds(found.ids), streams: [], exact: true };
}

async function patternsSource(
  scope: Scope,
  field: NameField,
  patterns: readonly Pattern[],
): Promise<Source | undefined> {
  const names = patterns.flatMap((pattern) => exactValue(pattern) ?? []);
  // No index holds the messages that have no key or no tenant.
  if (names.includes('')) return undefined;
  const sources = [streamsOf(field, names)];
  for (const glob of patterns.filter((pattern) => pattern.length > 1)) {
    const source = await globSource(scope, field, glob);
    if (!source) return undefined;
    sources.push(source);
  }
  const source = unionOf(sources);
  if (field !== 'key' && field !== 'tenant') return source;
  // Walking the many messages of a masked name would end in a cursor, and so confirm the guess.
  const nameOf = ({ values: [name = ''] }: Stream): string => name;
  const secrets = await secretsInNames(scope.db, scope.masks, field, source.streams.map(nameOf));
  const fitsAsShown = (name: string): boolean => fitsAny(hideInName(name, secrets.get(name) ?? [], '\0'), patterns);
  return { ...source, streams: source.streams.filter((stream) => fitsAsShown(nameOf(stream))) };
}

async function identitySource(scope: Scope, term: Term & { field: 'identity' }): Promise<Source | undefined> {
  const byKey = await patternsSource(scope, 'key', term.keys);
  if (!byKey || term.ids.length + term.events.length === 0) return byKey;
  const rows = await scope.db.query<{ id: string }>(sql`
    (SELECT id FROM outdeck.messages WHERE id = ANY(${term.ids}::bigint[]) ORDER BY id)
    UNION ALL (SELECT id FROM outdeck.messages WHERE event_id = ANY(${term.events}::uuid[]) ORDER BY event_id)`);
  return { ...byKey, ids: [...byKey.ids, ...rows.map((row) => BigInt(row.id))] };
}

/** Where to find what a term on names or ids asks for. Undefined if no index can tell. */
export async function nameSource(
  scope: Scope,
  term: Term & { field: NameField | 'identity' },
): Promise<Source | undefined> {
  if (term.field === 'identity') return term.negated ? undefined : identitySource(scope, term);
  if (!term.negated) return patternsSource(scope, term.field, term.patterns);
  if (term.field === 'key' || term.field === 'tenant') return undefined;
  // Every message has a topic and a queue, so "not these" is "one of the others".
  const names = await namesStartingWith(scope.db, term.field, '', MAX_STREAMS + 1);
  if (names.length > MAX_STREAMS) return undefined;
  return streamsOf(
    term.field,
    names.filter((name) => !fitsAny(name, term.patterns)),
  );
}

export function allowsQueue(query: Query, queue: string): boolean {
  return termsOn(query, 'queue').every((term) => fitsAny(queue, term.patterns) !== term.negated);
}

export async function allowedQueues(scope: Scope, query: Query): Promise<string[] | undefined> {
  return (await allQueues(scope))?.filter((queue) => allowsQueue(query, queue));
}
