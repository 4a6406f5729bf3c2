import { randomUUID } from 'node:crypto';
import { describeError, isOutdeckError } from '@/lib/domain/errors';
import { storableText } from '@/lib/domain/failures';
import type { LoopReport } from '@/lib/operations/relay/membership';

export interface OutboxProgress {
  sent: number;
  loops: Record<string, LoopReport>;
  /** When the relay last finished a pass, well or not. It stands still only if the worker hangs. */
  turnedAt: number;
}

/** What this worker has done, by outbox, for its heartbeat and its probes. */
export class Progress {
  readonly workerId = randomUUID();
  private readonly outboxes = new Map<string, OutboxProgress>();

  of(outbox: string): OutboxProgress {
    const progress = this.outboxes.get(outbox) ?? { sent: 0, loops: {}, turnedAt: Date.now() };
    this.outboxes.set(outbox, progress);
    return progress;
  }

  /** Says whether the loop was failing until now. */
  succeeded(outbox: string, loop: string): boolean {
    const { loops } = this.of(outbox);
    const wasFailing = loops[loop]?.error !== undefined;
    loops[loop] = { okAt: new Date().toISOString() };
    return wasFailing;
  }

  /** Says whether this error is new for the loop, so that an outage is logged once. */
  failed(outbox: string, loop: string, error: unknown): boolean {
    const { loops } = this.of(outbox);
    const before = loops[loop];
    const code = isOutdeckError(error) ? error.code : 'INTERNAL';
    const since = before?.error?.since ?? new Date().toISOString();
    loops[loop] = { okAt: before?.okAt, error: { code, message: storableText(describeError(error)), since } };
    return before?.error?.code !== code;
  }
}
