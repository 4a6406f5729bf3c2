import { Dispatcher } from '@/lib/operations/relay/dispatcher';
import { checkFloors, type Listener, listenForCommits, RedisWatch, tendLanes } from '@/lib/operations/relay/upkeep';
import type { LoopContext } from './context';
import { every, type Loop } from './scheduler';

const IDLE_POLL_MS = { notify: 250, poll: 100, wal: 5_000 };
/** While something is due but cannot be sent: it has another owner, is backing off or is back-pressured. */
const WAITING_POLL_MS = 100;
/** Where notifications cannot be had, whether they can is asked again this often. */
const ASK_AGAIN_MS = 60_000;

export interface RelayLoops {
  loops: Loop[];
  /** How many messages this worker has sent. */
  sent(): number;
  flush(): Promise<void>;
  isBusy(): boolean;
  wake(): void;
}

export function createRelay({ outbox, signal, wake }: Omit<LoopContext, 'relay'>): RelayLoops {
  const dispatcher = new Dispatcher(outbox);
  const redisWatch = new RedisWatch(outbox);
  let listener: Listener | undefined;
  signal.addEventListener('abort', () => dispatcher.stop());

  const relay: Loop = {
    name: 'relay',
    everyMs: IDLE_POLL_MS[outbox.wakeOn],
    probes: ['liveness', 'readiness'],
    stop: () => dispatcher.stop(),
    async pass() {
      const isAnyDue = await dispatcher.poll();
      if (dispatcher.outage) throw dispatcher.outage;
      if (isAnyDue) return WAITING_POLL_MS;
      return outbox.wakeOn === 'notify' && !listener?.isOpen() ? IDLE_POLL_MS.poll : relay.everyMs;
    },
  };

  function expectMore(): void {
    dispatcher.expectMore();
    wake(relay.name);
  }

  const listen: Loop = {
    name: 'listen',
    everyMs: 1_000,
    async pass() {
      if (listener?.isOpen()) return undefined;
      listener = await listenForCommits(outbox, (queue) => (queue ? dispatcher.notify(queue) : expectMore()));
      return listener ? undefined : ASK_AGAIN_MS;
    },
    stop: async () => listener?.close(),
  };

  return {
    sent: () => dispatcher.sent,
    flush: () => dispatcher.flush(),
    isBusy: () => dispatcher.isBusy,
    wake: expectMore,
    loops: [
      relay,
      ...(outbox.wakeOn === 'notify' ? [listen] : []),
      { ...every('redis', 2_000, () => redisWatch.check()), probes: ['readiness'] },
      every('lanes', 5_000, () => tendLanes(outbox)),
      every('floors', 60_000, () => checkFloors(outbox)),
    ],
  };
}
