import { isAsPreviewed } from '@/lib/domain/eligibility';
import { deleteHistory, discard, reschedule } from '@/lib/store/actions/discard';
import { renewDeliveries, requeue } from '@/lib/store/actions/requeue';
import { recordSteps } from '@/lib/store/actions/steps';
import { clearFailedJobs, consumerFailures, idsOf, type Verb } from './action';

export const purgeChunk: Verb = async (work, selected) => {
  const { tx, totals, slice } = work;
  const previewed = new Map(slice.ids.map((id, index) => [id, slice.places[index]]));
  const unmoved = totals.sift(selected, ({ id, place }) => {
    if (isAsPreviewed(previewed.get(id) ?? 'gone', place)) return undefined;
    return place === 'sent' ? 'sent' : 'changed';
  });
  const uncleared = await clearFailedJobs(work, unmoved);
  const messages = totals.sift(unmoved, ({ id }) => uncleared.get(id));

  // A restore must not reuse the id of the job that failed.
  await renewDeliveries(tx, idsOf(consumerFailures(messages)), { once: false });
  const discarded = await discard(tx, work.run, idsOf(messages.filter(({ place }) => place !== 'sent')));
  const deleted = await deleteHistory(tx, idsOf(messages.filter(({ place }) => place === 'sent')));
  totals.note('history-deleted', deleted.length);
  if (!work.redisAsked) totals.note('maybe-delivered', messages.filter(({ place }) => place === 'ready').length);
  return [...discarded, ...deleted];
};

export const restoreChunk: Verb = async ({ tx, totals, run }, messages) => {
  const scheduled = new Set(await reschedule(tx, idsOf(messages)));
  const due = await requeue(
    tx,
    messages.filter(({ id }) => !scheduled.has(id)),
    [],
  );
  const restored = [...scheduled, ...due];
  await recordSteps(tx, 'restored', run, restored);
  totals.note('rescheduled', scheduled.size);
  return restored;
};
