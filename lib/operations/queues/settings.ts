import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { Actor } from '@/lib/domain/actors';
import { qualifierOf } from '@/lib/domain/counts';
import { OutdeckError } from '@/lib/domain/errors';
import { formatCount, plural } from '@/lib/domain/format';
import { type Count, countShape } from '@/lib/domain/messages';
import {
  blocksOnFailure,
  describeSettings,
  finishWithinShape,
  type QueueSettings,
  queueSettingsShape,
} from '@/lib/domain/queue-settings';
import { needsDecision, requireUnchanged, SEEN_HELP } from '@/lib/domain/seen';
import { recordAudit } from '@/lib/store/audit';
import { databaseNow } from '@/lib/store/clock';
import type { Queryable, Transaction } from '@/lib/store/database';
import { countBlockedByConsumers } from '@/lib/store/lines/held-keys';
import { readMaxDepth, readQueueSettings, saveMaxDepth, saveQueueSettings } from '@/lib/store/queue-controls';
import { lockSettings } from '@/lib/store/settings';
import { outboxInput, outboxOperation } from '../operation';
import type { Outbox } from '../outbox';
import { type HeldLanes, withLanes } from '../relay/lanes';
import { changeOrdering, type Ordering } from '../relay/ordering';
import { checkQueue, warningShape } from '../spelling';
import { nameMeant, path, tags, usableTargetShape } from './target';

const maxDepthShape = z.int32().min(1).nullable().describe('Null for no limit');
const limitShape = usableTargetShape.extend({
  maxDepth: maxDepthShape,
  seen: maxDepthShape.optional().describe(SEEN_HELP),
});

export async function limitQueue(tx: Transaction, actor: Actor, change: z.output<typeof limitShape>): Promise<void> {
  const { queue, maxDepth, reason, seen } = change;
  await lockSettings(tx, 'queues');
  const current = await readMaxDepth(tx, queue);
  const news = current === null ? 'removed' : `set to ${formatCount(current)}`;
  requireUnchanged(seen, current, `The limit of ${queue} was ${news} meanwhile.`);
  await saveMaxDepth(tx, queue, maxDepth, await databaseNow(tx));
  await recordAudit(tx, actor, { action: 'queue.limit', target: queue, reason, detail: { maxDepth } });
}

export const limit = outboxOperation('operator')
  .route({
    method: 'PUT',
    path: `${path}/{queue}/limit`,
    summary: 'Hold messages in Postgres while this many jobs wait in the queue',
    tags,
  })
  .input(limitShape.extend(outboxInput))
  .output(z.object({ queue: z.string(), maxDepth: maxDepthShape, warning: warningShape }))
  .handler(async ({ input, context: { outbox, actor } }) => {
    const queue = await nameMeant(outbox.db, 'queue', input.queue);
    const warning = input.maxDepth === null ? undefined : await checkQueue(outbox.db, queue);
    await outbox.db.transaction((tx) => limitQueue(tx, actor, { ...input, queue }));
    return { queue, maxDepth: input.maxDepth, warning };
  });

const setShape = z.strictObject({
  ...outboxInput,
  ...usableTargetShape.shape,
  ...queueSettingsShape.omit({ finishWithinSeconds: true }).partial().shape,
  finishWithin: finishWithinShape.optional().describe('How long a job may stay unfinished, such as 5m'),
  seen: queueSettingsShape.optional().describe(SEEN_HELP),
  dryRun: z.boolean().optional().describe('Only say what would change'),
});
export type QueueChange = Omit<z.output<typeof setShape>, 'outbox'>;

interface Plan {
  from: QueueSettings;
  to: QueueSettings;
  changed: boolean;
  released: Count;
}

