import { misfits } from '@/lib/domain/attach/mapping';
import type { Figures } from '@/lib/domain/attach/views';
import { describeError } from '@/lib/domain/errors';
import type { Attachment } from '@/lib/store/attach/attachments';
import { countCaptured, isCapturing, nextCapturedAt } from '@/lib/store/attach/capture';
import { type CatalogTable, describeTable } from '@/lib/store/attach/catalog';
import { COUNT_LIMIT, countRows } from '@/lib/store/attach/inspect';
import type { Source } from '@/lib/store/attach/source';
import { type Database, sqlState } from '@/lib/store/database';
import { hiddenRowsProblem } from './table';

const CHEAP_MS = 20;
const CHEAP_ROWS = 50_000;
/** Counting may use one part in this many of a Postgres core, however many people watch. */
const COUNTING_SHARE = 20;

/** The counts that are running or were slow. Each entry removes itself. */
const counts = new Map<string, Promise<Figures | undefined>>();

/** Counts a table's rows, or gives null if that times out. A slow count is reused for a while by all who ask. */
export async function figuresOf(
  db: Database,
  source: Source,
  { estimatedRows }: CatalogTable,
  overdueSeconds: number,
): Promise<Figures | null> {
  const key = JSON.stringify([db.url, source.schema, source.name, source.mapping, overdueSeconds]);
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

export interface Checked {
  /** What keeps the table from being read or relayed as it was mapped. */
  problems: string[];
  figures: Figures | null;
}

async function capturedFigures(db: Database, attachment: Attachment): Promise<Figures> {
  const next = (await nextCapturedAt(db, attachment)) ?? (attachment.backfill ? attachment.attachedAt : undefined);
  const lagSeconds = next ? Math.max(0, Math.round((Date.now() - next.getTime()) / 1000)) : 0;
  const pending = next ? await countCaptured(db, attachment, COUNT_LIMIT) : 0;
  const estimated: Figures['estimated'] = pending === COUNT_LIMIT || attachment.backfill ? ['pending'] : [];
  return { pending, overdue: next ? null : 0, sent: attachment.handedOver, lagSeconds, estimated };
}

/** Looks at the table itself, so the answer is true while every worker is dead. */
export async function checkAttachment(
  db: Database,
  attachment: Attachment,
  overdueSeconds: number,
  { quotesErrors }: { quotesErrors: boolean },
): Promise<Checked> {
  // Postgres's message may quote a row, and no payload is at hand to tell which part of it is masked.
  const failure = (what: string, error: string): string =>
    quotesErrors ? `${what}: ${error}` : `${what}. Admins see why in the list of attached tables.`;
  const table = await describeTable(db, attachment);
  if (!table) return { problems: ['The table has been dropped or renamed.'], figures: null };
  const changes = misfits(attachment.mapping, table);
  if (changes.length > 0) return { problems: changes, figures: null };

  const problems = attachment.error ? [failure('Handing over fails', attachment.error)] : [];
  if (attachment.mode === 'detaching') problems.push('Detaching has not finished.');
  if (attachment.mode === 'relaying' && !attachment.mapping.marker) {
    if (!(await isCapturing(db, attachment)))
      problems.push('Its trigger is gone or disabled, so new rows are not captured.');
    return { problems, figures: await capturedFigures(db, attachment) };
  }
  const hidden = hiddenRowsProblem(table);
  if (hidden) return { problems: [...problems, hidden], figures: null };
  try {
    return { problems, figures: await figuresOf(db, attachment, table, overdueSeconds) };
  } catch (error) {
    if (!sqlState(error)) throw error;
    return { problems: [...problems, failure('It cannot be read', describeError(error))], figures: null };
  }
}
