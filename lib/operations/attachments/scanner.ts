import type { Attachment } from '@/lib/store/attach/attachments';
import { listUnsent, watermarkOf } from '@/lib/store/attach/unsent';
import type { Database } from '@/lib/store/database';
import type { Watermark, WatermarkReader } from '@/lib/store/watermark';

export const LIST_LIMIT = 200_000;
/** A full scan that takes longer is reading sent rows for want of an index, or dead rows that an old snapshot keeps. */
const SLOW_SCAN_MS = 3;
/** Slow full scans may use one part in this many of a Postgres core. */
const FULL_SCAN_SHARE = 30;
const MIN_FULL_SCAN_GAP_MS = 5_000;
/** The watermark passes an open writer only when it sees that writer for the second time. */
const READINGS_AFTER_CHANGE = 2;

/**
 * Finds a table's unsent rows. Once that is slow, and if a sequence numbers the rows, most scans start above a floor:
 * the watermark, or just below the first unsent row. The whole table is still scanned from time to time, which finds
 * the rows that someone has marked as unsent again.
 */
export class Scanner {
  /** How long the last scan took. */
  lastMs = 0;
  private fullScan = { ms: 0, at: 0 };
  private reader?: WatermarkReader | null;
  private floor?: Watermark;
  /** How many more scans read the watermark. An idle table is spared that statement. */
  private readingsLeft = 0;

  constructor(
    private readonly db: Database,
    private readonly attachment: Attachment,
  ) {}

  async scan(): Promise<string[]> {
    try {
      const { ms, at } = this.fullScan;
      // Only the trigger writes captured rows, so none can appear below the floor and there is no reason to wait.
      const usesFloor = ms > SLOW_SCAN_MS || !this.attachment.mapping.marker;
      if (!usesFloor || performance.now() - at > Math.max(MIN_FULL_SCAN_GAP_MS, ms * FULL_SCAN_SHARE))
        this.floor = undefined;
      const watermark = usesFloor && this.readingsLeft-- > 0 ? await this.readWatermark() : undefined;

      const started = performance.now();
      const rows = await listUnsent(this.db, this.attachment, LIST_LIMIT, this.floor);
      this.lastMs = performance.now() - started;
      const wasFull = !this.floor;
      if (wasFull) this.fullScan = { ms: this.lastMs, at: performance.now() };
      if (watermark) this.floor = keptBelow(watermark, rows[0]);
      if (rows.length > 0 || wasFull) this.readingsLeft = READINGS_AFTER_CHANGE;
      return rows;
    } catch (error) {
      // Postgres may have crashed, lost commits and be drawing their ids again.
      this.reader = undefined;
      this.floor = undefined;
      throw error;
    }
  }

  private async readWatermark(): Promise<Watermark | undefined> {
    if (this.reader === undefined) this.reader = await watermarkOf(this.db, this.attachment);
    return this.reader?.read(this.db);
  }
}

/** A listed row is not handed over yet, so the next scan must still see it. */
function keptBelow(watermark: Watermark, firstUnsent: string | undefined): Watermark {
  if (firstUnsent === undefined) return watermark;
  const cap = (id: bigint): bigint => (id < BigInt(firstUnsent) ? id : BigInt(firstUnsent) - 1n);
  return { ...watermark, settled: cap(watermark.settled), provisional: cap(watermark.provisional) };
}
