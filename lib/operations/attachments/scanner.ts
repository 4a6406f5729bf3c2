import type { Source } from '@/lib/store/attach/source';
import { type Frontier, listUnsent, readFrontier } from '@/lib/store/attach/unsent';
import type { Database } from '@/lib/store/database';

export const LIST_LIMIT = 200_000;
/** A scan that takes longer has no index to help it. */
const SLOW_SCAN_MS = 15;
/** Scans of a whole table without an index may use one part in this many of a Postgres core. */
const FULL_SCAN_SHARE = 30;
const MIN_FULL_SCAN_GAP_MS = 5_000;

/**
 * Finds a table's unsent rows. Where that is slow and a sequence gives the ids, most scans skip the history: they
 * start above a floor that no open transaction can still commit below. The whole table is still scanned from time to
 * time, which finds the rows that someone has marked as unsent again.
 */
export class Scanner {
  /** How long the last scan took. */
  lastMs = 0;
  private fullMs = 0;
  private fullAt = 0;
  private floor?: bigint;
  private frontier?: Frontier;

  constructor(
    private readonly db: Database,
    private readonly source: Source,
  ) {}

  async scan(): Promise<string[]> {
    const settled = this.canUseFloor() ? await this.settledId() : undefined;
    const started = performance.now();
    const fullIsDue = started - this.fullAt > Math.max(MIN_FULL_SCAN_GAP_MS, this.fullMs * FULL_SCAN_SHARE);
    if (fullIsDue || !this.canUseFloor()) this.floor = undefined;

    const rows = await listUnsent(this.db, this.source, LIST_LIMIT, this.floor);
    this.lastMs = performance.now() - started;
    if (this.floor === undefined) [this.fullMs, this.fullAt] = [this.lastMs, performance.now()];
    if (settled !== undefined) {
      const belowFirst = rows[0] === undefined ? settled : BigInt(rows[0]) - 1n;
      this.floor = belowFirst < settled ? belowFirst : settled;
    }
    return rows;
  }

  private canUseFloor(): boolean {
    const { id, order, due, kinds } = this.source.mapping;
    return this.fullMs > SLOW_SCAN_MS && id !== null && id === order && kinds[id] === 'integer' && due === null;
  }

  /** An id up to which every row has committed or rolled back, if that is known by now. */
  private async settledId(): Promise<bigint | undefined> {
    const [earlier, now] = [this.frontier, await readFrontier(this.db, this.source)];
    if (earlier?.writers.some((writer) => now?.writers.includes(writer))) return undefined;
    this.frontier = now;
    return now?.writers.length === 0 ? now.id : earlier?.id;
  }
}
