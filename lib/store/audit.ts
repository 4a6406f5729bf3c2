import sql from 'sql-template-tag';
import type { Actor } from '@/lib/domain/actors';
import type { AuditEntry, AuditPage } from '@/lib/domain/audit';
import { mapStrings } from '@/lib/domain/message-detail';
import { maskQueryText } from '@/lib/domain/query/masking';
import type { Transaction } from './database';
import { MAX_ID } from './fragments';
import { likeOf } from './search/names';
import type { Scope } from './search/scope';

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
  const { action, target, reason, detail } = change;
  const data = {
    actor: actor.name,
    actorKind: actor.kind,
    action,
    target,
    reason,
    detail: detail as object | undefined,
  };
  await tx.records(({ auditEntry }) => auditEntry.createMany({ data }));
}

const SEARCHED_PER_PAGE = 20_000n;

export interface AuditRequest {
  /** Words that must each appear in the actor, the action, the target or the reason. */
  search: string;
  /** Whether to include changes to people and tokens. */
  withAccess: boolean;
  limit: number;
  cursor?: string | undefined;
}

export async function readAuditLog(
  { db, masks }: Scope,
  { search, withAccess, limit, cursor }: AuditRequest,
): Promise<AuditPage> {
  const [ends] = await db.query<{ low: string | null; high: string | null }>(sql`
    SELECT min(id) AS low, max(id) AS high FROM outdeck.audit WHERE id < coalesce(${cursor || null}::bigint, ${MAX_ID}::bigint)`);
  if (!ends?.low || !ends.high) return { items: [], nextCursor: null };
  const floor = BigInt(ends.high) - SEARCHED_PER_PAGE + 1n;
  const words = search
    .split(/\s+/)
    .filter(Boolean)
    .map((word) => likeOf(['', word, '']));
  // A target may be a query that holds a masked value.
  const target = masks.length === 0 ? sql`target` : sql`CASE WHEN target !~* 'payload|error|group' THEN target END`;
  const rows = await db.query<Omit<AuditEntry, 'at'> & { at: Date }>(sql`
    SELECT id, at, actor, actor_kind AS "actorKind", action, target, reason, detail FROM outdeck.audit
    WHERE id BETWEEN ${floor} AND ${ends.high} AND concat_ws(' ', actor, action, ${target}, reason) ILIKE ALL(${words}::text[])
      AND (${withAccess} OR split_part(action, '.', 1) NOT IN ('person', 'token'))
    ORDER BY id DESC LIMIT ${limit + 1}`);

  const hide = (text: string): string => maskQueryText(text, masks);
  const items = rows.slice(0, limit).map((row) => ({
    ...row,
    at: row.at.toISOString(),
    target: hide(row.target),
    detail: row.detail && mapStrings(row.detail, hide),
  }));
  if (rows.length > limit) return { items, nextCursor: items.at(-1)?.id ?? null };
  return { items, nextCursor: floor > BigInt(ends.low) ? String(floor) : null };
}
