import { setMaxListeners } from 'node:events';
import { backoffMs } from '@/lib/domain/backoff';
import { describeError, isOutdeckError } from '@/lib/domain/errors';
import { storableText } from '@/lib/domain/failures';
import type { Log } from '@/lib/domain/log';
import type { LoopReport } from '@/lib/operations/relay/membership';

/** 'again' goes on at once, a number waits that many milliseconds, and undefined waits the loop's `everyMs`. */
type NextPass = 'again' | number | undefined;

export type Probe = 'liveness' | 'readiness';

/** Background work, written as one pass that the scheduler repeats. A loop keeps its state in its own closure. */
export interface Loop {
  name: string;
  everyMs: number;
  /** The probes that fail when this loop does. */
  probes?: Probe[];
  /**
   * A pass must end, because only its end tells the scheduler that the loop works. To hold a connection open, open it
   * in one pass and check it in the later ones.
   */
  pass(): Promise<NextPass>;
  /** True while the loop only repeats work from before its last failure. Such a pass does not clear the failure. */
  isRepeatingWork?(): boolean;
  /** Runs once, after the last pass. */
  stop?(): Promise<void>;
}

/** A loop that does the same work at a fixed interval. */
export function every(name: string, everyMs: number, work: () => Promise<unknown>): Loop {
  return { name, everyMs, pass: () => work().then(() => undefined) };
}

/** A sleep that can be cut short. A call that comes while nobody sleeps shortens the next sleep. */
class Alarm {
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

export interface ScheduledLoop {
  loop: Loop;
  /** Absent until the first pass has ended. */
  report?: LoopReport;
  /** When a pass last ended, well or not. It grows old only if the loop hangs. */
  endedAt: number;
}

const RETRY = { firstMs: 100, maxMs: 2_000 };
const JITTER = 0.1;

/** Repeats loops side by side. A failed pass is tried again soon, and an outage is logged once. */
export class Scheduler {
  private readonly scheduled = new Map<string, ScheduledLoop & { alarm: Alarm }>();

  constructor(private readonly log: Log) {}

  get loops(): ScheduledLoop[] {
    return [...this.scheduled.values()];
  }

  /** Brings the named loop's next pass forward. */
  wake(name: string, withinMs = 0): void {
    this.scheduled.get(name)?.alarm.ringWithin(withinMs);
  }

  /** Returns once `signal` has aborted and every loop has finished its pass and stopped. */
  async run(loops: Loop[], signal: AbortSignal): Promise<void> {
    setMaxListeners(0, signal);
    await Promise.all(loops.map((loop) => this.repeat(loop, signal)));
  }

  private async repeat(loop: Loop, signal: AbortSignal): Promise<void> {
    const log = this.log.child({ loop: loop.name });
    const alarm = new Alarm();
    const state: ScheduledLoop & { alarm: Alarm } = { loop, alarm, endedAt: Date.now() };
    this.scheduled.set(loop.name, state);
    signal.addEventListener('abort', () => alarm.ringWithin(0));

    let failures = 0;
    while (!signal.aborted) {
      const before = state.report;
      let next: NextPass;
      try {
        next = await loop.pass();
        if (!loop.isRepeatingWork?.()) {
          failures = 0;
          state.report = { okAt: new Date().toISOString() };
          if (before?.error) log.info('working again');
        }
      } catch (error) {
        if (signal.aborted) break;
        next = backoffMs(++failures, RETRY);
        state.report = failureReport(error, before);
        if (state.report.error?.code !== before?.error?.code) log.error({ err: error }, 'pass failed');
      }
      state.endedAt = Date.now();
      await alarm.sleep(next === 'again' ? 0 : (next ?? loop.everyMs * (1 - JITTER * Math.random())));
    }
    await loop.stop?.().catch((err: unknown) => log.warn({ err }, 'could not stop cleanly'));
  }
}

function failureReport(error: unknown, before: LoopReport | undefined): LoopReport {
  const code = isOutdeckError(error) ? error.code : 'INTERNAL';
  const since = before?.error?.since ?? new Date().toISOString();
  return { okAt: before?.okAt, error: { code, message: storableText(describeError(error)), since } };
}
