import sql from 'sql-template-tag';
import type { Queryable } from './database';

/** Settings that producers, workers and consoles must agree on, and so live in the database. */
export interface OutboxSettings {
  id: string;
  maxPayloadBytes: number;
  idempotencySeconds: number;
  overdueSeconds: number;
  completedJobSeconds: number;
  notify: boolean;
}

export async function readOutboxSettings(db: Queryable): Promise<OutboxSettings> {
  const [settings] = await db.query<OutboxSettings>(sql`
    SELECT id, max_payload_bytes AS "maxPayloadBytes", idempotency_seconds AS "idempotencySeconds",
           overdue_seconds AS "overdueSeconds", completed_job_seconds AS "completedJobSeconds", notify
    FROM outdeck.outbox`);
  if (!settings) throw new Error('The table outdeck.outbox has lost its one row.');
  return settings;
}

export async function updateOutboxSettings(
  db: Queryable,
  change: Partial<Omit<OutboxSettings, 'id' | 'notify'>>,
): Promise<void> {
  await db.query(sql`
    UPDATE outdeck.outbox
    SET max_payload_bytes = coalesce(${change.maxPayloadBytes ?? null}, max_payload_bytes),
        idempotency_seconds = coalesce(${change.idempotencySeconds ?? null}, idempotency_seconds),
        overdue_seconds = coalesce(${change.overdueSeconds ?? null}, overdue_seconds),
        completed_job_seconds = coalesce(${change.completedJobSeconds ?? null}, completed_job_seconds)`);
}