export async function planChange(db: Queryable, change: QueueChange): Promise<Plan> {
  const { queue } = change;
  const from = await readQueueSettings(db, queue);
  requireUnchanged(change.seen, from, `Meanwhile ${queue} became ${describeSettings(from)}.`);
  const { ordered = from.ordered, onFailure = from.onFailure, fair = from.fair } = change;
  if (change.onFailure === 'skip' && from.onFailure !== 'skip' && !ordered)
    throw new OutdeckError('BAD_INPUT', `Only an ordered queue can skip failures. Make ${queue} ordered too.`);
  const to = { ordered, onFailure, fair, finishWithinSeconds: change.finishWithin ?? from.finishWithinSeconds };
  const releases = blocksOnFailure(from) && !blocksOnFailure(to);
  return {
    from,
    to,
    changed: !isDeepStrictEqual(from, to),
    released: releases ? await countBlockedByConsumers(db, queue) : { count: 0, exact: true },
  };
}

/** Undefined where nothing is released. A count that stopped at its bound may have missed some. */
function releaseText(released: Count): string | undefined {
  if (released.count === 0) return released.exact ? undefined : 'any messages that are blocked behind failed jobs';
  return `${qualifierOf(released)}${plural(released.count, 'message')} blocked behind failed jobs`;
}

function summaryOf({ queue, dryRun }: QueueChange, { to, changed, released }: Plan): string {
  if (!changed) return `Nothing changed: ${queue} is ${describeSettings(to)}.`;
  const release = releaseText(released)
    ? ` That ${dryRun ? 'will release' : 'released'} ${releaseText(released)}.`
    : '';
  return `${queue} ${dryRun ? 'will be' : 'is now'} ${describeSettings(to)}.${release}`;
}

function orderingOf({ ordered, onFailure }: QueueSettings): Ordering {
  return { ordered, skipsFailures: onFailure === 'skip' };
}

export function releaseWarning(queue: string, { released }: Plan): string | undefined {
  const release = releaseText(released);
  return release && `This releases ${release} on ${queue}. They will run although those jobs have not.`;
}

/** The caller holds the queue's lane. Blocked messages are released only if that was `confirmed`. */
export async function changeQueue(
  outbox: Outbox,
  held: HeldLanes,
  actor: Actor,
  change: QueueChange,
  { confirmed }: { confirmed: boolean },
): Promise<Plan> {
  const { queue, reason } = change;
  await lockSettings(held.tx, 'queues');
  const plan = await planChange(held.tx, change);
  const { from, to, released } = plan;
  if (!plan.changed) return plan;
  const warning = releaseWarning(queue, plan);
  if (warning && !confirmed)
    throw needsDecision(warning, 'To go on, pass --yes, or send detail.seen back as "seen".', from);
  await changeOrdering(outbox, held, queue, { from: orderingOf(from), to: orderingOf(to) });
  await saveQueueSettings(held.tx, queue, from, to);
  const detail = { ...to, was: from, released: released.count };
  await recordAudit(held.tx, actor, { action: 'queue.set', target: queue, reason, detail });
  return plan;
}

function applyChange(outbox: Outbox, actor: Actor, change: QueueChange): Promise<Plan> {
  const confirmed = change.seen !== undefined;
  return withLanes(outbox, [change.queue], (held) => changeQueue(outbox, held, actor, change, { confirmed }));
}

export const set = outboxOperation('operator')
  .route({
    method: 'PATCH',
    path: `${path}/{queue}/settings`,
    summary: 'Make a queue ordered or fair, or set how long its jobs may take. What is left out stays as it is',
    tags,
  })
  .input(setShape)
  .output(
    queueSettingsShape.extend({
      queue: z.string(),
      changed: z.boolean(),
      released: countShape.describe('Blocked messages that go on, because failed jobs no longer hold their keys'),
      summary: z.string(),
      warning: warningShape,
    }),
  )
  .handler(async ({ input, context: { outbox, actor } }) => {
    if ([input.ordered, input.onFailure, input.fair, input.finishWithin].every((value) => value === undefined))
      throw new OutdeckError(
        'BAD_INPUT',
        'Say what to set: whether the queue is ordered or fair, what a failure does, or how long a job may take to finish.',
      );
    const change = { ...input, queue: await nameMeant(outbox.db, 'queue', input.queue) };
    const warning = await checkQueue(outbox.db, change.queue);
    const plan = await (input.dryRun ? planChange(outbox.db, change) : applyChange(outbox, actor, change));
    const { to, changed, released } = plan;
    return { ...to, queue: change.queue, changed, released, summary: summaryOf(change, plan), warning };
  });
