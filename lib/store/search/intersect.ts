import type { Order } from '@/lib/domain/messages';
import type { Queryable } from '../database';
import { type IdRange, lesser, readStreams, type Source, type Stream } from './streams';

const MAX_WINDOW = 5_000;
const MIN_READ = 16;
const GROWTH = 4;

export interface Window {
  /** The ids in the window that no source rules out, in order. */
  ids: bigint[];
  /** True when every source is known to hold each of them. */
  confirmed: boolean;
  /** How many ids the leading source had in it. */
  examined: number;
  /** The last id that it covers. */
  reached: bigint;
}

/** What is known of a stream ahead of the walk: all its ids up to `reach`. */
interface Lookahead {
  stream?: Stream;
  ids: bigint[];
  reach: bigint;
  size: number;
}

const ascending = (a: bigint, b: bigint): number => (a < b ? -1 : a > b ? 1 : 0);

/** What a source's streams know together. */
function merge(parts: readonly Lookahead[]): { ids: bigint[]; reach: bigint } {
  const reach = parts.map((part) => part.reach).reduce(lesser);
  const lists = parts.map((part) => part.ids.filter((id) => id <= reach)).filter((ids) => ids.length > 0);
  const ids = lists.length === 1 ? lists.flat() : lists.flat().sort(ascending);
  return { ids: ids.filter((id, at) => id !== ids[at - 1]), reach };
}

/**
 * Intersects sources without knowing their sizes. Each reads a few ids ahead; the one that gets farthest
 * is the sparsest here, and leads this window. So the cost follows the rarest filter in each stretch
 * of history, not the size of the tables. Windows start at `firstSize` ids and grow.
 */
export async function* intersect(
  db: Queryable,
  sources: readonly Source[],
  range: IdRange,
  order: Order,
  firstSize: number,
): AsyncGenerator<Window> {
  if (sources.some(({ ids, streams }) => ids.length + streams.length === 0)) return;
  // Negating ids makes a walk from the newest an ascending one too.
  const signed = (id: bigint): bigint => (order === 'newest' ? -id : id);
  const [start, end] = order === 'newest' ? [-range.high, -range.low] : [range.low, range.high];
  let size = Math.min(firstSize, MAX_WINDOW);
  const lookaheads = sources.map(({ ids, streams }): Lookahead[] => {
    const share = Math.min(size, Math.max(MIN_READ, Math.ceil((2 * size) / streams.length)));
    const known = { ids: ids.map(signed).sort(ascending), reach: end, size: 0 };
    return [known, ...streams.map((stream) => ({ stream, ids: [], reach: start - 1n, size: share }))];
  });

  for (let from = start; from <= end; size = Math.min(size * GROWTH, MAX_WINDOW)) {
    for (const part of lookaheads.flat()) part.ids = part.ids.filter((id) => id >= from);
    const low = lookaheads.flat().flatMap((part) => {
      if (!part.stream || part.reach === end || part.ids.length > part.size / 2) return [];
      if (from > start && part.ids.length === 0) part.size = Math.min(part.size * GROWTH, MAX_WINDOW);
      return { part, stream: part.stream, limit: part.size };
    });
    const ahead = order === 'newest' ? { ...range, high: -from } : { ...range, low: from };
    const reads = await readStreams(db, low, [ahead], order);
    low.forEach(({ part }, at) => {
      part.ids = reads[at]?.map(signed) ?? [];
      part.reach = part.ids[part.size - 1] ?? end;
    });

    const views = lookaheads
      .map(merge)
      .map((view) => ({ ...view, stride: (view.ids.length > size && view.ids[size - 1]) || view.reach }));
    const leader = views.reduce((best, view) => (view.stride > best.stride ? view : best));
    const led = leader.ids.slice(0, size);
    let ids = led;
    for (const other of views.filter((view) => view !== leader)) {
      const held = new Set(other.ids);
      ids = ids.filter((id) => id > other.reach || held.has(id));
    }
    const confirmed = views.every((view) => (ids.at(-1) ?? view.reach) <= view.reach);
    yield { ids: ids.map(signed), confirmed, examined: led.length, reached: signed(leader.stride) };
    from = leader.stride + 1n;
  }
}
