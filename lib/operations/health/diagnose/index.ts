import { byUrgency, type Finding, findingCodes } from '@/lib/domain/findings';
import { plural } from '@/lib/domain/format';
import { outboxPath } from '@/lib/domain/links';
import type { Observation } from '../observe';
import { losses } from './losses';
import { consumerFailures, relayFailures } from './messages';
import { longTransaction } from './postgres';
import { behind, paused, refusing, throttled, unattended } from './queues';
import { redisOutage, redisRisks } from './redis';
import { outdeckCommand } from './wording';
import { failingLoops, workerTrouble } from './workers';

const ALIKE_SHOWN = 5;

/** Many findings of one kind would bury the others, so they become one. */
export function condensed(outbox: string, findings: Finding[]): Finding[] {
  const byCode = new Map(findingCodes.map((code) => [code, findings.filter((finding) => finding.code === code)]));
  return findings.flatMap((finding) => {
    const [first, ...others] = byCode.get(finding.code) ?? [];
    if (others.length < ALIKE_SHOWN) return finding;
    if (finding !== first) return [];
    return {
      ...first,
      subject: null,
      message: `${first.message} The same goes for ${plural(others.length, 'other')}.`,
      evidence: others.slice(0, ALIKE_SHOWN).map(({ message }) => message),
      next: { text: first.next.text, link: outboxPath(outbox, 'queues'), command: outdeckCommand(outbox, 'queues') },
    };
  });
}

/** Names causes. A symptom, such as a growing backlog, is named only where nothing found earlier explains it. */
export function diagnose(seen: Observation): Finding[] {
  const outage = redisOutage(seen);
  const workers = workerTrouble(seen, outage);
  const relaying = !outage && workers?.severity !== 'critical';
  const lost = losses(seen);

  const worstFirst = seen.queues.toSorted((a, b) => b.stuck - a.stuck);
  const byQueue = worstFirst.flatMap((queue) => [
    paused(seen, queue),
    outage ? undefined : (refusing(seen, queue) ?? (relaying ? behind(seen, queue) : undefined)),
    outage ? undefined : (unattended(seen, queue) ?? throttled(seen, queue)),
    lost.some(({ code, subject }) => code === 'resending-stopped' && subject === queue.name)
      ? undefined
      : relayFailures(seen, queue),
    consumerFailures(seen, queue),
  ]);
  const explained = outage || workers || seen.queues.some(({ failure }) => failure);
  const loops = explained ? [] : failingLoops(seen);
  const all = [
    outage,
    workers,
    ...lost,
    ...byQueue,
    ...seen.attached,
    ...loops,
    workers?.code === 'worker-stalled' ? undefined : longTransaction(seen),
    ...redisRisks(seen, outage),
  ];
  return all.filter((finding) => finding !== undefined).sort(byUrgency);
}
