import sql from 'sql-template-tag';
import { LAST_DRAIN, NEXT_DRAIN, scheduledWaitSeconds } from '../clock';
import type { Queryable } from '../database';
import { releaseLeases, takeLease } from './workers';

// An outbox that a cron job drains has no worker in between, and its messages are meant to wait. Each such drain takes
// a lease that lasts until the next one must have come. While it lasts, no worker is missed, and a message is
// overdue only once it has waited for as long as the lease was taken.

/** Each drain renews the lease of the one before, so they all share one holder. */
const HOLDER = '00000000-0000-0000-0000-000000000000';

export async function expectDrainWithin(db: Queryable, milliseconds: number): Promise<void> {
  await takeLease(db, LAST_DRAIN, HOLDER, 0);
  await takeLease(db, NEXT_DRAIN, HOLDER, milliseconds);
}

export function expectNoDrain(db: Queryable): Promise<void> {
  return releaseLeases(db, HOLDER);
}

export interface DrainSchedule {
  /** By when the next drain must come, or should have. */
  deadline: Date;
  /** How long a message may wait for it. Null once the deadline has passed. */
  waitSeconds: number | null;
}

export async function readDrainSchedule(db: Queryable): Promise<DrainSchedule | undefined> {
  const [schedule] = await db.query<DrainSchedule>(sql`
    SELECT taken_until AS deadline, ${scheduledWaitSeconds} AS "waitSeconds"
    FROM outdeck.duties WHERE name = ${NEXT_DRAIN}`);
  return schedule;
}
