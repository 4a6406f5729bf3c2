import sql from 'sql-template-tag';
import { DEFAULT_SCAN, type MessagePage, type Order } from '@/lib/domain/messages';
import { maskPayload } from '@/lib/domain/payloads/mask';
import { mayRepeatMaskedValue } from '@/lib/domain/query/masking';
import { type Query, termsOn, withoutFields } from '@/lib/domain/query/terms';
import { messagesWithIds } from './lookups';
import { beyond, findMatches } from './matches';
import { planSearch } from './plan';
import { readMessages } from './rows';
import type { Scope } from './scope';

export interface PageRequest {
  limit: number;
  cursor?: string | undefined;
  order: Order;
  /** How many messages the search may look at. */
  scan: number;
}

/** A cursor is the last id that the page before covered, so a deep page costs what the first does. */
export async function readPage(
  scope: Scope,
  query: Query,
  { limit, cursor, order, scan }: PageRequest,
): Promise<MessagePage> {
  const whole = await planSearch(scope, query);
  const plan = cursor ? beyond(whole, BigInt(cursor), order) : whole;
  // A search that stops after a few index entries would give away, by its cursor, that a masked key exists.
  const bound = scope.masks.length > 0 && query.terms.some(mayRepeatMaskedValue) ? Math.max(scan, DEFAULT_SCAN) : scan;
  const { ids, examined, stoppedAt } = await findMatches(scope, plan, { order, wanted: limit + 1, bound });
  const items = await readMessages(scope.db, ids.slice(0, limit), scope.masks);
  if (ids.length > limit) return { items, nextCursor: String(ids[limit - 1]), searched: null };
  if (stoppedAt === undefined) return { items, nextCursor: null, searched: null };

  const [reached] = await scope.db.query<{ at: Date }>(sql`
    SELECT created_at AS at FROM outdeck.messages WHERE id >= ${stoppedAt} ORDER BY id LIMIT 1`);
  return {
    items,
    nextCursor: String(stoppedAt),
    searched: { messages: examined, until: reached?.at.toISOString() ?? null },
  };
}

const SAMPLED = 50;
const MAX_BYTES = 16_384;

/** The small payloads among the newest matches, as this reader may see them. */
export async function recentPayloads(scope: Scope, query: Query): Promise<string[]> {
  const plan = await planSearch(scope, withoutFields(query, 'payload'));
  const { ids } = await findMatches(scope, plan, { order: 'newest', wanted: SAMPLED, bound: SAMPLED * 4 });
  const rows = await scope.db.query<{ payload: string }>(sql`
    SELECT m.payload FROM ${messagesWithIds(ids.slice(0, SAMPLED))} WHERE m.size <= ${MAX_BYTES}`);
  return rows.map(({ payload }) => maskPayload(payload, scope.masks));
}

const QUICK_LOOK = 2_000;

/** Whether a quick look finds a match. A payload search that it cannot finish may still find one. */
export async function mayMatch(scope: Scope, query: Query): Promise<boolean> {
  const plan = await planSearch(scope, query);
  const { ids, stoppedAt } = await findMatches(scope, plan, { order: 'newest', wanted: 1, bound: QUICK_LOOK });
  return ids.length > 0 || (stoppedAt !== undefined && termsOn(query, 'payload').length > 0);
}
