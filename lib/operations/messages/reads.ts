import { z } from 'zod';
import {
  countShape,
  cursorShape,
  DEFAULT_SCAN,
  facetsShape,
  groupsShape,
  MAX_SCAN,
  type MessagePage,
  messageIdShape,
  messagePageShape,
  orders,
  pageSizeShape,
  queryShape,
} from '@/lib/domain/messages';
import { maskPayload, masksFor } from '@/lib/domain/payloads/mask';
import { idHints, isFoundById, namesOnlyNumbers, otherReadings } from '@/lib/domain/query/hints';
import { checkQuery, parseQuery } from '@/lib/domain/query/parse';
import type { Query } from '@/lib/domain/query/terms';
import { countMatches } from '@/lib/store/search/counts';
import { readFacets } from '@/lib/store/search/facets';
import { readGroups } from '@/lib/store/search/groups';
import { mayMatch, readPage } from '@/lib/store/search/page';
import { readPayload } from '@/lib/store/search/rows';
import { type Scope, searching } from '@/lib/store/search/scope';
import { outboxInput, outboxOperation } from '../operation';
import { queryHints } from '../spelling';
import { exportMessages } from './export';
import { get, noSuchMessage } from './get';
import { suggest } from './suggest';

/** Says what was probably meant, since an empty list reads as "all clear". */
async function explainNoMatch(scope: Scope, query: Query): Promise<Pick<MessagePage, 'hints' | 'alternatives'>> {
  const hints = await queryHints(scope.db, query);
  if (hints.length > 0) return { hints };
  const readings = otherReadings(query).filter((text) => !checkQuery(text));
  if (readings.length === 0) return {};
  const alternatives: string[] = [];
  for (const text of readings) if (await mayMatch(scope, parseQuery(text))) alternatives.push(text);
  if (alternatives.length === 0 && namesOnlyNumbers(query)) return {};
  return { hints: ['A word without a field finds only ids and keys.'], alternatives };
}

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
        .default(DEFAULT_SCAN)
        .describe('About how many messages the search may look at before it answers'),
    }),
  )
  .output(messagePageShape)
  .handler(({ input, context: { outbox, actor } }) => {
    const query = parseQuery(input.q);
    return searching(outbox.db, masksFor(outbox, actor), async (scope) => {
      const page = await readPage(scope, query, input);
      if (page.items.some((message) => isFoundById(query, message))) return { ...page, hints: idHints(query) };
      const isEmpty = page.items.length === 0 && page.nextCursor === null && !input.cursor;
      return isEmpty ? { ...page, ...(await explainNoMatch(scope, query)) } : page;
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
  'Count the matches by state, cause, progress, queue, topic and tenant',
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
    const payload = await readPayload(outbox.db, id);
    if (payload === undefined) throw noSuchMessage(id);
    const name = `message-${id}.json`;
    return {
      headers: { 'content-disposition': `attachment; filename="${name}"` },
      body: new File([maskPayload(payload, masksFor(outbox, actor))], name, { type: 'application/json' }),
    };
  });

export const messageReads = { list, count, facets, groups, suggest, export: exportMessages, get, download };
