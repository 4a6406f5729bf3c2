import type { Outbox } from '@/lib/operations/outbox';
import { Dispatcher } from '@/lib/operations/relay/dispatcher';
import { checkFloors, listenForCommits, tendLanes, watchRedis } from '@/lib/operations/relay/upkeep';
import type { Loop } from './loop';
import type { OutboxProgress } from './progress';

/** Only one producer at a time notifies, so activity is followed by polls, at first close together. */
const FIRST_POLL_MS = 4;
const IDLE_POLL_MS = { notify: 250, poll: 100, wal: 5_000 };
/** While something is due but cannot be sent: it has another owner, is backing off or is back-pressured. */
const WAITING_POLL_MS = 100;
/** With thousands of queues a poll is slow, and may take only this share of the time. */
const POLL_SHARE = 0.2;

export interface Relay {
  dispatcher: Dispatcher;
  loops: Loop[];
  wake(): void;
}

export function createRelay(
  outbox: Outbox,
  progress: OutboxProgress,
  pollWithin: (milliseconds: number) => void,
): Relay {
  let waitMs = FIRST_POLL_MS;
  let shortestWaitMs = FIRST_POLL_MS;

  function pollSoon(milliseconds = shortestWaitMs): void {
    waitMs = shortestWaitMs;
    pollWithin(milliseconds);
  }

  const dispatcher = new Dispatcher(outbox, {
    onSent(count, hasMore) {
      progress.sent += count;
      if (!hasMore) pollSoon();
    },
  });

  const relay: Loop = {
    name: 'relay',
    everyMs: IDLE_POLL_MS[outbox.wakeOn],
    async pass() {
      const startedAt = performance.now();
      const isAnyDue = await dispatcher.poll();
      if (dispatcher.outage) throw dispatcher.outage;
      shortestWaitMs = Math.min(WAITING_POLL_MS, Math.max(FIRST_POLL_MS, (performance.now() - startedAt) / POLL_SHARE));
      waitMs = Math.min(waitMs * 2, isAnyDue ? WAITING_POLL_MS : relay.everyMs);
      return waitMs;
    },
  };

  const listener: Loop = {
    name: 'listen',
    everyMs: 1_000,
    async pass({ signal }) {
      const onNotice = (queue: string): void => {
        if (queue) dispatcher.want(queue);
        pollSoon(queue ? undefined : 0);
      };
      await listenForCommits(outbox, onNotice, signal);
      return undefined;
    },
  };

  const upkeep = (name: string, everyMs: number, work: (outbox: Outbox) => Promise<void>): Loop => ({
    name,
    everyMs,
    pass: () => work(outbox).then(() => undefined),
  });

  return {
    dispatcher,
    wake: () => pollSoon(0),
    loops: [
      relay,
      ...(outbox.wakeOn === 'notify' ? [listener] : []),
      upkeep('redis', 2_000, watchRedis),
      upkeep('lanes', 5_000, tendLanes),
      upkeep('floors', 60_000, checkFloors),
    ],
  };
}
