import type { Order } from '@/lib/domain/messages';
import type { Masks } from '@/lib/domain/payloads/mask';
import type { Query } from '@/lib/domain/query/terms';
import type { Transaction } from '../database';
import { filterIds, passingPayloads } from './filter';
import { intersect } from './intersect';
import { inPayloadBatches } from './masking';
import { type Plan, planSearch } from './plan';
import { type Scope, searchingIn } from './scope';

/** A search may read this much payload for each message that it may look at. */
export const BYTES_PER_EXAMINED = 1_600;

interface Stretch {
  ids: bigint[];
  examined: number;
  bytes: number;
  reached: bigint;
}

/** The matches in the plan's range, in short stretches, so that a caller can stop after any of them. */
async function* walk(scope: Scope, plan: Plan, order: Order, firstSize: number): AsyncGenerator<Stretch> {
  for await (const { ids, confirmed, examined, reached } of intersect(
    scope.db,
    plan.sources,
    plan.range,
    order,
    firstSize,
  )) {
    if (ids.length === 0 || (plan.exact && confirmed)) {
      yield { ids, examined, bytes: 0, reached };
      continue;
    }
    const candidates = await filterIds(scope, plan.query, ids);
    if (plan.payloadTerms.length === 0 || candidates.length === 0) {
      yield { ids: candidates.map(({ id }) => id), examined, bytes: 0, reached };
      continue;
    }
    let left = examined;
    for (const batch of inPayloadBatches(candidates)) {
      const batchIds = batch.map(({ id }) => id);
      const isLast = batch.at(-1) === candidates.at(-1);
      yield {
        ids: await passingPayloads(scope, plan.payloadTerms, batchIds),
        examined: isLast ? left : batch.length,
        bytes: batch.reduce((sum, { size }) => sum + size, 0),
        reached: (!isLast && batchIds.at(-1)) || reached,
      };
      left -= batch.length;
    }
  }
}

export interface Found {
  ids: bigint[];
  examined: number;
  /** The last id looked at, or undefined if the search came to the end of its range. */
  stoppedAt: bigint | undefined;
}

/** Searches until it has `wanted` matches or has looked at about `bound` messages. It may return more than wanted. */
export async function findMatches(
  scope: Scope,
  plan: Plan,
  { order, wanted, bound }: { order: Order; wanted: number; bound: number },
): Promise<Found> {
  const last = order === 'newest' ? plan.range.low : plan.range.high;
  const ids: bigint[] = [];
  let examined = 0;
  let bytes = 0;
  for await (const stretch of walk(scope, plan, order, Math.min(wanted, bound))) {
    ids.push(...stretch.ids);
    examined += stretch.examined;
    bytes += stretch.bytes;
    const enough = ids.length >= wanted || examined >= bound || bytes >= bound * BYTES_PER_EXAMINED;
    if (enough && stretch.reached !== last) return { ids, examined, stoppedAt: stretch.reached };
  }
  return { ids, examined, stoppedAt: undefined };
}

/** The plan for what lies beyond an id, in the given order. */
export function beyond(plan: Plan, id: bigint, order: Order): Plan {
  const { low, high } = plan.range;
  const range =
    order === 'newest' ? { low, high: id <= high ? id - 1n : high } : { low: id >= low ? id + 1n : low, high };
  return { ...plan, range };
}

/** Every match that exists when it starts, in chunks, inside the caller's transaction. */
export function matchingIds(
  tx: Transaction,
  query: Query,
  { masks, order, chunkSize = 5_000 }: { masks: Masks; order: Order; chunkSize?: number },
): AsyncGenerator<string[]> {
  return searchingIn(tx, masks, async function* (scope) {
    const ids: string[] = [];
    for await (const stretch of walk(scope, await planSearch(scope, query), order, chunkSize)) {
      ids.push(...stretch.ids.map(String));
      while (ids.length >= chunkSize) yield ids.splice(0, chunkSize);
    }
    if (ids.length > 0) yield ids;
  });
}
