import { hash } from 'node:crypto';
import { OutdeckError } from '@/lib/domain/errors';
import { plural } from '@/lib/domain/format';
import { masksFor } from '@/lib/domain/payloads/mask';
import { parseQuery } from '@/lib/domain/query/parse';
import { type Action, type RunOptions, runShape } from '@/lib/domain/runs';
import type { State } from '@/lib/domain/states';
import { purgedBy } from '@/lib/store/actions/chunks';
import { isNotAsSeen } from '@/lib/store/actions/conditions';
import { freeze, gather } from '@/lib/store/actions/freeze';
import type { SkipRule } from '@/lib/store/actions/locate';
import { findRun, insertRun, type RequestIdentity, type RunRecord, savePreview } from '@/lib/store/actions/runs';
import { sqlState, type Transaction } from '@/lib/store/database';
import { matchingIds } from '@/lib/store/search/matches';
import { readMessages } from '@/lib/store/search/rows';
import { nameMeant } from '../queues/target';
import { checkQueue, requireExactNames } from '../spelling';
import { definitions } from './actions';
import type { ActionDefinition } from './actions/action';
import { type Caller, requireRun } from './view';

const MAX_SELECTION = 5_000_000;
const UNIQUE_VIOLATION = '23505';

export interface ActionRequest extends RunOptions {
  q?: string | undefined;
  ids?: string[] | undefined;
  seen?: Record<string, State> | undefined;
  reason?: string | undefined;
  requestId?: string | undefined;
}

interface Source {
  query: string | null;
  /** Rules beyond the action's own, which only the preview applies. */
  extraSkips: SkipRule[];
  pages(tx: Transaction): AsyncIterable<string[]> | Iterable<string[]>;
}

async function querySource({ outbox, actor }: Caller, action: Action, text: string): Promise<Source> {
  const query = parseQuery(text);
  if (query.terms.length === 0 && !text.includes('*'))
    throw new OutdeckError('BAD_INPUT', `The query is empty. To ${action} every message, give the query *.`);
  await requireExactNames(outbox.db, query);
  return {
    query: text,
    extraSkips: definitions[action].querySkips?.(query) ?? [],
    pages: (tx) => matchingIds(tx, query, { masks: masksFor(outbox, actor), order: 'oldest' }),
  };
}

async function sourceOf(caller: Caller, action: Action, request: ActionRequest): Promise<Source> {
  const { q, ids, undo, seen } = request;
  if ([q, ids, undo].filter((given) => given !== undefined).length !== 1)
    throw new OutdeckError('BAD_INPUT', `Say which messages to ${action}: give a query or a list of ids, not both.`);
  if (seen && !ids) throw new OutdeckError('BAD_INPUT', 'Give seen only together with ids.');
  if (q !== undefined) return querySource(caller, action, q.trim());
  if (undo === undefined) {
    const distinct = new Set(ids?.map((id) => BigInt(id).toString()));
    return { query: null, extraSkips: seen ? [[isNotAsSeen(seen), 'changed']] : [], pages: () => [[...distinct]] };
  }
  const purge = await requireRun(caller.outbox, undo);
  if (purge.action !== 'purge')
    throw new OutdeckError('BAD_INPUT', `Run ${undo} is a ${purge.action}, and only a purge can be undone.`);
  return { query: null, extraSkips: [], pages: (tx) => purgedBy(tx, undo) };
}

function identify(action: Action, request: ActionRequest, options: RunOptions): RequestIdentity | undefined {
  const { requestId, q, ids, undo } = request;
  if (requestId === undefined) return undefined;
  return { requestId, requestDigest: hash('sha256', JSON.stringify({ action, q, ids, undo, options })) };
}

async function gatherMatches(
  tx: Transaction,
  runId: string,
  source: Source,
  { widen }: ActionDefinition,
): Promise<void> {
  let [pages, gathered] = [0, 0];
  for await (const matches of source.pages(tx)) {
    const ids = widen ? await widen(tx, runId, matches) : matches;
    gathered += ids.length;
    if (gathered > MAX_SELECTION)
      throw new OutdeckError('TOO_LARGE', `More than ${plural(MAX_SELECTION, 'message')} match. Narrow the query.`);
    await gather(tx, runId, pages++, ids);
  }
}

/** Freezes what the request selects as a run that has not started. */
export async function previewRun(caller: Caller, action: Action, request: ActionRequest): Promise<RunRecord> {
  const { outbox, actor } = caller;
  const definition = definitions[action];
  const source = await sourceOf(caller, action, request);
  const queue = request.queue && (await nameMeant(outbox.db, 'queue', request.queue));
  const { ratePerSecond, mode, canary, maxFailures, undo } = request;
  const options = { queue, ratePerSecond, mode, canary, maxFailures };
  if (queue !== undefined) await checkQueue(outbox.db, queue);
  const identity = identify(action, request, options);
  const run = { action, query: source.query, reason: request.reason || null, actor: actor.name, ...identity };

  try {
    return await outbox.db.transaction(async (tx) => {
      // One snapshot, so that a message that matched as stuck is not frozen as sent a moment later.
      await tx.script('SET LOCAL TRANSACTION ISOLATION LEVEL REPEATABLE READ');
      const runId = await insertRun(tx, { ...run, options: { ...options, undo } });
      await gatherMatches(tx, runId, source, definition);
      const selection = definition.select(options);
      const skips = [...selection.skips, ...source.extraSkips];
      const { sampleIds, ...frozen } = await freeze(tx, runId, { ...selection, skips });
      const sample = runShape.shape.sample.parse(await readMessages(tx, sampleIds, masksFor(outbox, actor)));
      return savePreview(tx, runId, { ...frozen, sample, ...(await definition.prepare?.(tx, { ...run, ...frozen })) });
    });
  } catch (error) {
    if (!identity || sqlState(error) !== UNIQUE_VIOLATION) throw error;
    const earlier = await findRun(outbox.db, identity);
    if (earlier) return earlier;
    throw new OutdeckError(
      'CONFLICT',
      'This requestId came with another action, selection or options before, or its preview has expired. Give each request its own.',
    );
  }
}
