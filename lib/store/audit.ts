import sql from 'sql-template-tag';
import type { Actor } from '@/lib/domain/actors';
import type { Transaction } from './database';

export interface AuditedChange {
  /** A noun and a verb, such as `queue.pause`. */
  action: string;
  /** What was changed, as a person would name it: a queue, a pattern, a query. */
  target: string;
  reason?: string | null | undefined;
  detail?: Readonly<Record<string, unknown>>;
}

/** Takes a transaction, so that a change and its record commit together. */
export async function recordAudit(tx: Transaction, actor: Actor, change: AuditedChange): Promise<void> {
  await tx.query(sql`
    INSERT INTO outdeck.audit (actor, actor_kind, action, target, reason, detail)
    VALUES (${actor.name}, ${actor.kind}, ${change.action}, ${change.target}, ${change.reason ?? null},
            ${change.detail ? JSON.stringify(change.detail) : null})`);
}
