import { z } from 'zod';
import type { Actor } from '@/lib/domain/actors';
import { positiveDurationShape } from '@/lib/domain/durations';
import { formatCount } from '@/lib/domain/format';
import { queueShape } from '@/lib/domain/health';
import { queueNameShape } from '@/lib/domain/routes';
import {
  describeStop,
  requireNoEarlierEnd,
  requireUnchanged,
  SEEN_HELP,
  type Stop,
  stopShape,
} from '@/lib/domain/seen';
import { reasonShape, textShape } from '@/lib/domain/text';
import { recordAudit } from '@/lib/store/audit';
import type { Queryable, Transaction } from '@/lib/store/database';
import {
  endPause,
  readMaxDepth,
  readPause,
  saveMaxDepth,
  savePause,
  waitForCurrentBatch,
} from '@/lib/store/queue-controls';
import { isKnownName } from '@/lib/store/search/names';
import { lockSettings, postgresTime } from '@/lib/store/setting-locks';
import { observe } from './health/observe';
import { groupedLast } from './health/queue-groups';
import { outboxInput, outboxOperation } from './operation';
import { checkQueue, queueWarning, warningShape } from './spelling';

const path = '/outboxes/{outbox}/queues';
const tags = ['Queues'];

const targetShape = z.object({ queue: textShape(255).regex(/\S/, 'cannot be empty'), reason: reasonShape.optional() });
const resumeShape = targetShape.extend({ seen: stopShape.nullable().optional().describe(SEEN_HELP) });
const pauseShape = resumeShape.extend({
  for: positiveDurationShape.optional().describe('Such as 30m. Left out, the pause has no end'),
});
const maxDepthShape = z.int32().min(1).nullable().describe('Null for no limit');
const limitShape = targetShape.extend({
  queue: targetShape.shape.queue.superRefine((name, context) => {
    for (const { message } of queueNameShape.safeParse(name).error?.issues ?? []) context.addIssue(message);
  }),
  maxDepth: maxDepthShape,
  seen: maxDepthShape.optional().describe(SEEN_HELP),
});

/** Spaces around a typed name are a slip, unless a producer has made a queue whose name really has them. */
async function queueMeant(db: Queryable, typed: string): Promise<string> {
  return typed !== typed.trim() && (await isKnownName(db, 'queue', typed)) ? typed : typed.trim();
}

async function lockPause(tx: Transaction, queue: string): Promise<{ current: Stop | null; now: Date }> {
  await lockSettings(tx, 'queues');
  const now = await postgresTime(tx);
  return { current: await readPause(tx, queue, now), now };
}

/** Gives the time at which the pause ends. */
async function pauseQueue(tx: Transaction, actor: Actor, change: z.output<typeof pauseShape>): Promise<Date | null> {
  const { queue, reason, seen } = change;
  const { current, now } = await lockPause(tx, queue);
  const until = change.for === undefined ? null : new Date(now.getTime() + change.for);
  if (current) requireUnchanged(seen, current, `Meanwhile ${describeStop(current, `paused ${queue}`)}`);
  requireNoEarlierEnd(seen, current, until, `paused ${queue}`);
  await savePause(tx, queue, { since: current ? undefined : now, until, by: actor.name, reason });
  await recordAudit(tx, actor, { action: 'queue.pause', target: queue, reason, detail: { until } });
  return until;
}

/** Tells whether the queue was paused. */
async function resumeQueue(tx: Transaction, actor: Actor, change: z.output<typeof resumeShape>): Promise<boolean> {
  const { queue, reason, seen } = change;
  const { current, now } = await lockPause(tx, queue);
  if (!current) return false;
  requireUnchanged(seen, current, `Meanwhile ${describeStop(current, `paused ${queue}`)}`);
  await endPause(tx, queue, now);
  await recordAudit(tx, actor, { action: 'queue.resume', target: queue, reason });
  return true;
}

