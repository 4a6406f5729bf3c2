import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { isOutdeckError } from '@/lib/domain/errors';
import { inspectQueues } from '@/lib/queue/health-queues';
import { readClock } from '@/lib/store/clock';
import { countReady, readTallies } from '@/lib/store/health/counts';
import { readLineWaits } from '@/lib/store/lines/waits';
import { promoteDue } from '@/lib/store/relay/due';
import { type DueQueue, findDueQueues, lowerWrongFloors } from '@/lib/store/relay/lanes';
import { latestPosition, type QueueShare, sharesOfOldest } from '@/lib/store/relay/turns';
import { type HandedOver, handOverAll } from './attachments/hand-over';
import type { Outbox } from './outbox';
import { sweepOnce } from './outcomes/sweep';
import { CONCURRENT_TURNS } from './relay/dispatcher';
import { withLanes } from './relay/lanes';
import { RelayMemory, relayTurn } from './relay/turn';
import { RedisWatch } from './relay/upkeep';
import { advanceCatchUps, catchUpAll } from './routes/catch-up';
import { requireCurrentSchema } from './schema';

const WAIT_MS = 25;
/** After this long with nothing to send, a drain goes on waiting only where a consumer is running a job. */
const IDLE_MS = 300;

export interface DrainControl {
  /** How long to go on sending as consumers make room, on ordered, fair and back-pressured queues. */
  waitMs?: number | undefined;
  /** Ends the drain after the turns in hand. */
  signal?: AbortSignal | undefined;
}

export interface Drained {
  sent: number;
  /** Due messages that are still in Postgres, on queues that are not paused. */
  left: number;
  /** The queues that refused their jobs. Their messages stay pending. */
  refusals: { queue: string; error: string }[];
  failedTables: HandedOver['failures'];
}

/** Makes all of a lane's scheduled and retrying messages ready that are due. */
export async function promoteAllDue(outbox: Outbox, queue: string): Promise<void> {
  while ((await withLanes(outbox, [queue], ({ tx }) => promoteDue(tx, queue))).hasMore);
}

interface Progress {
  outbox: Outbox;
  memory: RelayMemory;
  limit: number;
  result: Drained;
  signal: AbortSignal | undefined;
}

const isOver = ({ result, limit, signal }: Progress): boolean => result.sent >= limit || signal?.aborted === true;

async function dueQueues({ outbox, result }: Progress): Promise<DueQueue[]> {
  const refused = new Set(result.refusals.map(({ queue }) => queue));
  return (await findDueQueues(outbox.db)).filter(({ queue }) => !refused.has(queue));
}

/** Takes a turn on a queue, and says whether it has more to send at once. */
async function relayShare(progress: Progress, { queue, count }: QueueShare, upTo: string): Promise<boolean> {
  const { outbox, memory, result } = progress;
  try {
    const { sent, ended } = await relayTurn(outbox, queue, { maxMessages: count, upTo }, memory);
    result.sent += sent;
    if (ended === 'damaged') await sweepOnce(outbox);
    if (ended !== 'busy') return ended === 'more' || ended === 'damaged';
  } catch (error) {
    if (!isOutdeckError(error, 'QUEUE_REFUSED')) throw error;
    result.refusals.push({ queue, error: error.message });
    return false;
  }
  // In steady traffic a worker may never let go of the lane. It is enough that it has sent what was due.
  await sleep(WAIT_MS);
  const due = (await dueQueues(progress)).find((other) => other.queue === queue);
  return due?.hasDueHolds || (due?.hasReady === true && (await sharesOfOldest(outbox.db, [queue], upTo, 1)).length > 0);
}

/** Sends what the queues have room for now, and gives the highest position that it looked at. */
async function relayDue(progress: Progress): Promise<string> {
  const { outbox, limit } = progress;
  const due = await dueQueues(progress);
  // To pick the oldest across queues, every due message needs its position first. Otherwise the turns see to that.
  if (Number.isFinite(limit))
    for (const { queue, hasDueHolds } of due) if (hasDueHolds) await promoteAllDue(outbox, queue);
  const upTo = await latestPosition(outbox.db);
  await relayQueues(
    progress,
    due.map(({ queue }) => queue),
    upTo,
  );
  return upTo;
}

