import type { Database } from '@/lib/store/database';
import { readWriters, type Writers } from '@/lib/store/relay/horizon';

/** A horizon from before a Postgres restart could be too high, and a restart takes no longer than this to show. */
const TRUSTED_MS = 3_000;

/**
 * Finds a position at or below which nothing can still be committed: an id that was committed when every writer
 * then open has since ended. Lanes raise their floors to it, so an old snapshot's dead rows cost claims nothing.
 */
export class Horizon {
  private candidate?: Writers | undefined;
  private safe = { position: '0', at: 0 };

  constructor(private readonly db: Database) {}

  get position(): string {
    return performance.now() - this.safe.at < TRUSTED_MS ? this.safe.position : '0';
  }

  async advance(): Promise<void> {
    const { candidate } = this;
    const now = await readWriters(this.db);
    if (now.anyPrepared || candidate?.open.some((writer) => now.open.includes(writer))) return;
    const passed = now.open.length === 0 ? now : candidate;
    if (passed) this.safe = { position: passed.latestId, at: performance.now() };
    this.candidate = now;
  }

  forget(): void {
    this.candidate = undefined;
    this.safe = { position: '0', at: 0 };
  }
}
