import { reschedule } from '@/lib/store/actions/discard';
import { requeue } from '@/lib/store/actions/requeue';
import { recordSteps } from '@/lib/store/actions/steps';
import { idsOf, type Verb } from './chunk';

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
