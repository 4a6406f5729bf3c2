import type { Outbox } from '@/lib/operations/outbox';
import type { Loop } from './loop';

/** While the relay has a backlog, background work rests this many times as long as it worked. */
const REST_WHILE_BUSY = 30;
const MAX_REST_MS = 5_000;

type Rounds = () => AsyncGenerator<unknown>;

/** A singleton loop whose rounds of work go chunk by chunk, and give way to the relay. */
export function backgroundLoop(name: string, everyMs: number, roundsFor: (outbox: Outbox) => Rounds): Loop {
  const states = new WeakMap<Outbox, { rounds: Rounds; current?: AsyncGenerator<unknown> | undefined }>();
  return {
    name,
    everyMs,
    singleton: true,
    async pass({ outbox, relayIsBusy }) {
      const state = states.get(outbox) ?? { rounds: roundsFor(outbox) };
      states.set(outbox, state);
      const round = state.current ?? state.rounds();
      state.current = undefined;
      const startedAt = performance.now();
      if ((await round.next()).done) return undefined;
      state.current = round;
      return relayIsBusy() ? Math.min(MAX_REST_MS, (performance.now() - startedAt) * REST_WHILE_BUSY) : 'again';
    },
  };
}
