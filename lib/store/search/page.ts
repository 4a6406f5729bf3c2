import sql from 'sql-template-tag';
import type { MessagePage, Order } from '@/lib/domain/messages';
import { maskPayload } from '@/lib/domain/payloads/mask';
import { type Query, withoutFields } from '@/lib/domain/query/terms';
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
  const { ids, examined, stoppedAt } = await findMatches(scope, plan, { order, wanted: limit + 1, bound: scan });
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
