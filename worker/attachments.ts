import { Rounds } from '@/lib/operations/attachments/rounds';
import { WalWaker } from '@/lib/operations/attachments/wal-waker';
import type { Loop, LoopContext } from './loop';

const NO_TABLES_MS = 2_000;
const IDLE_POLL_MS = 250;
const ACTIVE_POLL_MS = 50;
const ACTIVE_FOR_MS = 10_000;
/** With the log to wake it, a loop only looks for what the log does not show, such as a row marked unsent again. */
const WAL_POLL_MS = 5_000;

interface State {
  rounds: Rounds;
  waker: WalWaker;
  activeAt: number;
}

const states = new WeakMap<LoopContext['outbox'], State>();

function stateOf({ outbox, signal, wakeRelay, wakeLoop }: LoopContext): State {
  const wakes = { relay: wakeRelay, handOver: () => wakeLoop('hand-over'), changed: () => wakeLoop('wal') };
  const state = states.get(outbox) ?? {
    rounds: new Rounds(outbox),
    waker: new WalWaker(outbox, wakes, signal),
    activeAt: 0,
  };
  states.set(outbox, state);
  return state;
}

const handOver: Loop = {
  name: 'hand-over',
  everyMs: NO_TABLES_MS,
  async pass(context) {
    const state = stateOf(context);
    const { tables, handedOver, retryInMs } = await state.rounds.next();
    if (handedOver > 0) {
      state.activeAt = Date.now();
      context.wakeRelay();
    }
    if (retryInMs === 0) return 'again';
    if (tables === 0) return state.waker.live ? WAL_POLL_MS : NO_TABLES_MS;
    const pollMs = Date.now() - state.activeAt < ACTIVE_FOR_MS ? ACTIVE_POLL_MS : IDLE_POLL_MS;
    return Math.min(retryInMs ?? WAL_POLL_MS, state.waker.live ? WAL_POLL_MS : pollMs);
  },
};

const wal: Loop = {
  name: 'wal',
  everyMs: 60_000,
  async pass(context) {
    if (context.outbox.wakeOn !== 'wal') return undefined;
    const { waker } = stateOf(context);
    await waker.maintain();
    if (waker.live) return WAL_POLL_MS;
    context.wakeRelay();
    return IDLE_POLL_MS;
  },
};

export const attachmentLoops: Loop[] = [handOver, wal];
