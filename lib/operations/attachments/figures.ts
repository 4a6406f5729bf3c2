import type { Figures } from '@/lib/domain/attach/views';
import type { CatalogTable } from '@/lib/store/attach/catalog';
import { countRows } from '@/lib/store/attach/inspect';
import type { Source } from '@/lib/store/attach/source';
import type { Database } from '@/lib/store/database';

const CHEAP_MS = 20;
const CHEAP_ROWS = 50_000;
/** Counting may use one part in this many of a Postgres core, however many people watch. */
const COUNTING_SHARE = 20;

const recent = new WeakMap<Database, Map<string, Promise<Figures | undefined>>>();

/** A count that was slow, as in a large table with no index, is shared for a while. Null if it ran out of time. */
export async function figuresOf(
  db: Database,
  source: Source,
  { estimatedRows }: CatalogTable,
  overdueSeconds: number,
): Promise<Figures | null> {
  const counts = recent.get(db) ?? new Map<string, Promise<Figures | undefined>>();
  recent.set(db, counts);
  const key = JSON.stringify([source.schema, source.name, source.mapping, overdueSeconds]);
  let counting = counts.get(key);
  if (!counting) {
    const started = performance.now();
    const forget = (): void => void counts.delete(key);
    counting = countRows(db, source, { estimatedRows, overdueSeconds });
    counts.set(key, counting);
    counting.then((figures) => {
      const elapsed = performance.now() - started;
      const isSmall = figures && (figures.pending ?? 0) + (figures.sent ?? 0) < CHEAP_ROWS;
      if (elapsed < CHEAP_MS || isSmall) forget();
      else setTimeout(forget, elapsed * COUNTING_SHARE).unref();
    }, forget);
  }
  return (await counting) ?? null;
}
