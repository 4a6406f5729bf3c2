import sql, { join, raw, type Sql } from 'sql-template-tag';
import type { Order } from '@/lib/domain/messages';
import type { Queryable } from '../database';
import { idArray, MAX_ID } from '../fragments';

/** The condition of `sent_unsettled_idx`. */
const isUnsettled = 'outcome IS NULL AND id > 0';

/** The indexes that give ids in order, each with the columns that come before id. */
const indexes = {
  messages: { table: 'messages', columns: [] },
  ready: { table: 'ready', columns: [] },
  sent: { table: 'sent', columns: [] },
  unsettled: { table: 'sent', columns: [], where: isUnsettled },
  settled: { table: 'sent', columns: [], where: 'outcome IS NOT NULL' },
  // The running jobs are few, so skipping them costs little.
  waiting: { table: 'sent', columns: [], where: `${isUnsettled} AND id NOT IN (SELECT id FROM outdeck.running)` },
  hold: { table: 'held', columns: ['hold'] },
  group: { table: 'held', columns: ['error_group', 'hold', 'queue'] },
  topic: { table: 'messages', columns: ['topic'] },
  queue: { table: 'messages', columns: ['queue'] },
  key: { table: 'messages', columns: ['key'] },
  tenant: { table: 'messages', columns: ['tenant'] },
  chain: { table: 'messages', columns: ['root_event_id'] },
} as const;

const columnTypes: Record<string, string> = { hold: 'outdeck.hold', root_event_id: 'uuid' };

/** The ids in one index under the given values of its leading columns. */
export interface Stream {
  index: keyof typeof indexes;
  values: readonly string[];
  /** The stream has nothing of interest above this id. */
  ceiling?: bigint;
}

/** The union of some known ids and some streams. It holds every match, and `exact` says that it holds nothing else. */
export interface Source {
  ids: readonly bigint[];
  streams: readonly Stream[];
  exact: boolean;
}

export function unionOf(sources: readonly Source[]): Source {
  return {
    ids: sources.flatMap((source) => source.ids),
    streams: sources.flatMap((source) => source.streams),
    exact: sources.every((source) => source.exact),
  };
}

/** Both ends are included. */
export interface IdRange {
  low: bigint;
  high: bigint;
}

export interface StreamRead {
  stream: Stream;
  limit: number;
}

export function lesser(a: bigint, b: bigint): bigint {
  if (a < b) return a;
  return b;
}

export function parseIds(list: string | null | undefined): bigint[] {
  return list ? list.split(',').map(BigInt) : [];
}

function readStatement(
  index: Stream['index'],
  reads: readonly (StreamRead & { nth: number })[],
  ranges: readonly IdRange[],
  order: Order,
): Sql {
  const { table, columns, where } = { where: 'true', ...indexes[index] };
  const highs = reads.map(({ stream }) => stream.ceiling ?? MAX_ID);
  const arrays = columns.map(
    (column, at) => sql`${reads.map(({ stream }) => stream.values[at])}::${raw(columnTypes[column] ?? 'text')}[]`,
  );
  // With `= ANY`, Postgres keeps the first column in the order asked for. With `=` it would drop
  // it, and might then walk the primary key in the hope of meeting the value soon.
  const equalities = columns.map(
    (column, at) => `${column} = ${at === 0 ? `ANY(ARRAY[s.${column}])` : `s.${column}`} AND`,
  );
  const ordering = [...columns.slice(0, 1), 'id'].map((column) => `${column} ${order === 'newest' ? 'DESC' : 'ASC'}`);
  return sql`
    SELECT s.nth, array_to_string(ARRAY(
      SELECT found.id FROM unnest(${idArray(ranges.map(({ low }) => low))}, ${idArray(ranges.map(({ high }) => high))}) r (low, high),
      LATERAL (
        SELECT id FROM outdeck.${raw(table)} WHERE ${raw(where)} AND ${raw(equalities.join(' '))} id >= r.low AND id <= least(r.high, s.high)
        ORDER BY ${raw(ordering.join(', '))} LIMIT s.size
      ) found
    ), ',') AS ids
    FROM unnest(${join([
      sql`${reads.map(({ nth }) => nth)}::int[]`,
      sql`${reads.map(({ limit }) => limit)}::int[]`,
      sql`${highs}::bigint[]`,
      ...arrays,
    ])}) s (${raw(['nth', 'size', 'high', ...columns].join(', '))})`;
}

/** The first ids of each stream within each range, in one round trip that reads only indexes. */
export async function readStreams(
  db: Queryable,
  reads: readonly StreamRead[],
  ranges: readonly IdRange[],
  order: Order,
): Promise<bigint[][]> {
  if (reads.length === 0) return [];
  const numbered = reads.map((read, nth) => ({ ...read, nth }));
  const statements = [...new Set(reads.map(({ stream }) => stream.index))].map((index) =>
    readStatement(
      index,
      numbered.filter(({ stream }) => stream.index === index),
      ranges,
      order,
    ),
  );
  const rows = await db.query<{ nth: number; ids: string }>(join(statements, ' UNION ALL '));
  return rows.sort((a, b) => a.nth - b.nth).map((row) => parseIds(row.ids));
}
