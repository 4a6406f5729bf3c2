import sql from 'sql-template-tag';
import type { Queryable, Transaction } from './database';

/** Settings that producers, workers and consoles must agree on, and so live in the database. */
export interface OutboxSettings {
  maxPayloadBytes: number;
  idempotencySeconds: number;
  overdueSeconds: number;
  completedJobSeconds: number;
}

/** This is SQL because `status` reads it, and loading Prisma would double that command's time. */
export async function readOutboxSettings(db: Queryable): Promise<OutboxSettings> {
  const [settings] = await db.query<OutboxSettings>(sql`
    SELECT max_payload_bytes AS "maxPayloadBytes", idempotency_seconds AS "idempotencySeconds",
           overdue_seconds AS "overdueSeconds", completed_job_seconds AS "completedJobSeconds"
    FROM outdeck.outbox`);
  return settings as OutboxSettings;
}

export async function updateOutboxSettings(db: Queryable, data: Partial<OutboxSettings>): Promise<OutboxSettings> {
  await db.records(({ outbox }) => outbox.updateMany({ data }));
  return readOutboxSettings(db);
}

type Area = 'routes' | 'queues' | 'retention' | 'settings';

/**
 * Lets one transaction at a time change an area's settings, so that what it has read stays true until it commits.
 * A `shared` holder only keeps changes out. Producers and the relay never take these locks. If the holder's process
 * freezes, Postgres ends its transaction.
 */
export async function lockSettings(tx: Transaction, area: Area, { shared = false } = {}): Promise<void> {
  await tx.script(`
    SET LOCAL idle_in_transaction_session_timeout = '15s';
    SELECT pg_advisory_xact_lock${shared ? '_shared' : ''}(1869968484, hashtext('${area}'))`);
}
