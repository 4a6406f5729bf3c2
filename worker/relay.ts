import { Dispatcher } from '@/lib/operations/relay/dispatcher';
import { checkFloors, type Listener, listenForCommits, tendLanes, watchRedis } from '@/lib/operations/relay/upkeep';
import type { LoopContext } from './context';
import { every, type Loop } from './scheduler';

/** Only one producer at a time notifies, so activity is followed by polls, at first close together. */
const FIRST_POLL_MS = 4;
const IDLE_POLL_MS = { notify: 250, poll: 100, wal: 5_000 };
/** While something is due but cannot be sent: it has another owner, is backing off or is back-pressured. */
const WAITING_POLL_MS = 100;
/** With thousands of queues a poll is slow, and may take only this share of the time. */
const POLL_SHARE = 0.2;

export interface Relay {
  loops: Loop[];
  /** How many messages this worker has sent. */
  sent(): number;
  isBusy(): boolean;
  wake(): void;
}

export function createRelay({ outbox, signal, wake }: Omit<LoopContext, 'relay'>): Relay {
  let sent = 0;
  let waitMs = FIRST_POLL_MS;
  let shortestWaitMs = FIRST_POLL_MS;

  function pollSoon(milliseconds = shortestWaitMs): void {
    waitMs = shortestWaitMs;
    wake(relay.name, milliseconds);
  }

  const dispatcher = new Dispatcher(outbox, {
    onSent(count, hasMore) {
      sent += count;
      if (!hasMore) pollSoon();
    },
  });

  signal.addEventListener('abort', () => dispatcher.stop());

  const relay: Loop = {
    name: 'relay',
    everyMs: IDLE_POLL_MS[outbox.wakeOn],
    probes: ['liveness', 'readiness'],
    stop: () => dispatcher.stop(),
    async pass() {
      const startedAt = performance.now();
      const isAnyDue = await dispatcher.poll();
      if (dispatcher.outage) throw dispatcher.outage;
      shortestWaitMs = Math.min(WAITING_POLL_MS, Math.max(FIRST_POLL_MS, (performance.now() - startedAt) / POLL_SHARE));
      waitMs = Math.min(waitMs * 2, isAnyDue ? WAITING_POLL_MS : relay.everyMs);
      return waitMs;
    },
  };

  function onNotice(queue: string): void {
    if (queue) dispatcher.want(queue);
    pollSoon(queue ? undefined : 0);
  }

  let listener: Listener | undefined;
  const listen: Loop = {
    ...every('listen', 1_000, async () => {
      if (!listener?.isOpen()) listener = await listenForCommits(outbox, onNotice);
    }),
    stop: async () => listener?.close(),
  };

  return {
    sent: () => sent,
    isBusy: () => dispatcher.isBusy,
    wake: () => pollSoon(0),
    loops: [
      relay,
      ...(outbox.wakeOn === 'notify' ? [listen] : []),
      { ...every('redis', 2_000, () => watchRedis(outbox)), probes: ['readiness'] },
      every('lanes', 5_000, () => tendLanes(outbox)),
      every('floors', 60_000, () => checkFloors(outbox)),
    ],
  };
}
