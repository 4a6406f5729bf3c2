import type { Outbox } from '@/lib/operations/outbox';
import type { Loop } from './loop';

/** While the relay has a backlog, background work rests this many times as long as it worked. */
const REST_WHILE_BUSY = 30;
const MAX_REST_MS = 5_000;

type Rounds = () => AsyncGenerator<unknown>;

interface State {
  rounds: Rounds;
  current?: AsyncGenerator<unknown> | undefined;
  /** Counted within the round. */
  chunksDone: number;
  chunksBeforeFailure: number;
}

/** A singleton loop whose rounds of work go chunk by chunk, and give way to the relay. */
export function backgroundLoop(name: string, everyMs: number, roundsFor: (outbox: Outbox) => Rounds): Loop {
  const states = new WeakMap<Outbox, State>();
  return {
    name,
    everyMs,
    singleton: true,
    isRetracing(outbox) {
      const state = states.get(outbox);
      return state?.current !== undefined && state.chunksDone <= state.chunksBeforeFailure;
    },
    async pass({ outbox, relayIsBusy }) {
      const state: State = states.get(outbox) ?? { rounds: roundsFor(outbox), chunksDone: 0, chunksBeforeFailure: 0 };
      states.set(outbox, state);
      if (!state.current) state.chunksDone = 0;
      const round = state.current ?? state.rounds();
      state.current = undefined;
      const startedAt = performance.now();
      const { done } = await round.next().catch((error: unknown) => {
        state.chunksBeforeFailure = state.chunksDone;
        throw error;
      });
      if (done) {
        state.chunksBeforeFailure = 0;
        return undefined;
      }
      state.current = round;
      state.chunksDone += 1;
      return relayIsBusy() ? Math.min(MAX_REST_MS, (performance.now() - startedAt) * REST_WHILE_BUSY) : 'again';
    },
  };
}
