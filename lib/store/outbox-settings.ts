import type { Queryable } from './database';

/** Settings that producers, workers and consoles must agree on, and so live in the database. */
export interface OutboxSettings {
  maxPayloadBytes: number;
  idempotencySeconds: number;
  overdueSeconds: number;
  completedJobSeconds: number;
}

const select = { maxPayloadBytes: true, idempotencySeconds: true, overdueSeconds: true, completedJobSeconds: true };

export function readOutboxSettings(db: Queryable): Promise<OutboxSettings> {
  return db.records(({ outbox }) => outbox.findFirstOrThrow({ select }));
}

export function updateOutboxSettings(db: Queryable, data: Partial<OutboxSettings>): Promise<OutboxSettings> {
  return db.records(({ outbox }) => outbox.update({ where: { singleton: true }, data, select }));
}
