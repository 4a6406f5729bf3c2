import { tableLabel } from '@/lib/domain/attach/table';
import { type ErasedValue, redact, redactedQuery, valuesOfQuery } from '@/lib/domain/erased-values';
import { MAX_OTHER_MESSAGES, withUnreached } from '@/lib/domain/erasure';
import { deleteJobs } from '@/lib/queue/delete-jobs';
import { forecasts, releasingFollowers } from '@/lib/store/actions/freeze';
import { releaseKeysOn } from '@/lib/store/actions/requeue';
import { listAttachments } from '@/lib/store/attach/attachments';
import { keepCopiesOut } from '@/lib/store/catch-up/records';
import type { Transaction } from '@/lib/store/database';
import { deleteMessages, messagesOfSameEvents, pauseReplays, selectEvents } from '@/lib/store/erasure/events';
import { countCapturedRows, pausedTenantsNamed, redactWindow } from '@/lib/store/erasure/texts';
import { lockLanes } from '@/lib/store/relay/lanes';
import { type ActionDefinition, idsOf, type Work } from './action';

/** Erases these messages' events, and gives the messages that stay because their jobs are running. */
export async function eraseEvents(work: Pick<Work, 'outbox' | 'tx' | 'totals'>, ids: string[]): Promise<Set<string>> {
  const { outbox, tx, totals } = work;
  await pauseReplays(tx);
  await keepCopiesOut(tx);
  const messages = await messagesOfSameEvents(tx, ids);
  const lanes = await lockLanes(
    tx,
    messages.map(({ queue }) => queue),
  );
  // A producer's open transaction may have locked a row, and the relay must not wait for that.
  await tx.script(`SET LOCAL lock_timeout = '500ms'`);

  const left = new Set<string>();
  for (const lane of lanes) {
    const own = messages.filter(({ queue }) => queue === lane.queue);
    // Jobs go before the commit. After a crash in between, their messages count as removed on purpose, not as lost.
    const { deleted, running } = await deleteJobs(outbox.redis, lane, own);
    totals.note('jobs-deleted', deleted);
    for (const { id } of running) left.add(id);
  }
  const erased = idsOf(messages).filter((id) => !left.has(id));
  totals.note('released', await releaseKeysOn(tx, await deleteMessages(tx, erased)));
  return left;
}

async function countAuditEntries(tx: Transaction, values: ErasedValue[]): Promise<number> {
  let total = 0;
  for (let after: string | null = '0'; after !== null; ) {
    const { count, next } = await redactWindow(tx, 'audit', values, after, { dryRun: true });
    [total, after] = [total + count, next];
  }
  return total;
}

/** Its steps are in ../erasure, because it goes on after its last message. */
export const erase: ActionDefinition = {
  role: 'admin',
  needsRedis: true,
  // It deletes an event's jobs also where it has no unfinished message for them, such as the other database's replay.
  deletesJobs: () => true,
  onlyRemoves: true,
  select: () => ({
    skips: [],
    compare: releasingFollowers,
    effects: { released: forecasts.followersReleased, 'never-runs': forecasts.unfinished },
  }),
  widen: selectEvents,

  async prepare(tx, run) {
    const query = run.query ?? '';
    const values = valuesOfQuery(query);
    const tables = (await listAttachments(tx)).map(tableLabel);
    const captured = withUnreached({}, 'captured-rows', await countCapturedRows(tx, values, MAX_OTHER_MESSAGES));
    const effects = {
      ...run.effects,
      'audit-redacted': await countAuditEntries(tx, values),
      'pauses-ended': (await pausedTenantsNamed(tx, values)).length,
    };
    return {
      query: redactedQuery(query),
      reason: run.reason && redact(run.reason, values),
      erasing: { query, left: [], tries: 0, cursor: '0', holders: [], logs: [] },
      unreached: withUnreached(captured, 'attached-tables', tables.length, tables),
      effects,
    };
  },

  async apply(work, ids) {
    const left = await eraseEvents(work, ids);
    return ids.filter((id) => !left.has(id));
  },
};
