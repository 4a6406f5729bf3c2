import { z } from 'zod';
import { queryShape, type Suggestions, suggestionsShape } from '@/lib/domain/messages';
import { MASK, masksFor } from '@/lib/domain/payloads/mask';
import { parsePayloadPath, pathsIn } from '@/lib/domain/payloads/paths';
import { scalarsAt, scalarText } from '@/lib/domain/payloads/scan';
import { type Completion, completionAt } from '@/lib/domain/query/completion';
import { quoteValue } from '@/lib/domain/query/format';
import { MAX_QUERY_LENGTH, nameFields, queryFields } from '@/lib/domain/query/terms';
import { causes, progresses, states, waits } from '@/lib/domain/states';
import { allErrorGroups } from '@/lib/store/search/error-groups';
import { visibleNames } from '@/lib/store/search/masking';
import { namesStartingWith } from '@/lib/store/search/names';
import { recentPayloads } from '@/lib/store/search/page';
import { type Scope, searching } from '@/lib/store/search/scope';
import { outboxInput, outboxOperation } from '../operation';

const MAX_SUGGESTIONS = 15;
/** Masked keys and tenants must not use up the list, so this many are looked at for someone who is shown masks. */
const MAX_EXAMINED_NAMES = 200;
const MAX_VALUE_LENGTH = 200;
const SPANS = ['15m', '1h', '6h', '24h', '7d'];
const FIXED_VALUES = new Map<string, readonly string[]>(
  Object.entries({ state: states, cause: causes, waiting: waits, progress: progresses, after: SPANS, before: SPANS }),
);

type Item = Suggestions['items'][number];

async function fieldItems(scope: Scope, { typed, context }: Completion): Promise<Item[]> {
  if (/^payload\./i.test(typed)) {
    const names = pathsIn(await recentPayloads(scope, context)).map((path) => `payload.${path}`);
    return names.map((name) => ({ kind: 'field', label: `${name}:`, insert: `${name}:`, hint: null }));
  }
  return Object.entries(queryFields).map(([name, hint]) => {
    const label = name === 'payload' ? 'payload.' : `${name}:`;
    return { kind: 'field', label, insert: label, hint };
  });
}

async function visibleNamesStartingWith(scope: Scope, field: 'key' | 'tenant', typed: string): Promise<string[]> {
  const most = scope.masks.length > 0 ? MAX_EXAMINED_NAMES : MAX_SUGGESTIONS;
  const names = await namesStartingWith(scope.db, field, typed, most);
  const visible: string[] = [];
  while (names.length > 0 && visible.length < MAX_SUGGESTIONS)
    visible.push(...(await visibleNames(scope, field, names.splice(0, 2 * MAX_SUGGESTIONS))));
  return visible;
}

async function valuesOf(scope: Scope, field: string, { typed, context }: Completion): Promise<readonly string[]> {
  const named = nameFields.find((name) => name === field);
  if (named === 'key' || named === 'tenant') return visibleNamesStartingWith(scope, named, typed);
  if (named) return namesStartingWith(scope.db, named, typed, MAX_SUGGESTIONS);
  if (field === 'group') return (await allErrorGroups(scope))?.map(({ error }) => error) ?? [];
  if (!field.startsWith('payload.')) return FIXED_VALUES.get(field) ?? [];
  const path = parsePayloadPath(field.slice('payload'.length));
  const values = (await recentPayloads(scope, context)).flatMap((payload) =>
    [...scalarsAt(payload, path)].map(scalarText),
  );
  return values.filter(
    (value) => value !== MASK && value.length <= MAX_VALUE_LENGTH && !/[\0\p{Surrogate}]/u.test(value),
  );
}

async function itemsFor(scope: Scope, completion: Completion): Promise<Item[]> {
  if (completion.field === undefined) return fieldItems(scope, completion);
  const values = new Set(await valuesOf(scope, completion.field.toLowerCase(), completion));
  return [...values].map((label) => ({ kind: 'value', label, insert: quoteValue(label), hint: null }));
}

export const suggest = outboxOperation('viewer')
  .route({
    method: 'GET',
    path: '/outboxes/{outbox}/messages/suggestions',
    summary: 'Suggest how a half-typed query goes on',
    tags: ['Messages'],
  })
  .input(
    z.object({
      ...outboxInput,
      q: queryShape,
      caret: z.coerce.number<number>().int().min(0).max(MAX_QUERY_LENGTH).optional().describe('By default, the end'),
    }),
  )
  .output(suggestionsShape)
  .handler(async ({ input: { q, caret = q.length }, context: { outbox, actor } }) => {
    const completion = completionAt(q, Math.min(caret, q.length));
    const items = await searching(outbox.db, masksFor(outbox, actor), (scope) => itemsFor(scope, completion));
    const fitting = items.filter(({ label }) => label.toLowerCase().startsWith(completion.typed.toLowerCase()));
    const most =
      completion.field === undefined ? Math.max(MAX_SUGGESTIONS, Object.keys(queryFields).length) : MAX_SUGGESTIONS;
    return { start: completion.start, end: completion.end, items: fitting.slice(0, most) };
  });
