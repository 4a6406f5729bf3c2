import sql from 'sql-template-tag';
import { maskPayload } from '@/lib/domain/payloads/mask';
import { type Query, withoutFields } from '@/lib/domain/query/terms';
import { messagesWithIds } from './lookups';
import { findMatches } from './matches';
import { planSearch } from './plan';
import type { Scope } from './scope';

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
