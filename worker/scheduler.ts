import { backoffMs } from '@/lib/domain/backoff';
import { leaseLoop } from '@/lib/operations/relay/membership';
import { requireCurrentSchema } from '@/lib/operations/schema';
import type { Loop, LoopContext } from './loop';
import type { Progress } from './progress';

/** A sleep that can be cut short. A call that comes while nobody sleeps shortens the next sleep. */
export class Alarm {
  private dueAt = Number.POSITIVE_INFINITY;
  private timer?: NodeJS.Timeout;
  private wakeSleeper?: (() => void) | undefined;

  ringWithin(milliseconds: number): void {
    const dueAt = performance.now() + milliseconds;
    if (dueAt >= this.dueAt) return;
    this.dueAt = dueAt;
    this.arm();
  }

  async sleep(milliseconds: number): Promise<void> {
    this.dueAt = Math.min(this.dueAt, performance.now() + milliseconds);
    await new Promise<void>((resolve) => {
      this.wakeSleeper = resolve;
      this.arm();
    });
    this.wakeSleeper = undefined;
    this.dueAt = Number.POSITIVE_INFINITY;
  }

  private arm(): void {
    clearTimeout(this.timer);
    if (!this.wakeSleeper) return;
    const remaining = this.dueAt - performance.now();
    if (remaining <= 0) setImmediate(this.wakeSleeper);
    else this.timer = setTimeout(this.wakeSleeper, remaining);
  }
}

const RETRY = { firstMs: 100, maxMs: 2_000 };
/** How long a singleton loop stands still when its worker is killed. A clean stop hands it over at once. */
const LEASE_MS = 10_000;
const JITTER = 0.1;

/** Repeats a loop's pass until the worker stops. A failed pass is logged once and tried again soon. */
export async function runLoop(loop: Loop, context: LoopContext, alarm: Alarm, progress: Progress): Promise<void> {
  const { outbox, signal } = context;
  const log = outbox.log.child({ loop: loop.name });
  let leasedAt = Number.NEGATIVE_INFINITY;
  let failures = 0;

  async function holdsLease(): Promise<boolean> {
    const now = performance.now();
    if (now - leasedAt < LEASE_MS / 2) return true;
    if (!(await leaseLoop(outbox, loop.name, progress.workerId, LEASE_MS))) return false;
    leasedAt = now;
    return true;
  }

  async function pass(): Promise<number> {
    await requireCurrentSchema(outbox.db);
    if (loop.singleton && !(await holdsLease())) return Math.max(loop.everyMs, LEASE_MS / 5);
    const next = await loop.pass(context);
    return next === 'again' ? 0 : (next ?? loop.everyMs * (1 - JITTER * Math.random()));
  }

  signal.addEventListener('abort', () => alarm.ringWithin(0));
  while (!signal.aborted) {
    let waitMs: number;
    try {
      waitMs = await pass();
      if (!loop.isRetracing?.(outbox)) {
        failures = 0;
        if (progress.succeeded(outbox.name, loop.name)) log.info('working again');
      }
    } catch (error) {
      waitMs = backoffMs(++failures, RETRY);
      if (!signal.aborted && progress.failed(outbox.name, loop.name, error)) log.error({ err: error }, 'pass failed');
    }
    if (loop.name === 'relay') progress.of(outbox.name).turnedAt = Date.now();
    await alarm.sleep(waitMs);
  }
}
