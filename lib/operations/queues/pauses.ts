import { z } from 'zod';
import type { Actor } from '@/lib/domain/actors';
import { positiveDurationShape } from '@/lib/domain/durations';
import { OutdeckError } from '@/lib/domain/errors';
import { masksFor } from '@/lib/domain/payloads/mask';
import {
  describeStop,
  requireNoEarlierEnd,
  requireUnchanged,
  SEEN_HELP,
  type Stop,
  stopShape,
} from '@/lib/domain/seen';
import { recordAudit } from '@/lib/store/audit';
import { databaseNow } from '@/lib/store/clock';
import type { Queryable, Transaction } from '@/lib/store/database';
import {
  endPause,
  endTenantPause,
  readPause,
  readTenantPause,
  savePause,
  saveTenantPause,
  waitForCurrentBatch,
} from '@/lib/store/queue-controls';
import { visibleNames } from '@/lib/store/search/masking';
import { isKnownName } from '@/lib/store/search/names';
import { type Scope, searching } from '@/lib/store/search/scope';
import { lockSettings } from '@/lib/store/settings';
import { outboxInput, outboxOperation } from '../operation';
import type { Outbox } from '../outbox';
import { checkQueue, queueWarning, warningShape } from '../spelling';
import { nameMeant, nameShape, path, tags, targetShape } from './target';

const resumeShape = targetShape.extend({
  tenant: nameShape.optional().describe("Only this tenant's messages. Left out, the queue as a whole"),
  seen: stopShape.nullable().optional().describe(SEEN_HELP),
});
const pauseShape = resumeShape.extend({
  for: positiveDurationShape.optional().describe('Such as 30m. Left out, the pause has no end'),
});
const resultShape = z.object({ queue: z.string(), tenant: z.string().optional(), warning: warningShape });

interface Target {
  queue: string;
  tenant?: string | undefined;
}

/**
 * Someone who is shown masks may name only a tenant that they can see, or have paused themselves. For any other, the
 * answer or the pause's effect would confirm a guess. So a masked tenant is refused just as an unknown one is.
 */
async function visibleTenantMeant(scope: Scope, actor: Actor, queue: string, typed: string): Promise<string> {
  const names = [...new Set([typed, typed.trim()])];
  const visible = await visibleNames(scope, 'tenant', names);
  for (const name of names)
    if (visible.includes(name) || (await readTenantPause(scope.db, queue, name, scope.now))?.by === actor.name)
      return name;
  throw new OutdeckError(
    'BAD_INPUT',
    `Outdeck knows no tenant "${typed.trim()}", or it is masked. Nothing was changed. Check its spelling, or ask an admin.`,
  );
}

async function targetMeant(outbox: Outbox, actor: Actor, { queue: typed, tenant }: Target): Promise<Target> {
  const { db } = outbox;
  const [queue, masks] = [await nameMeant(db, 'queue', typed), masksFor(outbox, actor)];
  if (!tenant) return { queue };
  if (masks.length === 0) return { queue, tenant: await nameMeant(db, 'tenant', tenant) };
  return { queue, tenant: await searching(db, masks, (scope) => visibleTenantMeant(scope, actor, queue, tenant)) };
}

async function tenantWarning(db: Queryable, { tenant }: Target): Promise<string | undefined> {
  if (!tenant || (await isKnownName(db, 'tenant', tenant))) return undefined;
  return `Outdeck knows no tenant "${tenant}". Check its spelling.`;
}

const paused = ({ queue, tenant }: Target): string => `paused ${tenant ? `tenant ${tenant} on ${queue}` : queue}`;

async function lockPause(tx: Transaction, { queue, tenant }: Target): Promise<{ current: Stop | null; now: Date }> {
  await lockSettings(tx, 'queues');
  const now = await databaseNow(tx);
  return { current: await (tenant ? readTenantPause(tx, queue, tenant, now) : readPause(tx, queue, now)), now };
}

/** Gives the time at which the pause ends. */
async function startPause(tx: Transaction, actor: Actor, change: z.output<typeof pauseShape>): Promise<Date | null> {
  const { queue, tenant, reason, seen } = change;
  const { current, now } = await lockPause(tx, change);
  const until = change.for === undefined ? null : new Date(now.getTime() + change.for);
  if (current) requireUnchanged(seen, current, `Meanwhile ${describeStop(current, paused(change))}`);
  requireNoEarlierEnd(seen, current, until, paused(change));
  const pause = { since: current ? undefined : now, until, by: actor.name, reason };
  await (tenant ? saveTenantPause(tx, queue, tenant, pause) : savePause(tx, queue, pause));
  await recordAudit(tx, actor, { action: 'queue.pause', target: queue, reason, detail: { until, tenant } });
  return until;
}

/** Tells whether there was a pause. */
async function stopPause(tx: Transaction, actor: Actor, change: z.output<typeof resumeShape>): Promise<boolean> {
  const { queue, tenant, reason, seen } = change;
  const { current, now } = await lockPause(tx, change);
  if (!current) return false;
  requireUnchanged(seen, current, `Meanwhile ${describeStop(current, paused(change))}`);
  await (tenant ? endTenantPause(tx, queue, tenant, now) : endPause(tx, queue, now));
  await recordAudit(tx, actor, {
    action: 'queue.resume',
    target: queue,
    reason,
    detail: tenant ? { tenant } : undefined,
  });
  return true;
}

export const pause = outboxOperation('operator')
  .route({
    method: 'POST',
    path: `${path}/{queue}/pause`,
    summary: "Stop relaying to a queue, or hold one tenant's messages",
    tags,
  })
  .input(pauseShape.extend(outboxInput))
  .output(resultShape.extend({ until: z.string().nullable() }))
  .handler(async ({ input, context: { outbox, actor } }) => {
    const { db } = outbox;
    const target = await targetMeant(outbox, actor, input);
    const warning = (await checkQueue(db, target.queue)) ?? (await tenantWarning(db, target));
    const until = await db.transaction((tx) => startPause(tx, actor, { ...input, ...target }));
    await waitForCurrentBatch(db, target.queue);
    return { ...target, until: until?.toISOString() ?? null, warning };
  });

export const resume = outboxOperation('operator')
  .route({ method: 'POST', path: `${path}/{queue}/resume`, summary: "End a queue's pause, or a tenant's", tags })
  .input(resumeShape.extend(outboxInput))
  .output(resultShape.extend({ wasPaused: z.boolean() }))
  .handler(async ({ input, context: { outbox, actor } }) => {
    const { db } = outbox;
    const target = await targetMeant(outbox, actor, input);
    const wasPaused = await db.transaction((tx) => stopPause(tx, actor, { ...input, ...target }));
    const warning = wasPaused
      ? undefined
      : ((await queueWarning(db, target.queue)) ?? (await tenantWarning(db, target)));
    return { ...target, wasPaused, warning };
  });
