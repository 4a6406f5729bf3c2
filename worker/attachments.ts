import { TablePoller } from '@/lib/operations/attachments/poller';
import { WalWaker } from '@/lib/operations/attachments/wal-waker';
import type { LoopContext } from './context';
import type { Loop } from './scheduler';

const NO_TABLES_MS = 2_000;
const IDLE_POLL_MS = 250;
const ACTIVE_POLL_MS = 50;
const ACTIVE_FOR_MS = 10_000;
/** With the log to wake it, a loop only looks for what the log does not show, such as a row marked unsent again. */
const WAL_POLL_MS = 5_000;

/** Hands the rows of attached tables over to the outbox, and keeps up the WAL stream where that is the wake-up. */
export function attachmentLoops({ outbox, signal, relay, wake }: LoopContext): Loop[] {
  const poller = new TablePoller(outbox);
  const wakes = { relay: relay.wake, handOver: () => wake(handOver.name), changed: () => wake(wal.name) };
  const waker = new WalWaker(outbox, wakes, signal);
  let activeAt = 0;

  const handOver: Loop = {
    name: 'hand-over',
    everyMs: NO_TABLES_MS,
    async pass() {
      const { tables, handedOver, retryInMs } = await poller.next();
      if (handedOver > 0) {
        activeAt = Date.now();
        relay.wake();
      }
      if (retryInMs === 0) return 'again';
      if (tables === 0) return waker.live ? WAL_POLL_MS : NO_TABLES_MS;
      const pollMs = Date.now() - activeAt < ACTIVE_FOR_MS ? ACTIVE_POLL_MS : IDLE_POLL_MS;
      return Math.min(retryInMs ?? WAL_POLL_MS, waker.live ? WAL_POLL_MS : pollMs);
    },
  };

  const wal: Loop = {
    name: 'wal',
    everyMs: WAL_POLL_MS,
    async pass() {
      await waker.maintain();
      if (waker.live) return WAL_POLL_MS;
      relay.wake();
      return IDLE_POLL_MS;
    },
  };

  return outbox.wakeOn === 'wal' ? [handOver, wal] : [handOver];
}
