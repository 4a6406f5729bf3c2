import type { Outbox } from '@/lib/operations/outbox';
import { leaseLoop } from '@/lib/operations/relay/membership';
import type { Loop } from './scheduler';

/** What a factory is given to make one outbox's loops. */
export interface LoopContext {
  outbox: Outbox;
  workerId: string;
  /** Aborts when the worker is asked to stop. */
  signal: AbortSignal;
  /** Brings the named loop's next pass forward. */
  wake(name: string, withinMs?: number): void;
  relay: {
    /** Whether this worker's relay is working through a backlog. Work that can wait should. */
    isBusy(): boolean;
    /** Makes it look for due messages now. */
    wake(): void;
  };
}

/** How long a leased loop waits when its worker is killed. A clean stop hands it over at once. */
const LEASE_MS = 10_000;

/** Gives a function that says whether this worker has a loop's lease. It takes a free one, and renews its own. */
export function leaseOf(
  { outbox, workerId }: LoopContext,
  name: string,
  { forMs, renewAfterMs }: { forMs: number; renewAfterMs: number },
): () => Promise<boolean> {
  let leasedAt: number | undefined;
  return async () => {
    const now = performance.now();
    if (leasedAt === undefined || now - leasedAt >= renewAfterMs)
      leasedAt = (await leaseLoop(outbox, name, workerId, forMs)) ? now : undefined;
    return leasedAt !== undefined;
  };
}

/** Lets one worker at a time run the loop. Its pass must be short, and harmless if it overlaps another worker's. */
export function leased(context: LoopContext, loop: Loop): Loop {
  const lease = leaseOf(context, loop.name, { forMs: LEASE_MS, renewAfterMs: LEASE_MS / 2 });
  let isHeld = false;
  return {
    ...loop,
    async pass() {
      isHeld = await lease();
      return isHeld ? loop.pass() : Math.max(loop.everyMs, LEASE_MS / 5);
    },
    // Once another worker has the lease, any failure is that worker's to report.
    isRepeatingWork: () => isHeld && loop.isRepeatingWork?.() === true,
  };
}

/** While the relay has a backlog, chunked work rests this many times as long as it worked. */
const REST_WHILE_BUSY = 30;
const MAX_REST_MS = 5_000;

/** A leased loop for long work. `startRound` yields after each chunk, a pass does one chunk, and the relay goes first. */
export function chunked(
  context: LoopContext,
  name: string,
  everyMs: number,
  startRound: () => AsyncGenerator<unknown>,
): Loop {
  let round: AsyncGenerator<unknown> | undefined;
  let chunksDone = 0;
  let chunksBeforeFailure = 0;
  return leased(context, {
    name,
    everyMs,
    isRepeatingWork: () => round !== undefined && chunksDone <= chunksBeforeFailure,
    async pass() {
      if (!round) chunksDone = 0;
      round ??= startRound();
      const startedAt = performance.now();
      const { done } = await round.next().catch((error: unknown) => {
        round = undefined;
        chunksBeforeFailure = chunksDone;
        throw error;
      });
      if (done) {
        round = undefined;
        chunksBeforeFailure = 0;
        return undefined;
      }
      chunksDone += 1;
      const restMs = Math.min(MAX_REST_MS, (performance.now() - startedAt) * REST_WHILE_BUSY);
      return context.relay.isBusy() ? restMs : 'again';
    },
  });
}
