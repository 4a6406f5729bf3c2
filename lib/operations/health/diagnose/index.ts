import { byUrgency, type Finding, findingCodes, findingKinds } from '@/lib/domain/findings';
import type { Finish } from '@/lib/domain/finish';
import { plural } from '@/lib/domain/format';
import { isRunning } from '@/lib/domain/health';
import type { QueueFigures } from '../figures';
import type { Observation } from '../observe';
import { namesIn } from '../queue-groups';
import { consumerTrouble } from './consumers';
import { keyHeld, tenantPaused } from './lines';
import { losses } from './losses';
import { consumerFailures, relayFailures } from './messages';
import { longTransaction, preparedTransaction } from './postgres';
import { behind, isUnconsumed, paused, refusing, throttled, tooManyQueues } from './queues';
import { redisOutage, redisRisks } from './redis';
import { messagesLink, outdeckCommand } from './wording';
import { failingLoops, workerTrouble } from './workers';

/** A hung consumer's finding does not say which keys it holds up. Any other trouble of consumers explains them. */
function jobTrouble(seen: Observation, queue: QueueFigures & Finish): (Finding | undefined)[] {
  const trouble = consumerTrouble(seen, queue);
  if (!trouble) return [keyHeld(seen, queue) ?? throttled(seen, queue)];
  return trouble.code === 'consumer-hung' ? [trouble, keyHeld(seen, queue)] : [trouble];
}

/**
 * Turns an observation into findings. Each rule is a pure function in this folder, and is called here. A symptom,
 * such as a growing backlog, is reported only where no cause that was found explains it.
 */
export function diagnose(seen: Observation): Finding[] {
  const outage = redisOutage(seen);
  const workers = workerTrouble(seen, outage);
  const relaying = !outage && seen.workers.some(isRunning) && workers?.severity !== 'critical';
  // Between scheduled drains every queue lags, so only one with overdue messages is behind.
  const mayBeBehind = ({ causes }: QueueFigures): boolean => relaying || (!workers && causes.overdue > 0);
  const lost = losses(seen);
  const unconsumedGroups = seen.queueGroups.filter((group) => isUnconsumed(seen, group));
  const madeByMistake = namesIn(unconsumedGroups);

  const worstFirst = seen.queues.toSorted((a, b) => b.stuck - a.stuck);
  const byQueue = worstFirst.flatMap((queue) =>
    madeByMistake.has(queue.name)
      ? [paused(seen, queue), tenantPaused(seen, queue), consumerFailures(seen, queue)]
      : [
          paused(seen, queue),
          tenantPaused(seen, queue),
          outage ? undefined : (refusing(seen, queue) ?? (mayBeBehind(queue) ? behind(seen, queue) : undefined)),
          ...(outage ? [] : jobTrouble(seen, queue)),
          seen.leftStuck.some((loss) => loss.queue === queue.name) ? undefined : relayFailures(seen, queue),
          consumerFailures(seen, queue),
        ],
  );
  const explained = outage || workers || seen.queues.some(({ failure }) => failure);
  const all = [
    outage,
    workers,
    ...lost,
    ...unconsumedGroups.map((group) => tooManyQueues(seen, group)),
    ...byQueue,
    ...seen.attached,
    explained ? undefined : failingLoops(seen),
    preparedTransaction(seen),
    workers?.code === 'worker-stalled' ? undefined : longTransaction(seen),
    ...redisRisks(seen, outage),
  ];
  return all.filter((finding) => finding !== undefined).sort(byUrgency);
}

const ALIKE_SHOWN = 5;

/** A next step for several findings of one kind. It leads to all of them, and not only to the first. */
function nextForAll(outbox: string, { code, next }: Finding, others: Finding[]): Finding['next'] {
  const { query } = findingKinds[code];
  if (query)
    return { ...next, link: messagesLink(outbox, query), command: outdeckCommand(outbox, 'list', '--query', query) };
  const isShared = (part: 'link' | 'command'): boolean => others.every((other) => other.next[part] === next[part]);
  return {
    text: next.text,
    link: isShared('link') ? next.link : next.link.replace(/\?.*/, ''),
    command: isShared('command') ? next.command : null,
  };
}

/** One finding that stands for `first` and for others of its kind. */
export function merged(outbox: string, first: Finding, others: Finding[]): Finding {
  return {
    ...first,
    subject: null,
    subjects: [first, ...others].flatMap(({ subject }) => subject ?? []),
    reason: others.every(({ reason }) => reason === first.reason) ? first.reason : undefined,
    message: `${first.message} The same goes for ${plural(others.length, 'other')}.`,
    evidence: others.slice(0, ALIKE_SHOWN).map(({ message }) => message),
    next: nextForAll(outbox, first, others),
  };
}

/** Many findings of one kind would bury the others, so they become one. Those about `keptQueue` stay as they are. */
export function condensed(outbox: string, findings: Finding[], keptQueue?: string): Finding[] {
  const foldable = findings.filter(({ subject }) => subject !== keptQueue);
  const byCode = new Map(findingCodes.map((code) => [code, foldable.filter((finding) => finding.code === code)]));
  return findings.flatMap((finding) => {
    const alike = byCode.get(finding.code) ?? [];
    if (alike.length <= ALIKE_SHOWN || finding.subject === keptQueue) return finding;
    return finding === alike[0] ? merged(outbox, finding, alike.slice(1)) : [];
  });
}
