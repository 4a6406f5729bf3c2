import sql from 'sql-template-tag';
import type { ExportedMessage, Order } from '@/lib/domain/messages';
import { type Masks, maskPayload } from '@/lib/domain/payloads/mask';
import { type Query, withCondition } from '@/lib/domain/query/terms';
import { momentAt } from '@/lib/domain/query/times';
import type { Database } from '../database';
import { messagesWithIds } from './lookups';
import { type Contents, contentColumns, inPayloadBatches, maskMessage, scrubbersFor } from './masking';
import { beyond, findMatches } from './matches';
import { planSearch } from './plan';
import { readUnmaskedMessages } from './rows';
import { type Scope, searching } from './scope';

const PAGE = { wanted: 2_000, bound: 50_000 };

/** The query with "2h ago" fixed at this moment, and closed to what is committed later. */
export function frozenAt(query: Query, { now }: Scope): Query {
  const terms = query.terms.map((term) =>
    'moment' in term ? { ...term, moment: { epochMs: +momentAt(term.moment, now) } } : term,
  );
  return withCondition({ ...query, terms }, { field: 'before', moment: { epochMs: +now + 1 } });
}

/** Every match with its payload, in batches of bounded size. No connection is held while the reader takes one. */
export async function* exportBatches(
  db: Database,
  query: Query,
  masks: Masks,
  order: Order,
): AsyncGenerator<ExportedMessage[]> {
  let reached: bigint | undefined;
  do {
    const messages = await searching(db, masks, async (scope) => {
      const plan = await planSearch(scope, query);
      const found = await findMatches(scope, reached === undefined ? plan : beyond(plan, reached, order), {
        order,
        ...PAGE,
      });
      reached = found.stoppedAt;
      return readUnmaskedMessages(scope.db, found.ids);
    });
    if (messages.length === 0) yield [];
    for (const batch of inPayloadBatches(messages)) {
      const rows = await db.query<Contents & { nth: number }>(sql`
        SELECT c.nth::int, ${contentColumns(masks)} FROM ${messagesWithIds(batch.map(({ id }) => id))} ORDER BY c.nth`);
      const scrubberOf = await scrubbersFor(db, masks, rows);
      yield rows.flatMap((row) => {
        const message = batch[row.nth - 1];
        if (!message) return [];
        const scrubber = scrubberOf(row);
        const payload = maskPayload(row.payload, masks);
        return { ...maskMessage(message, masks, scrubber), headers: scrubber.headers(), payload };
      });
    }
  } while (reached !== undefined);
}
