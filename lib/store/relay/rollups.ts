import sql, { type Sql } from 'sql-template-tag';
import { latencyBucket } from '@/lib/domain/latency';
import type { Taken } from './claims';

const ARRIVAL_STEP_MS = 10_000;

/**
 * Sums up what one transaction sent. It appends rows with step 0: one at the time of sending, with `sent`,
 * `latency` and `oldest_due_at`, and one with `arrived` for each ten seconds in which its messages became due.
 */
export class Rollup {
  sent = 0;
  private oldestDueMs = Number.POSITIVE_INFINITY;
  private readonly latency: number[] = [];
  private readonly arrivals = new Map<number, number>();

  add(messages: readonly Taken[], confirmedMs: number): void {
    this.sent += messages.length;
    for (const { due_ms: dueMs } of messages) {
      const bucket = latencyBucket(confirmedMs - dueMs);
      const step = Math.floor(dueMs / ARRIVAL_STEP_MS);
      this.latency[bucket] = (this.latency[bucket] ?? 0) + 1;
      this.arrivals.set(step, (this.arrivals.get(step) ?? 0) + 1);
      if (dueMs < this.oldestDueMs) this.oldestDueMs = dueMs;
    }
  }

  /** Time before `resumedMs` was a pause, and is no lag. */
  insert(queue: string, resumedMs = 0): Sql {
    const latency = Array.from(this.latency, (count) => count ?? 0);
    const oldestDueSeconds = Math.max(this.oldestDueMs, resumedMs) / 1000;
    return sql`
      INSERT INTO outdeck.rollups (queue, at, arrived, sent, oldest_due_at, latency)
      SELECT ${queue}, statement_timestamp(), 0, ${this.sent}::int, to_timestamp(${oldestDueSeconds}), ${latency}::int[]
      WHERE ${this.sent > 0}
      UNION ALL
      SELECT ${queue}, to_timestamp(step * ${ARRIVAL_STEP_MS / 1000}::float8), count, 0, NULL, NULL
      FROM unnest(${[...this.arrivals.keys()]}::float8[], ${[...this.arrivals.values()]}::int[]) arrival(step, count)`;
  }
}
