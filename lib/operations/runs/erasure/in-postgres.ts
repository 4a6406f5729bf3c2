import { type ErasedValue, holdsAny } from '@/lib/domain/erased-values';
import { isCounted, withHolder } from '@/lib/domain/erasure';
import { changedBy } from '@/lib/store/actions/chunks';
import { CHUNK_SIZE } from '@/lib/store/actions/freeze';
import { changeStatus, deletePreview, lockRun } from '@/lib/store/actions/runs';
import { deleteSteps } from '@/lib/store/erasure/events';
import { forgetDigests, forgetKeysInRuns, forgetTopicsInRuns, otherErasures } from '@/lib/store/erasure/runs';
import { renewStatistics, sampledTables } from '@/lib/store/erasure/statistics';
import {
  type CopyTable,
  countNames,
  endIdlePauses,
  eraseKeysWindow,
  type IdempotencyKey,
  type OtherMessage,
  otherMessages,
  redactWindow,
} from '@/lib/store/erasure/texts';
import { handOverAll } from '../../attachments/hand-over';
import { idsOf } from '../actions/action';
import { auditRun, OUTDECK } from '../view';
import type { Erasure, Stage } from './context';

/** Other erasures hold their queries too. This one does what is left of an earlier one with the same query. */
export const takeOverErasures: Stage = async (erasure) => {
  const { tx, run, state, values } = erasure;
  for (const { id, status, query } of await otherErasures(tx, run.id)) {
    if (query !== state.query && !holdsAny(query, values)) continue;
    if (status === 'preview') await deletePreview(tx, id);
    else if (query !== state.query || BigInt(id) > BigInt(run.id)) erasure.report('other-erasures', 1, [id]);
    else if ((await lockRun(tx, id))?.erasing) {
      const note = `Run ${run.id} took it over.`;
      await auditRun(tx, OUTDECK, 'run.cancel', await changeStatus(tx, id, { status: 'cancelled', note }), note);
    }
  }
  return null;
};

/** An edited original that holds the value itself is about to be erased. One with only a longer name is someone else's. */
function placesInMessage(value: ErasedValue, { text, originals }: OtherMessage): string[][] {
  const longer = originals
    .map((original) => value.placesIn(original))
    .filter((places) => places.every((words) => words.length > 0));
  return [...value.placesIn(text), ...longer.flat()];
}

/** The preview did not name these messages, so they stay whole, and the receipt points to them. */
export const findOtherMessages: Stage = async (erasure, cursor) => {
  const wanted = erasure.values.filter((_, nth) => !isCounted(erasure.holdersOf(nth)));
  const { messages, next } = await otherMessages(erasure.tx, wanted, cursor);
  const found = messages.filter((message) => wanted.some((value) => placesInMessage(value, message).length > 0));
  erasure.state.holders = erasure.values.map((value, nth) =>
    found.map((message) => placesInMessage(value, message)).reduce(withHolder, erasure.holdersOf(nth)),
  );
  erasure.report('other-messages', found.length, idsOf(found));
  return next;
};

/**
 * Whether a key whose event is gone has a value from each of the query's terms. A single value may be a shop's name,
 * and without their keys the events of its other customers could be sent twice. No key fits a term that has no value,
 * such as a topic. Where the query has an e-mail address, only its addresses and tenants must fit.
 */
function fitsQuery({ values, personalValues, termCount }: Erasure, { key, tenant }: IdempotencyKey): boolean {
  const isHeld = (value: ErasedValue): boolean =>
    value.term.field === 'tenant' && tenant ? value.is(tenant) : value.isIn(`${key}\n${tenant ?? ''}`);
  const fitting = new Set(values.filter(isHeld).map(({ term }) => term));
  const addresses = personalValues.filter(({ isAddress }) => isAddress);
  if (!addresses.some(isHeld)) return fitting.size === termCount;
  return [...addresses, ...values.filter(({ term }) => term.field === 'tenant')].every(({ term }) => fitting.has(term));
}

export const eraseIdempotencyKeys: Stage = async (erasure, cursor) => {
  const { tx, personalValues } = erasure;
  const { kept, next } = await eraseKeysWindow(tx, personalValues, cursor, (key) => fitsQuery(erasure, key));
  erasure.report('other-keys', kept);
  return next;
};

/** A sweep that had read a job's error before its message was erased may have recorded it since. */
export const deleteLateSteps: Stage = async ({ tx, run }, cursor) => {
  const page = await changedBy(tx, run.id, cursor, CHUNK_SIZE);
  await deleteSteps(tx, idsOf(page));
  return page[CHUNK_SIZE - 1]?.nth ?? null;
};

/** With several outboxes, all their alerts are in one database. */
const isAtHome = ({ outbox }: Erasure, table: string): boolean =>
  table.startsWith('alert') && outbox.home !== outbox.db;

export function redacting(table: CopyTable, values: 'values' | 'tellingValues' | 'personalValues'): Stage {
  return async (erasure, cursor) => {
    const { outbox, tx, totals } = erasure;
    const db = isAtHome(erasure, table) ? outbox.home : tx;
    const { count, next } = await redactWindow(db, table, erasure[values], cursor);
    totals.note(table === 'audit' ? 'audit-redacted' : 'texts-redacted', count);
    return next;
  };
}

export async function clearNames(erasure: Erasure): Promise<null> {
  const { tx, run, totals } = erasure;
  await forgetKeysInRuns(tx);
  await forgetTopicsInRuns(tx, erasure.values);
  await forgetDigests(tx);
  totals.note('pauses-ended', await endIdlePauses(tx, erasure.values, run.createdAt));
  erasure.report('names', await countNames(tx, erasure.personalValues));
  return null;
}

export const renewAllStatistics: Stage = async (erasure, cursor) => {
  const table = sampledTables[Number(cursor)];
  if (!table) return null;
  const isRenewed = isAtHome(erasure, table)
    ? await erasure.outbox.home.transaction((tx) => renewStatistics(tx, table))
    : await renewStatistics(erasure.tx, table);
  if (!isRenewed) erasure.report('statistics', 1);
  return String(Number(cursor) + 1);
};

const CAPTURED_AT_ONCE = 2_000;

/** The next erasure can find these rows only as messages, and there may be no worker to make them so. */
export const handOverCaptured: Stage = async ({ outbox, unreached }, cursor) => {
  if (!unreached['captured-rows']) return null;
  const { rows } = await handOverAll(outbox, CAPTURED_AT_ONCE, { onlyCaptured: true });
  return rows >= CAPTURED_AT_ONCE ? cursor : null;
};
