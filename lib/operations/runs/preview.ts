import { hash } from 'node:crypto';
import { OutdeckError } from '@/lib/domain/errors';
import { plural } from '@/lib/domain/format';
import { masksFor } from '@/lib/domain/payloads/mask';
import { parseQuery } from '@/lib/domain/query/parse';
import { namedCauses } from '@/lib/domain/query/terms';
import type { Action, RunOptions } from '@/lib/domain/runs';
import { purgedBy } from '@/lib/store/actions/chunks';
import { freeze, gather, type Selection } from '@/lib/store/actions/freeze';
import { findRun, insertRun, type Request, type RunRecord, savePreview } from '@/lib/store/actions/runs';
import type { Transaction } from '@/lib/store/database';
import { matchingIds } from '@/lib/store/search/matches';
import { readMessages } from '@/lib/store/search/rows';
import { checkQueue, requireExactNames } from '../spelling';
import { type Caller, requireRun } from './view';

const MAX_SELECTION = 5_000_000;

export interface ActionRequest extends RunOptions {
  q?: string | undefined;
  ids?: string[] | undefined;
  /** The purge whose messages a restore brings back. */
  undo?: string | undefined;
  reason?: string | undefined;
  requestId?: string | undefined;
}

interface Source {
  query: string | null;
  spared: Selection['spared'];
  pages(tx: Transaction): AsyncIterable<string[]> | Iterable<string[]>;
}

async function querySource({ outbox, actor }: Caller, action: Action, text: string): Promise<Source> {
  const query = parseQuery(text);
  if (query.terms.length === 0 && !text.includes('*'))
    throw new OutdeckError('BAD_INPUT', `The query is empty. To ${action} every message, give the query *.`);
  await requireExactNames(outbox.db, query);
  const named = namedCauses(query);
  return {
    query: text,
    spared: action === 'purge' ? (['overdue', 'blocked'] as const).filter((cause) => !named.includes(cause)) : [],
    pages: (tx) => matchingIds(tx, query, { masks: masksFor(outbox, actor), order: 'oldest' }),
  };
}

async function sourceOf(caller: Caller, action: Action, request: ActionRequest): Promise<Source> {
  const { q, ids, undo } = request;
  if ([q, ids, undo].filter((given) => given !== undefined).length !== 1)
    throw new OutdeckError('BAD_INPUT', `Say which messages to ${action}: give a query or a list of ids, not both.`);
  if (q !== undefined) return querySource(caller, action, q.trim());
  if (undo === undefined) {
    const distinct = new Set(ids?.map((id) => BigInt(id).toString()));
    return { query: null, spared: [], pages: () => [[...distinct]] };
  }
  const purge = await requireRun(caller.outbox, undo);
  if (purge.action !== 'purge')
    throw new OutdeckError('BAD_INPUT', `Run ${undo} is a ${purge.action}, and only a purge can be undone.`);
  return { query: null, spared: [], pages: (tx) => purgedBy(tx, undo) };
}

function identify(
  action: Action,
  { requestId, q, ids, undo }: ActionRequest,
  options: RunOptions,
): Request | undefined {
  if (requestId === undefined) return undefined;
  return { id: requestId, digest: hash('sha256', JSON.stringify({ action, q, ids, undo, options })) };
}

async function earlierRun(tx: Transaction, request: Request | undefined): Promise<RunRecord> {
  const run = request && (await findRun(tx, { request }));
  if (run) return run;
  throw new OutdeckError(
    'CONFLICT',
    'This requestId came with another action, selection or options before. Give each request its own.',
  );
}

/** Freezes what the request selects as a run that has not started. */
export async function previewRun(caller: Caller, action: Action, request: ActionRequest): Promise<RunRecord> {
  const { outbox, actor } = caller;
  const source = await sourceOf(caller, action, request);
  const { queue, ratePerSecond, mode, canary, maxFailures } = request;
  const options = { queue, ratePerSecond, mode, canary, maxFailures };
  if (queue !== undefined) await checkQueue(outbox.db, queue);
  const identity = identify(action, request, options);
  return outbox.db.transaction(async (tx) => {
    const reason = request.reason || null;
    const runId = await insertRun(tx, {
      action,
      query: source.query,
      reason,
      options,
      actor: actor.name,
      request: identity,
    });
    if (runId === undefined) return earlierRun(tx, identity);

    let [pages, gathered] = [0, 0];
    for await (const ids of source.pages(tx)) {
      gathered += ids.length;
      if (gathered > MAX_SELECTION)
        throw new OutdeckError('TOO_LARGE', `More than ${plural(MAX_SELECTION, 'message')} match. Narrow the query.`);
      await gather(tx, runId, pages++, ids);
    }
    const frozen = await freeze(tx, { runId, action, queue, spared: source.spared });
    const sampled = await readMessages(tx, frozen.sampleIds, masksFor(outbox, actor));
    const sample = sampled.map(({ id, eventId, topic, queue, key, state }) => ({
      id,
      eventId,
      topic,
      queue,
      key,
      state,
    }));
    return savePreview(tx, runId, frozen, sample);
  });
}
