import type { Actor } from '@/lib/domain/actors';
import type { AuditEntry, AuditPage } from '@/lib/domain/audit';
import { mapStrings } from '@/lib/domain/message-detail';
import { MASK, type Masks } from '@/lib/domain/payloads/mask';
import { maskQueryText } from '@/lib/domain/query/masking';
import { PAUSED_ON_ERROR, withoutError } from '@/lib/domain/runs';
import type { Queryable, Transaction } from './database';
import type { Prisma } from './generated/client';
import { likeOf } from './search/names';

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
    reason: reason?.trim() || null,
    detail: detail as object | undefined,
  };
  await tx.records(({ auditEntry }) => auditEntry.createMany({ data }));
}

const SEARCHED_PER_PAGE = 20_000n;

export interface AuditRequest {
  /** Words that must each appear in the actor, the action, the target or the reason. */
  search: string;
  /** `access` is the changes to people and tokens, and `outbox` all the others. */
  about: 'access' | 'outbox' | 'all';
  limit: number;
  cursor?: string | undefined;
}

const isAboutAccess = { OR: ['person.', 'token.'].map((noun) => ({ action: { startsWith: noun } })) };
const subjects = { access: isAboutAccess, outbox: { NOT: isAboutAccess }, all: {} };

/** Entries whose actions start so have a query as their target, unless they name a selection in words. */
const QUERY_NOUNS = ['messages.', 'run.', 'runs.'];

function targetsQuery({ action, target }: { action: string; target: string }): boolean {
  return (
    QUERY_NOUNS.some((noun) => action.startsWith(noun)) && !/^(undo of run \d+|[\d,]+ messages? by id)$/.test(target)
  );
}

const containing = (word: string) => ({ contains: likeOf([word]), mode: 'insensitive' as const });

function hasWord(word: string, masks: Masks): Prisma.AuditEntryWhereInput {
  const match = containing(word);
  // A target may be a query that holds a masked value.
  const target = {
    target: match,
    NOT: masks.length === 0 ? [] : QUERY_NOUNS.map((noun) => ({ action: { startsWith: noun } })),
  };
  const reason = { reason: match, NOT: masks.length === 0 ? [] : { reason: { startsWith: PAUSED_ON_ERROR } } };
  return { OR: [{ actor: match }, { action: match }, reason, target] };
}

export async function readAuditLog(db: Queryable, masks: Masks, request: AuditRequest): Promise<AuditPage> {
  const { search, about, limit, cursor } = request;
  const older = cursor ? { id: { lt: BigInt(cursor) } } : {};
  // Prisma's own minimum and maximum would read the whole log.
  const end = (order: Prisma.SortOrder): Promise<{ id: bigint } | null> =>
    db.records(({ auditEntry }) =>
      auditEntry.findFirst({ where: older, orderBy: { id: order }, select: { id: true } }),
    );
  const [oldest, newest] = [await end('asc'), await end('desc')];
  if (!oldest || !newest) return { items: [], nextCursor: null };
  const id = { gte: newest.id - SEARCHED_PER_PAGE + 1n, lte: newest.id };
  const words = search.split(/\s+/).filter(Boolean);
  const where = { id, AND: [subjects[about], ...words.map((word) => hasWord(word, masks))] };
  const rows = await db.records(({ auditEntry }) =>
    auditEntry.findMany({ where, orderBy: { id: 'desc' }, take: limit + 1 }),
  );

  const hide = (text: string): string => maskQueryText(text, masks, { isQuery: false });
  // A paused tenant's name may be a masked value, and no message need be left to tell.
  const shown = (detail: NonNullable<AuditEntry['detail']>): AuditEntry['detail'] =>
    mapStrings(masks.length > 0 && detail.tenant ? { ...detail, tenant: MASK } : detail, hide);
  const items = rows.slice(0, limit).map((row) => ({
    ...row,
    id: String(row.id),
    at: row.at.toISOString(),
    target: maskQueryText(row.target, masks, { isQuery: targetsQuery(row) }),
    reason: masks.length > 0 ? withoutError(row.reason) : row.reason,
    detail: row.detail === null ? null : shown(row.detail as NonNullable<AuditEntry['detail']>),
  }));
  if (rows.length > limit) return { items, nextCursor: items.at(-1)?.id ?? null };
  return { items, nextCursor: id.gte > oldest.id ? String(id.gte) : null };
}
