import sql, { raw, type Sql } from 'sql-template-tag';
import type { Queryable } from './database';

// Lag and "overdue" are computed when read, so they are true while every worker is dead.
// These fragments expect the message's row of `outdeck.queues` to be left-joined as `q`.

/** When the queue's last pause or back-pressure ended or will end. Null if it never had one. */
const stoppedUntil = sql`greatest(q.paused_until, q.throttled_until)`;

export const isStopped = sql`coalesce(${stoppedUntil} > now(), false)`;

/** The pauses of tenants that are in force. */
export const tenantPauses = sql`(
  SELECT * FROM outdeck.tenant_pauses WHERE paused_until IS NULL OR paused_until > now()) tenant_pause`;

/** When a message that was due at `dueAt` began to wait. Time on a stopped queue does not count. */
export function waitingSince(dueAt: Sql): Sql {
  return sql`greatest(${dueAt}, ${stoppedUntil})`;
}

/** Two leases: one ended at the last scheduled drain, and the other lasts while the next is expected. */
export const LAST_DRAIN = 'last drain';
export const NEXT_DRAIN = 'next drain';

/** How long the drains' schedule lets a message wait. Null while no drain is expected. */
export const scheduledWaitSeconds = sql`(
  SELECT extract(epoch FROM next.taken_until - last.taken_until)::float8 FROM outdeck.duties next, outdeck.duties last
  WHERE next.name = '${raw(NEXT_DRAIN)}' AND last.name = '${raw(LAST_DRAIN)}' AND next.taken_until > now())`;

/** How long a message may wait. */
const overdueSeconds = sql`greatest(${scheduledWaitSeconds}, (SELECT overdue_seconds FROM outdeck.outbox))`;

/** A message that has waited since before this moment is overdue. */
export const overdueBefore = sql`(SELECT now() - ${overdueSeconds} * interval '1 s')`;

export async function readOverdueSeconds(db: Queryable): Promise<number> {
  const [row] = await db.query<{ seconds: number }>(sql`SELECT ${overdueSeconds} AS seconds`);
  return (row as { seconds: number }).seconds;
}

/** Postgres's time, for records that Prisma writes. Prisma would use this process's clock, which may differ. */
export async function databaseNow(db: Queryable): Promise<Date> {
  const [row] = await db.query<{ now: Date }>(sql`SELECT statement_timestamp() AS now`);
  return (row as { now: Date }).now;
}

/** Pauses and holds with no end are stored as 'infinity', which Prisma cannot read or write, but can filter out. */
export const FINITE_TIME = { lt: new Date('9999-01-01') };

export interface Clock {
  now: Date;
  overdueBefore: Date;
}

export const selectClock = sql`SELECT now(), ${overdueBefore} AS "overdueBefore"`;

export async function readClock(db: Queryable): Promise<Clock> {
  const [clock] = await db.query<Clock>(selectClock);
  return clock as Clock;
}

/** The queues on which nothing can be overdue, because they are stopped or were until a moment ago. */
export async function excusedQueues(db: Queryable, clock: Clock): Promise<Set<string>> {
  const rows = await db.query<{ name: string }>(
    sql`SELECT name FROM outdeck.queues q WHERE ${stoppedUntil} >= ${clock.overdueBefore}`,
  );
  return new Set(rows.map(({ name }) => name));
}
