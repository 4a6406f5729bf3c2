import sql from 'sql-template-tag';
import { type Database, isLockTimeout, type Queryable } from './database';
import { endAfter } from './fragments';

export interface Pause {
  by: string;
  reason: string | undefined;
  forMs: number | undefined;
}

/** Gives the pause's end. */
export async function pauseQueue(db: Queryable, queue: string, { by, reason, forMs }: Pause): Promise<Date | null> {
  const [row] = await db.query<{ until: Date | null }>(sql`
    INSERT INTO outdeck.queues AS q (name, paused_at, paused_until, paused_by, pause_reason)
    VALUES (${queue}, now(), ${endAfter(forMs)}, ${by}, ${reason || null})
    ON CONFLICT (name) DO UPDATE
    SET paused_at = CASE WHEN q.paused_until > now() THEN q.paused_at ELSE now() END,
        paused_until = excluded.paused_until, paused_by = excluded.paused_by, pause_reason = excluded.pause_reason
    RETURNING nullif(paused_until, 'infinity') AS until`);
  return row?.until ?? null;
}

export async function resumeQueue(db: Queryable, queue: string): Promise<boolean> {
  const resumed = await db.query(sql`
    UPDATE outdeck.queues SET paused_until = now() WHERE name = ${queue} AND paused_until > now()
    RETURNING pg_notify('outdeck', name)`);
  return resumed.length > 0;
}

export async function setMaxDepth(db: Queryable, queue: string, maxDepth: number | null): Promise<void> {
  await db.query(sql`
    INSERT INTO outdeck.queues AS q (name, max_depth) VALUES (${queue}, ${maxDepth})
    ON CONFLICT (name) DO UPDATE
    SET max_depth = excluded.max_depth, throttled_until = CASE WHEN q.throttled_until > now() THEN now() ELSE q.throttled_until END`);
}

/** Returns once a turn that began before now has ended, or after a moment if its worker hangs. */
export async function waitForTurnInHand(db: Database, queue: string): Promise<void> {
  try {
    await db.transaction(async (tx) => {
      await tx.script(`SET LOCAL lock_timeout = '2s'`);
      await tx.query(sql`UPDATE outdeck.lanes SET floor = floor WHERE queue = ${queue}`);
    });
  } catch (error) {
    if (!isLockTimeout(error)) throw error;
  }
}
