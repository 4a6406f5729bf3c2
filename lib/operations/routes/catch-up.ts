import { qualifierOf } from '@/lib/domain/counts';
import { formatDuration, formatList, formatRelative, plural } from '@/lib/domain/format';
import { fitsPattern } from '@/lib/domain/patterns';
import { ruleFor } from '@/lib/domain/retention';
import { beforeScheduled, copyChunk, countHistory, hasUnsent, lastIdBy } from '@/lib/store/catch-up/history';
import {
  type CatchUpRecord,
  catchUpQueues,
  createCatchUp,
  deleteCatchUp,
  mayCopy,
  readCatchUp,
  saveCatchUp,
} from '@/lib/store/catch-up/records';
import { earliestWrite, hasOlderSnapshot, isAnyOpen, ownXid, readTop } from '@/lib/store/catch-up/transactions';
import { databaseNow } from '@/lib/store/clock';
import type { Queryable, Transaction } from '@/lib/store/database';
import { lockLanes } from '@/lib/store/relay/lanes';
import { currentMoment } from '@/lib/store/retention/expired';
import { readPolicy } from '@/lib/store/retention/policy';
import { storedTopics } from '@/lib/store/routes';
import type { Outbox } from '../outbox';

// A queue that a route names with `from` gets live events at once, but its lane lets the relay send only as far as the
// history has been copied. Copying goes in passes over ranges of message ids, and takes each event that the queue lacks.
//
// The first pass ends at the switch. If a transaction that could still commit into a pass's range was open, the pass
// waits for it and reads the range again. A transaction with a snapshot from before the switch goes on seeing the old
// routes, so further passes follow the live events until no such snapshot is left.

export interface History {
  pattern: string;
  queues: string[];
  /** How far back it goes, in milliseconds. */
  from: number;
}

async function topicsOf(db: Queryable, pattern: string): Promise<string[]> {
  const pieces = pattern.split('*');
  return (await storedTopics(db, pieces[0])).filter((topic) => fitsPattern(topic, pieces));
}

/** What each queue would get, and a warning where retention keeps less than was asked for. */
export async function previewHistory(db: Queryable, { pattern, queues, from }: History) {
  const now = await databaseNow(db);
  const since = new Date(now.getTime() - from);
  const [topics, sinceId, policy] = [await topicsOf(db, pattern), await lastIdBy(db, since), await readPolicy(db)];
  const items = [];
  const sentences = [];
  let oldest = '';
  for (const queue of queues) {
    const { events, oldestAt } = await countHistory(db, queue, topics, sinceId);
    items.push({ queue, events });
    const count = `${qualifierOf(events)}${plural(events.count, 'event')}`;
    sentences.push(`${queue} gets ${count} from the last ${formatDuration(from)}, and then new ones.`);
    if (oldestAt) oldest = ` The oldest is from ${formatRelative(Number(oldestAt) - Number(now))}.`;
  }
  // A topic may have no message left, so the pattern stands in for those.
  const periods = [...topics, pattern].map((topic) => ({ topic, keepMs: ruleFor(policy, topic).keepSeconds * 1_000 }));
  const shortest = Math.min(...periods.map(({ keepMs }) => keepMs));
  const short = [...new Set(periods.flatMap(({ topic, keepMs }) => (keepMs === shortest ? topic : [])))];
  const warning = `Retention keeps ${short.includes(pattern) ? pattern : formatList(short)} for only ${formatDuration(shortest)}, so there is less history than you asked for.`;
  return {
    since: since.toISOString(),
    queues: items,
    summary: sentences.join(' ') + oldest.replace('from just now', 'new'),
    warning: shortest < from ? warning : undefined,
  };
}

/** For the transaction that saves the route. It holds the queues' lanes. */
export async function startCatchUps(tx: Transaction, { pattern, queues, from }: History): Promise<void> {
  const now = await databaseNow(tx);
  const since = new Date(now.getTime() - from);
  const { snapshot: switchSnapshot } = await currentMoment(tx);
  const earliest = await earliestWrite(tx, since);
  const floor = earliest ? await beforeScheduled(tx, await topicsOf(tx, pattern), await lastIdBy(tx, earliest)) : 0n;
  const start = { since, sinceId: await lastIdBy(tx, since), switchXid: await ownXid(tx), switchSnapshot, floor };
  const range = await readTop(tx);
  for (const queue of queues) await createCatchUp(tx, pattern, { ...start, ...range, queue }, now);
}

/** Gives the record with a range left to read, or nothing while it must wait for a transaction. */
async function withRange(tx: Transaction, record: CatchUpRecord): Promise<CatchUpRecord | undefined> {
  const { floor, cursor, top, writers } = record;
  const isRead = cursor >= top;
  if (writers.length > 0 && (isRead || cursor === floor)) {
    if (!(await isAnyOpen(tx, writers))) return { ...record, cursor: floor, writers: [] };
    return isRead ? undefined : record;
  }
  if (!isRead) return record;
  // Asked first: a transaction that has lost its old snapshot by now has drawn its ids, which the new range covers.
  const pass = (await hasOlderSnapshot(tx, record.switchXid)) ? 'later' : 'last';
  return { ...record, pass, floor: top, cursor: top, ...(await readTop(tx)) };
}

/** One transaction's work. Says whether there is more to do at once. */
async function step(tx: Transaction, id: number, queue: string): Promise<boolean> {
  await lockLanes(tx, [queue]);
  if (!(await mayCopy(tx))) return false;
  const stored = await readCatchUp(tx, id);
  if (!stored) return false;
  if (stored.likePattern === null || (stored.pass === 'done' && !(await hasUnsent(tx, stored)))) {
    await deleteCatchUp(tx, stored);
    return false;
  }
  const record = stored.pass === 'done' ? undefined : await withRange(tx, stored);
  if (!record) {
    await saveCatchUp(tx, { ...stored, isWaiting: stored.pass !== 'done' });
    return false;
  }
  const { copied, end, isCut } = await copyChunk(tx, record);
  const isPassOver = end >= record.top && record.writers.length === 0;
  await saveCatchUp(tx, {
    ...record,
    pass: isPassOver && record.pass === 'last' ? 'done' : record.pass,
    cursor: end,
    ...(end > record.reached && { reached: end }),
    copied: record.copied + BigInt(copied),
    isWaiting: isCut,
  });
  return !isCut && !(isPassOver && record.pass === 'later');
}

/** Takes each catch-up one step further. Any number of workers may do so at once. */
export async function advanceCatchUps({ db }: Outbox): Promise<'none' | 'resting' | 'more'> {
  const catchUps = await catchUpQueues(db);
  let hasMore = false;
  for (const { id, queue } of catchUps) hasMore = (await db.transaction((tx) => step(tx, id, queue))) || hasMore;
  if (catchUps.length === 0) return 'none';
  return hasMore ? 'more' : 'resting';
}

/** For a command, which has no worker to rely on. It leaves what must wait for a transaction. */
export async function catchUpAll(outbox: Outbox, signal?: AbortSignal): Promise<void> {
  while (!signal?.aborted && (await advanceCatchUps(outbox)) === 'more');
}
