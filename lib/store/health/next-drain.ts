import sql from 'sql-template-tag';
import { NEXT_DRAIN } from '../clock';
import type { Queryable } from '../database';
import { releaseLeases, takeLease } from './workers';

// An outbox that a cron job drains has no worker in between, and its messages are meant to wait. Each such drain takes
// a lease that lasts until the next one must have come. While it lasts, neither is reported as a fault.

/** Each drain renews the lease of the one before, so they all share one holder. */
const HOLDER = '00000000-0000-0000-0000-000000000000';

export async function expectDrainWithin(db: Queryable, milliseconds: number): Promise<void> {
  await takeLease(db, NEXT_DRAIN, HOLDER, milliseconds);
}

export function expectNoDrain(db: Queryable): Promise<void> {
  return releaseLeases(db, HOLDER);
}

/** By when the next drain must come, or should have. */
export async function readDrainDeadline(db: Queryable): Promise<Date | undefined> {
  const [lease] = await db.query<{ until: Date }>(
    sql`SELECT taken_until AS until FROM outdeck.duties WHERE name = ${NEXT_DRAIN}`,
  );
  return lease?.until;
}
