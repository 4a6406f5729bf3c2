import { namedCauses } from '@/lib/domain/query/terms';
import { isDue } from '@/lib/domain/states';
import { isCancelled, isHistoryOnHold, isIn, isNotIn, isOverdue } from '@/lib/store/actions/conditions';
import { deleteHistory, discard, reschedule } from '@/lib/store/actions/discard';
import { forecasts, independent, releasingFollowers } from '@/lib/store/actions/freeze';
import type { SkipRule } from '@/lib/store/actions/locate';
import { requeue } from '@/lib/store/actions/requeue';
import { recordSteps, withdrawPurgeNotes } from '@/lib/store/actions/steps';
import {
  type ActionDefinition,
  clearJobs,
  idsOf,
  inPlace,
  leaveKeyLines,
  leaveLedgers,
  withoutFailedJobs,
} from './action';

/** These are stuck through no fault of their own, so a query purges them only if it names their cause. */
const healthy: SkipRule[] = [
  [isIn('blocked'), 'blocked'],
  [isOverdue, 'overdue'],
];

export const purge: ActionDefinition = {
  select: () => ({
    skips: [
      [isIn('discarded'), 'discarded'],
      [isHistoryOnHold, 'on-hold'],
    ],
    compare: releasingFollowers,
    effects: {
      released: forecasts.followersReleased,
      'history-deleted': forecasts.sent,
      'job-removed': forecasts.unsettled,
    },
  }),
  querySkips: (query) => healthy.filter(([, cause]) => !namedCauses(query).some((named) => named === cause)),
  needsReason: (run) => run.items > run.history,
  deletesJobs: (run) => Boolean(run.effects['job-removed']),
  onlyRemoves: true,

  async apply(work, _ids, selected) {
    const { tx, totals, run } = work;
    const started = await clearJobs(work, 'waiting', idsOf(selected.filter(({ unsettled }) => unsettled)));
    const unstarted = totals.skipWhere(selected, ({ id }) => started.get(id));
    const messages = await withoutFailedJobs(work, unstarted);
    await leaveKeyLines(work, messages);
    await leaveLedgers(work, messages);

    const discarded = await discard(tx, run, idsOf(messages.filter(({ place }) => place !== 'sent')));
    const deleted = await deleteHistory(tx, idsOf(inPlace('sent', messages)));
    totals.note('history-deleted', deleted.length);
    totals.note('job-removed', messages.filter(({ unsettled }) => unsettled).length);
    if (!work.redisAsked) totals.note('maybe-delivered', messages.filter(({ place }) => isDue(place)).length);
    return [...discarded, ...deleted];
  },
};

export const restore: ActionDefinition = {
  select: () => ({
    skips: [
      [isNotIn('discarded'), 'not-discarded'],
      [isCancelled, 'cancelled'],
    ],
    compare: independent,
  }),

  async apply({ tx, totals, run }, ids, messages) {
    const scheduled = new Set(await reschedule(tx, ids));
    const due = messages.filter(({ id }) => !scheduled.has(id));
    const restored = [...scheduled, ...(await requeue(tx, due, []))];
    await recordSteps(tx, 'restored', run, restored);
    await withdrawPurgeNotes(tx, restored);
    totals.note('rescheduled', scheduled.size);
    return restored;
  },
};
