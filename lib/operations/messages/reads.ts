import { z } from 'zod';
import {
  countShape,
  cursorShape,
  facetsShape,
  groupsShape,
  MAX_SCAN,
  messageIdShape,
  messagePageShape,
  orders,
  pageSizeShape,
  queryShape,
} from '@/lib/domain/messages';
import { maskPayload, masksFor } from '@/lib/domain/payloads/mask';
import { parseQuery } from '@/lib/domain/query/parse';
import type { Query } from '@/lib/domain/query/terms';
import { readFacets } from '@/lib/store/search/facets';
import { readGroups } from '@/lib/store/search/groups';
import { readPage } from '@/lib/store/search/page';
import { readPayloads } from '@/lib/store/search/rows';
import { type Scope, searching } from '@/lib/store/search/scope';
import { countMatches } from '@/lib/store/search/survey';
import { outboxInput, outboxOperation } from '../operation';
import { queryHints } from '../spelling';
import { exportMessages } from './export';
import { get, noSuchMessage } from './get';
import { suggest } from './suggest';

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

const count = summaryOperation('count', 'Count the messages that match a query', countShape, countMatches);
const facets = summaryOperation(
  'facets',
  'Count the matches by state, cause, queue, topic and tenant',
  facetsShape,
  readFacets,
);
const groups = summaryOperation('groups', 'Group the stuck matches by cause, queue and error', groupsShape, readGroups);

const download = outboxOperation('viewer')
  .route({
    method: 'GET',
    path: '/outboxes/{outbox}/messages/{id}/payload',
    summary: "Download a message's whole payload",
    tags: ['Messages'],
    outputStructure: 'detailed',
  })
  .input(z.object({ ...outboxInput, id: messageIdShape }))
  .output(z.object({ headers: z.record(z.string(), z.string()), body: z.file() }))
  .handler(async ({ input: { id }, context: { outbox, actor } }) => {
    const [payload] = (await readPayloads(outbox.db, [id])).values();
    if (payload === undefined) throw noSuchMessage(id);
    const name = `message-${id}.json`;
    return {
      headers: { 'content-disposition': `attachment; filename="${name}"` },
      body: new File([maskPayload(payload, masksFor(outbox, actor))], name, { type: 'application/json' }),
    };
  });

export const messageReads = { list, count, facets, groups, suggest, export: exportMessages, get, download };