async function limitQueue(tx: Transaction, actor: Actor, change: z.output<typeof limitShape>): Promise<void> {
  const { queue, maxDepth, reason, seen } = change;
  await lockSettings(tx, 'queues');
  const current = await readMaxDepth(tx, queue);
  const news = current === null ? 'removed' : `set to ${formatCount(current)}`;
  requireUnchanged(seen, current, `The limit of ${queue} was ${news} meanwhile.`);
  await saveMaxDepth(tx, queue, maxDepth, await postgresTime(tx));
  await recordAudit(tx, actor, { action: 'queue.limit', target: queue, reason, detail: { maxDepth } });
}

export const list = outboxOperation('viewer')
  .route({
    method: 'GET',
    path,
    summary: "List queues, with the outbox's figures beside BullMQ's",
    tags,
  })
  .input(
    z.object({
      ...outboxInput,
      name: textShape(255).default('').describe('Only queues whose name contains this. An exact match comes first.'),
      limit: z.coerce.number<number>().int().min(1).optional().describe('By default, all'),
    }),
  )
  .output(z.object({ items: z.array(queueShape), total: z.number(), redisError: z.string().nullable() }))
  .handler(async ({ input: { name, limit }, context: { outbox } }) => {
    const { queues, queueGroups, redis } = await observe(outbox);
    const wanted = name.trim().toLowerCase();
    const matches = queues.filter((queue) => queue.name.toLowerCase().includes(wanted));
    const items = groupedLast(
      matches.sort((a, b) => a.name.localeCompare(b.name)),
      queueGroups,
    )
      .sort((a, b) => Number(b.name === name) - Number(a.name === name))
      .slice(0, limit)
      .map((queue) => ({ ...queue, jobs: redis.queues.get(queue.name) ?? null }));
    return { items, total: matches.length, redisError: redis.error?.message ?? null };
  });

const pause = outboxOperation('operator')
  .route({ method: 'POST', path: `${path}/{queue}/pause`, summary: 'Stop relaying to a queue', tags })
  .input(pauseShape.extend(outboxInput))
  .output(z.object({ queue: z.string(), until: z.string().nullable(), warning: warningShape }))
  .handler(async ({ input, context: { outbox, actor } }) => {
    const queue = await queueMeant(outbox.db, input.queue);
    const warning = await checkQueue(outbox.db, queue);
    const until = await outbox.db.transaction((tx) => pauseQueue(tx, actor, { ...input, queue }));
    await waitForCurrentBatch(outbox.db, queue);
    return { queue, until: until?.toISOString() ?? null, warning };
  });

const resume = outboxOperation('operator')
  .route({ method: 'POST', path: `${path}/{queue}/resume`, summary: 'Relay to a paused queue again', tags })
  .input(resumeShape.extend(outboxInput))
  .output(z.object({ queue: z.string(), wasPaused: z.boolean(), warning: warningShape }))
  .handler(async ({ input, context: { outbox, actor } }) => {
    const queue = await queueMeant(outbox.db, input.queue);
    const wasPaused = await outbox.db.transaction((tx) => resumeQueue(tx, actor, { ...input, queue }));
    return { queue, wasPaused, warning: wasPaused ? undefined : await queueWarning(outbox.db, queue) };
  });

const limit = outboxOperation('operator')
  .route({
    method: 'PUT',
    path: `${path}/{queue}/limit`,
    summary: 'Hold messages in Postgres while this many jobs wait in the queue',
    tags,
  })
  .input(limitShape.extend(outboxInput))
  .output(z.object({ queue: z.string(), maxDepth: maxDepthShape, warning: warningShape }))
  .handler(async ({ input, context: { outbox, actor } }) => {
    const queue = await queueMeant(outbox.db, input.queue);
    const warning = input.maxDepth === null ? undefined : await checkQueue(outbox.db, queue);
    await outbox.db.transaction((tx) => limitQueue(tx, actor, { ...input, queue }));
    return { queue, maxDepth: input.maxDepth, warning };
  });

export const queues = { list, pause, resume, limit };
