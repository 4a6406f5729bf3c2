import type { Fleet, Outbox } from '@/lib/operations/outbox';

export interface LoopContext {
  outbox: Outbox;
  fleet: Fleet;
  /** Aborts when the worker is asked to stop. */
  signal: AbortSignal;
  /** Whether this worker's relay is working through a backlog. Work that can wait should. */
  relayIsBusy(): boolean;
  /** Makes this worker's relay look for due messages now. */
  wakeRelay(): void;
  /** Starts another loop's next pass now. */
  wakeLoop(name: string): void;
}

/** Background work for one outbox, as a single pass that the scheduler repeats. */
export interface Loop {
  name: string;
  everyMs: number;
  /** One worker at a time runs it, under a lease. A pass must be short, and harmless if it overlaps another. */
  singleton?: boolean;
  /** Whether a pass that went well only repeated what led up to the last failure, and so proves nothing. */
  isRetracing?(outbox: Outbox): boolean;
  /** Gives 'again' to go on at once, or the milliseconds to wait in place of `everyMs`. */
  pass(context: LoopContext): Promise<'again' | number | undefined>;
}
