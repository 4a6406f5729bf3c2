import sql from 'sql-template-tag';
import type { Place } from '@/lib/domain/states';
import type { Queryable } from '../database';
import type { RunRecord } from './runs';

/** The next items of a run, all from one chunk. */
export interface Slice {
  ids: string[];
  /** Where each stood in the preview. */
  places: Place[];
  followers: string[];
  /** The keys of which the run has no later message. */
  closedKeys: string[];
  queues: string[];
  topics: string[];
}

const nothing: Slice = { ids: [], places: [], followers: [], closedKeys: [], queues: [], topics: [] };

export async function nextSlice(db: Queryable, run: RunRecord, size: number): Promise<Slice> {
  const [chunk] = await db.query<Omit<Slice, 'closedKeys'> & { start: number; closedKeys: (string | null)[] }>(sql`
    SELECT start, ids, places, followers, closed_keys AS "closedKeys", queues, topics FROM outdeck.run_chunks
    WHERE run_id = ${run.id} AND start <= ${run.cursor} ORDER BY start DESC LIMIT 1`);
  if (!chunk) return nothing;
  const from = run.cursor - chunk.start;
  const ids = chunk.ids.slice(from, from + size);
  const inSlice = new Set(ids);
  return {
    ...chunk,
    ids,
    places: chunk.places.slice(from, from + size),
    followers: chunk.followers.filter((id) => inSlice.has(id)),
    closedKeys: chunk.closedKeys.slice(from, from + size).filter((key) => key !== null),
  };
}

/** The keys that a run has not released yet, a chunk at a time. */
export function unreleasedChunks(db: Queryable, run: RunRecord): Promise<Pick<Slice, 'closedKeys' | 'queues'>[]> {
  return db.query(sql`
    SELECT keys AS "closedKeys", queues FROM outdeck.run_chunks, array_remove(closed_keys, NULL) keys
    WHERE run_id = ${run.id} AND start + cardinality(ids) > ${run.cursor} AND cardinality(keys) > 0 ORDER BY start`);
}

/** The ids that a purge discarded, a chunk at a time. Those that it skipped have no step of it. */
export async function* purgedBy(db: Queryable, runId: string): AsyncGenerator<string[]> {
  const chunks = await db.query<{ start: number }>(sql`
    SELECT start FROM outdeck.run_chunks WHERE run_id = ${runId} ORDER BY start`);
  for (const { start } of chunks) {
    const rows = await db.query<{ id: string }>(sql`
      SELECT item.id FROM outdeck.run_chunks chunk, unnest(chunk.ids) item (id)
      WHERE chunk.run_id = ${runId} AND chunk.start = ${start} AND ${runId}::text = (
        SELECT detail ->> 'run' FROM outdeck.steps WHERE message_id = item.id AND kind = 'purged'
        ORDER BY steps.id + 0 DESC LIMIT 1)`);
    yield rows.map((row) => row.id);
  }
}

export async function selectsConsumerFailures(db: Queryable, run: RunRecord): Promise<boolean> {
  const found = await db.query(
    sql`SELECT FROM outdeck.run_chunks WHERE run_id = ${run.id} AND 'consumer' = ANY(places) LIMIT 1`,
  );
  return found.length > 0;
}
