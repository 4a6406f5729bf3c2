import sql, { type Sql } from 'sql-template-tag';
import type { Place } from '@/lib/domain/states';
import type { Queryable, Transaction } from '../database';
import { idArray } from '../fragments';
import { CHUNK_SIZE } from './freeze';
import type { HeldKey } from './requeue';
import type { RunRecord } from './runs';

interface Chunk {
  start: number;
  ids: string[];
  places: Place[];
  /** Null in a run that 0.1.0 previewed, as are `closedQueues`, `frees` and `routes`. */
  versions: string[] | null;
  followers: string[];
  closedKeys: (string | null)[];
  closedQueues: (string | null)[] | null;
  frees: boolean[] | null;
  queues: string[];
  topics: string[];
  /** The queues that the routes named for each topic. */
  routes: Record<string, string[]> | null;
}

/** The next items of a run, all from one chunk. */
export interface Slice extends Pick<Chunk, 'ids' | 'queues' | 'topics' | 'routes'> {
  /** Each item as the preview saw it, by id. */
  previewed: Map<string, { place: Place; version: string | undefined; isFollower: boolean }>;
  /** The keys whose last item is in this slice. */
  finishedKeys: ClosedKey[];
}

/** A chunk names a key beside the last of its items, where the run has finished with it. */
interface ClosedKey extends HeldKey {
  /** Whether the preview said that the run frees it. */
  isFreed: boolean;
}

type Closings = Pick<Chunk, 'start' | 'closedKeys' | 'closedQueues' | 'frees' | 'queues'>;
/** Long arrays travel as JSON, which Node parses far faster than Postgres's own notation. */
const closings = sql`
  start, to_json(closed_keys) AS "closedKeys", to_json(closed_queues) AS "closedQueues", to_json(frees) AS frees, queues`;

function closedBetween({ closedKeys, closedQueues, frees, queues }: Closings, from: number, to?: number): ClosedKey[] {
  return closedKeys.slice(from, to).flatMap((key, n) => {
    if (key === null) return [];
    const own = closedQueues?.[from + n];
    return (own ? [own] : queues).map((queue) => ({ queue, key, isFreed: frees?.[from + n] ?? true }));
  });
}

const chunkAtCursor = (run: RunRecord): Sql =>
  sql`outdeck.run_chunks WHERE run_id = ${run.id} AND start <= ${run.cursor} ORDER BY start DESC LIMIT 1`;

type Outline = Pick<Chunk, 'queues' | 'topics'>;

export async function outlineOfNextChunk(db: Queryable, run: RunRecord): Promise<Outline | undefined> {
  const [outline] = await db.query<Outline>(sql`SELECT queues, topics FROM ${chunkAtCursor(run)}`);
  return outline;
}

/** Undefined for a run that has no items. */
export async function nextSlice(db: Queryable, run: RunRecord, size: number): Promise<Slice | undefined> {
  const [chunk] = await db.query<Chunk>(sql`
    SELECT ${closings}, to_json(ids::text[]) AS ids, to_json(places) AS places, to_json(versions::text[]) AS versions,
           to_json(followers::text[]) AS followers, topics, routes
    FROM (SELECT * FROM ${chunkAtCursor(run)}) chunk`);
  if (!chunk) return undefined;
  const from = run.cursor - chunk.start;
  const ids = chunk.ids.slice(from, from + size);
  const followers = new Set(chunk.followers);
  return {
    ...chunk,
    ids,
    previewed: new Map(
      ids.map((id, n) => [
        id,
        { place: chunk.places[from + n] as Place, version: chunk.versions?.[from + n], isFollower: followers.has(id) },
      ]),
    ),
    finishedKeys: closedBetween(chunk, from, from + size),
  };
}

/** The keys that a run has not finished with, a chunk at a time. */
export async function unfinishedKeys(db: Queryable, run: RunRecord): Promise<HeldKey[][]> {
  const chunks = await db.query<Closings>(sql`
    SELECT ${closings} FROM outdeck.run_chunks
    WHERE run_id = ${run.id} AND start + cardinality(closed_keys) > ${run.cursor} AND array_remove(closed_keys, NULL) <> '{}'`);
  return chunks.map((chunk) => closedBetween(chunk, Math.max(run.cursor - chunk.start, 0)));
}

/** Whether a run has items whose jobs are in Redis. */
export async function hasItemsWithJobs(db: Queryable, run: RunRecord): Promise<boolean> {
  const found = await db.query(
    sql`SELECT FROM outdeck.run_chunks WHERE run_id = ${run.id} AND 'consumer' = ANY(places) LIMIT 1`,
  );
  return found.length > 0 || Boolean(run.effects['job-removed']);
}

/** Records which messages the step at the run's cursor changed. */
export async function recordChanged(tx: Transaction, run: RunRecord, ids: string[]): Promise<void> {
  if (ids.length > 0)
    await tx.query(sql`INSERT INTO outdeck.run_messages VALUES (${run.id}, ${run.cursor}, ${idArray(ids)})`);
}

/** The messages that a run changed. `nth` rises with the order of the changes, and has gaps. */
export function changedBy(
  db: Queryable,
  runId: string,
  after: string,
  limit: number,
): Promise<{ id: string; nth: string }[]> {
  return db.query(sql`
    SELECT item.id, start + item.n AS nth
    FROM (SELECT * FROM outdeck.run_messages WHERE run_id = ${runId} AND start > ${after}::bigint - ${CHUNK_SIZE}
            AND start + cardinality(ids) > ${after}::bigint ORDER BY start) step,
      unnest(ids) WITH ORDINALITY item (id, n)
    WHERE start + item.n > ${after}::bigint ORDER BY start, item.n LIMIT ${limit}`);
}

/** The ids that a purge took, in pages, without those that a later purge has taken again. */
export async function* purgedBy(db: Queryable, runId: string): AsyncGenerator<string[]> {
  for (let after: string | undefined = '0'; after !== undefined; ) {
    const page = await changedBy(db, runId, after, CHUNK_SIZE);
    const rows = await db.query<{ id: string }>(sql`
      SELECT id FROM unnest(${idArray(page.map(({ id }) => id))}) item (id)
      WHERE (SELECT detail ->> 'run' <> ${runId}::text FROM outdeck.steps WHERE message_id = item.id AND kind = 'purged'
             ORDER BY steps.id + 0 DESC LIMIT 1) IS NOT TRUE`);
    yield rows.map((row) => row.id);
    after = page[CHUNK_SIZE - 1]?.nth;
  }
}