async function relayQueues(progress: Progress, queues: string[], upTo: string): Promise<void> {
  const { outbox, limit, result } = progress;
  const open = new Set(queues);
  while (open.size > 0 && !isOver(progress)) {
    const shares = Number.isFinite(limit)
      ? await sharesOfOldest(outbox.db, [...open], upTo, limit - result.sent)
      : [...open].map((queue) => ({ queue, count: limit }));
    // Messages that wait in lines are in no share. Their queues take turns at what is left of the limit.
    const [queue] = open;
    if (shares.length === 0 && queue !== undefined) shares.push({ queue, count: limit - result.sent });
    await pMap(shares, async (share) => (await relayShare(progress, share, upTo)) || open.delete(share.queue), {
      concurrency: CONCURRENT_TURNS,
    });
  }
}

/** The queues with messages in line or under back-pressure. A paused tenant's messages wait for no consumer. */
async function waitingQueues(progress: Progress, upTo: string): Promise<string[]> {
  const { db } = progress.outbox;
  const queues = (await dueQueues(progress)).map(({ queue }) => queue);
  const inLine = await readLineWaits(db, queues);
  const isHeldBack = async (queue: string) => (await sharesOfOldest(db, [queue], upTo, 1)).length > 0;
  const waiting: string[] = [];
  for (const queue of queues) if (inLine.has(queue) || (await isHeldBack(queue))) waiting.push(queue);
  return waiting;
}

async function countLeft({ db }: Outbox): Promise<number> {
  const due = new Set((await findDueQueues(db)).map(({ queue }) => queue));
  if (due.size === 0) return 0;
  const { counts: ready } = await countReady(db, await readClock(db));
  const inLine = (await readTallies(db)).filter(({ place }) => place === 'queued');
  return [...ready, ...inLine].reduce((sum, { queue, count }) => sum + (due.has(queue) ? count : 0), 0);
}

/** Refills the queues that take only a window of jobs, for as long as their consumers get through them. */
async function keepUpWithConsumers(progress: Progress, upTo: string, waitMs: number): Promise<void> {
  const { outbox, result } = progress;
  const deadline = performance.now() + waitMs;
  let checked = { at: performance.now(), left: await countLeft(outbox) };
  while (checked.left > 0 && !isOver(progress) && performance.now() < deadline) {
    const queues = await waitingQueues(progress, upTo);
    if (queues.length === 0) return;
    const sentBefore = result.sent;
    await relayQueues(progress, queues, upTo);
    if (result.sent > sentBefore) checked.at = performance.now();
    else await sleep(WAIT_MS);
    if (performance.now() - checked.at < IDLE_MS) continue;
    // Another process may be the one that refills, which shows only in the count.
    const left = await countLeft(outbox);
    const reports = [...(await inspectQueues(outbox.redis, queues)).values()];
    if (left >= checked.left && !reports.some(({ active, unattendedJob }) => active > 0 && !unattendedJob)) return;
    checked = { at: performance.now(), left };
  }
}

/** Settles what consumers have finished, then relays what is due now, oldest first, and at most `limit` messages. */
export async function drain(
  outbox: Outbox,
  limit = Number.POSITIVE_INFINITY,
  { waitMs = 0, signal }: DrainControl = {},
): Promise<Drained> {
  await requireCurrentSchema(outbox.db);
  await new RedisWatch(outbox).check({ everyQueue: true });
  await sweepOnce(outbox);
  await lowerWrongFloors(outbox.db);
  await catchUpAll(outbox, signal);

  const result: Drained = { sent: 0, left: 0, refusals: [], failedTables: [] };
  const progress: Progress = { outbox, memory: new RelayMemory(), limit, result, signal };
  const handedOver = handOverAll(outbox, limit).then(({ failures }) => {
    result.failedTables = failures;
    return true;
  });
  // Without a limit, relaying need not wait for the attached tables' last rows.
  while (!(await Promise.race([handedOver, sleep(WAIT_MS, false)]))) {
    if (!Number.isFinite(limit)) await relayDue(progress);
  }
  const upTo = await relayDue(progress);
  if (waitMs > 0) await keepUpWithConsumers(progress, upTo, waitMs);
  // A catch-up ends once its history is sent.
  await advanceCatchUps(outbox);
  return { ...result, left: await countLeft(outbox) };
}
