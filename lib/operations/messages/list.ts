import { z } from 'zod';
import { cursorShape, MAX_SCAN, messagePageShape, orders, pageSizeShape, queryShape } from '@/lib/domain/messages';
import { masksFor } from '@/lib/domain/payloads/mask';
import { parseQuery } from '@/lib/domain/query/parse';
import { readPage } from '@/lib/store/search/page';
import { searching } from '@/lib/store/search/scope';
import { outboxInput, outboxOperation } from '../operation';
import { queryHints } from '../spelling';

export const list = outboxOperation('viewer')
  .route({
    method: 'GET',
    path: '/outboxes/{outbox}/messages',
    summary: 'List the messages that match a query',
    tags: ['Messages'],
  })
  .input(
    z.object({
      ...outboxInput,
      q: queryShape,
      limit: pageSizeShape,
      cursor: cursorShape,
      order: z.enum(orders).default('newest'),
      scan: z.coerce
        .number<number>()
        .int()
        .min(1)
        .max(MAX_SCAN)
        .default(20_000)
        .describe('About how many messages the search may look at before it answers'),
    }),
  )
  .output(messagePageShape)
  .handler(({ input, context: { outbox, actor } }) => {
    const query = parseQuery(input.q);
    return searching(outbox.db, masksFor(outbox, actor), async (scope) => {
      const page = await readPage(scope, query, input);
      const hints = page.items.length === 0 && page.nextCursor === null ? await queryHints(scope.db, query) : [];
      return hints.length > 0 ? { ...page, hints } : page;
    });
  });
