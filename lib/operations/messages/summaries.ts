import { z } from 'zod';
import { countShape, facetsShape, groupsShape, queryShape } from '@/lib/domain/messages';
import { masksFor } from '@/lib/domain/payloads/mask';
import { parseQuery } from '@/lib/domain/query/parse';
import type { Query } from '@/lib/domain/query/terms';
import { readFacets } from '@/lib/store/search/facets';
import { readGroups } from '@/lib/store/search/groups';
import { type Scope, searching } from '@/lib/store/search/scope';
import { countMatches } from '@/lib/store/search/survey';
import { outboxInput, outboxOperation } from '../operation';

/** An operation that sums up what a query matches. */
function summaryOperation<Summary>(
  name: string,
  summary: string,
  shape: z.ZodType<Summary, Summary>,
  read: (scope: Scope, query: Query) => Promise<Summary>,
) {
  return outboxOperation('viewer')
    .route({ method: 'GET', path: `/outboxes/{outbox}/messages/${name}`, summary, tags: ['Messages'] })
    .input(z.object({ ...outboxInput, q: queryShape }))
    .output(shape)
    .handler(({ input, context: { outbox, actor } }) => {
      const query = parseQuery(input.q);
      return searching(outbox.db, masksFor(outbox, actor), (scope) => read(scope, query));
    });
}

export const count = summaryOperation('count', 'Count the messages that match a query', countShape, countMatches);
export const facets = summaryOperation(
  'facets',
  'Count the matches by state, cause, queue, topic and tenant',
  facetsShape,
  readFacets,
);
export const groups = summaryOperation(
  'groups',
  'Group the stuck matches by cause, queue and error',
  groupsShape,
  readGroups,
);
