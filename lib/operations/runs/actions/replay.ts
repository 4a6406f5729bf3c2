import { eventIsNotFor, eventIsUndeliveredOn, eventWasPurgedFrom, isNotIn } from '@/lib/store/actions/conditions';
import { oncePerEvent } from '@/lib/store/actions/freeze';
import type { SkipRule } from '@/lib/store/actions/locate';
import { insertReplays, prepareReplay } from '@/lib/store/actions/replay';
import type { ActionDefinition } from './action';

const unwantedOn = (queue: string): SkipRule[] => [
  [eventWasPurgedFrom(queue), 'purged-there'],
  [eventIsUndeliveredOn(queue), 'undelivered-there'],
  [eventIsNotFor(queue), 'other-queue'],
];

export const replay: ActionDefinition = {
  select: ({ queue }) => ({
    skips: [[isNotIn('sent'), 'not-sent'], ...(queue ? unwantedOn(queue) : [])],
    compare: oncePerEvent(queue),
    copiesPayloads: true,
  }),
  prepare: prepareReplay,
  onlyAdds: true,
  apply: ({ tx, run }, ids) => insertReplays(tx, run, ids),
};
