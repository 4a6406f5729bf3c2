import sql from 'sql-template-tag';
import { DEFAULT_FINISH_WITHIN_SECONDS, type QueueSettings } from '@/lib/domain/queue-settings';
import type { Stop } from '@/lib/domain/seen';
import { FINITE_TIME } from './clock';
import { type Database, isLockTimeout, type Queryable, type Transaction } from './database';

async function wakeRelay(tx: Transaction, queue: string): Promise<void> {
  await tx.query(sql`SELECT pg_notify('outdeck', ${queue})`);
}

export function readPause(db: Queryable, name: string, now: Date): Promise<Stop | null> {
  return db.records(async ({ queue }) => {
    const where = { name, pausedUntil: { gt: now } };
    const paused = await queue.findFirst({ where, select: { pausedBy: true, pauseReason: true } });
    if (!paused) return null;
    const timed = await queue.findFirst({ where: { name, pausedUntil: FINITE_TIME }, select: { pausedUntil: true } });
    return { by: paused.pausedBy, reason: paused.pauseReason, until: timed?.pausedUntil?.toISOString() ?? null };
  });
}

export interface Pause {
  /** Undefined where the queue is paused already, and keeps the time when that began. */
  since: Date | undefined;
  until: Date | null;
  by: string;
  reason: string | undefined;
}

export async function savePause(tx: Transaction, name: string, { since, until, by, reason }: Pause): Promise<void> {
  const data = { pausedAt: since, pausedUntil: until, pausedBy: by, pauseReason: reason ?? null };
  await tx.records(({ queue }) =>
    queue.upsert({ where: { name }, create: { name, ...data }, update: data, select: { name: true } }),
  );
  if (!until) await tx.query(sql`UPDATE outdeck.queues SET paused_until = 'infinity' WHERE name = ${name}`);
}

/** The row keeps the time at which the pause ended, because lag counts from then. */
export async function endPause(tx: Transaction, name: string, now: Date): Promise<void> {
  await tx.records(({ queue }) => queue.updateMany({ where: { name }, data: { pausedUntil: now } }));
  await wakeRelay(tx, name);
}

export async function readTenantPause(db: Queryable, queue: string, tenant: string, now: Date): Promise<Stop | null> {
  const row = await db.records(({ tenantPause }) =>
    tenantPause.findUnique({ where: { queue_tenant: { queue, tenant } } }),
  );
  if (!row || (row.pausedUntil && row.pausedUntil <= now)) return null;
  return { by: row.pausedBy, reason: row.reason, until: row.pausedUntil?.toISOString() ?? null };
}

export async function saveTenantPause(tx: Transaction, queue: string, tenant: string, pause: Pause): Promise<void> {
  const data = { pausedAt: pause.since, pausedUntil: pause.until, pausedBy: pause.by, reason: pause.reason ?? null };
  await tx.records(({ tenantPause }) =>
    tenantPause.upsert({
      where: { queue_tenant: { queue, tenant } },
      create: { queue, tenant, ...data },
      update: data,
    }),
  );
}

/** The queue keeps the time at which the pause ended, because the wait in line counts from then. */
export async function endTenantPause(tx: Transaction, queue: string, tenant: string, now: Date): Promise<void> {
  await tx.records(({ tenantPause }) => tenantPause.deleteMany({ where: { queue, tenant } }));
  await tx.query(sql`
    INSERT INTO outdeck.queues (name, tenant_resumed_at) VALUES (${queue}, ${now})
    ON CONFLICT (name) DO UPDATE SET tenant_resumed_at = excluded.tenant_resumed_at`);
  await wakeRelay(tx, queue);
}

/** A row would keep its queue on the relay's slower path. The queue keeps the time, as after a resume. */
export async function clearEndedTenantPauses(db: Queryable): Promise<void> {
  await db.query(sql`
    WITH ended AS (DELETE FROM outdeck.tenant_pauses WHERE paused_until <= now() RETURNING queue, paused_until)
    INSERT INTO outdeck.queues AS q (name, tenant_resumed_at)
    SELECT queue, max(paused_until) FROM ended GROUP BY queue ORDER BY queue
    ON CONFLICT (name) DO UPDATE SET tenant_resumed_at = greatest(q.tenant_resumed_at, excluded.tenant_resumed_at)`);
}

export async function readQueueSettings(db: Queryable, name: string): Promise<QueueSettings> {
  const select = { ordered: true, skipsFailures: true, fair: true, finishWithinSeconds: true };
  const row = await db.records(({ queue }) => queue.findUnique({ where: { name }, select }));
  return {
    ordered: row?.ordered ?? false,
    onFailure: row?.skipsFailures ? 'skip' : 'block',
    fair: row?.fair ?? false,
    finishWithinSeconds: row?.finishWithinSeconds ?? DEFAULT_FINISH_WITHIN_SECONDS,
  };
}

/** `ordered` stays null on a queue that has never been ordered, which spares the relay the search for waiting jobs. */
export async function saveQueueSettings(
  tx: Transaction,
  name: string,
  from: QueueSettings,
  to: QueueSettings,
): Promise<void> {
  const data = {
    ordered: from.ordered === to.ordered ? undefined : to.ordered,
    skipsFailures: to.onFailure === 'skip',
    fair: to.fair,
    finishWithinSeconds: to.finishWithinSeconds === DEFAULT_FINISH_WITHIN_SECONDS ? null : to.finishWithinSeconds,
  };
  await tx.records(({ queue }) =>
    queue.upsert({ where: { name }, create: { name, ...data }, update: data, select: { name: true } }),
  );
  await wakeRelay(tx, name);
}

export async function readMaxDepth(db: Queryable, name: string): Promise<number | null> {
  const row = await db.records(({ queue }) => queue.findUnique({ where: { name }, select: { maxDepth: true } }));
  return row?.maxDepth ?? null;
}

/** Also ends the wait that the old limit caused, so the relay looks at the queue again at once. */
export function saveMaxDepth(tx: Transaction, name: string, maxDepth: number | null, now: Date): Promise<void> {
  return tx.records(async ({ queue }) => {
    await queue.upsert({ where: { name }, create: { name, maxDepth }, update: { maxDepth }, select: { name: true } });
    await queue.updateMany({ where: { name, throttledUntil: { gt: now } }, data: { throttledUntil: now } });
  });
}

/** Returns once the relay has finished the batch that it is sending to the queue, or after 2 s if its worker hangs. */
export async function waitForCurrentBatch(db: Database, queue: string): Promise<void> {
  try {
    await db.transaction(async (tx) => {
      await tx.script(`SET LOCAL lock_timeout = '2s'`);
      await tx.query(sql`UPDATE outdeck.lanes SET floor = floor WHERE queue = ${queue}`);
    });
  } catch (error) {
    if (!isLockTimeout(error)) throw error;
  }
}
