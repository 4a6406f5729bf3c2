import { isAsPreviewed } from '@/lib/domain/eligibility';
import { renewDeliveries } from '@/lib/store/actions/deliveries';
import { deleteHistory, discard } from '@/lib/store/actions/discard';
import { idsOf, type Verb } from './chunk';
import { clearFailedJobs, consumerFailures } from './failed-jobs';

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
