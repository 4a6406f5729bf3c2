import type { Finding } from '@/lib/domain/findings';
import { formatDuration, plural } from '@/lib/domain/format';
import { holdWords } from '@/lib/domain/lines';
import { queuePath } from '@/lib/domain/links';
import type { QueueFigures } from '../figures';
import type { Observation } from '../observe';
import { ago, outdeckCommand, pauseEvidence, secondsSince } from './wording';

/** A job that runs or backs off for long stops its whole key, and no message is stuck or overdue to show it. */
export function keyHeld(seen: Observation, { name, settings }: QueueFigures): Finding | undefined {
  const limit = settings.finishWithinSeconds;
  const long = seen.jobHolds.get(name)?.filter(({ since }) => secondsSince(seen, since) >= limit) ?? [];
  const [first] = long;
  if (!first) return undefined;
  return {
    code: 'key-held',
    severity: 'warning',
    subject: name,
    message: `${plural(long.length, 'key')} on ${name} ${long.length === 1 ? 'has' : 'have'} been held by one job for over ${formatDuration(limit * 1000)}.`,
    evidence: [
      `${seen.quotesErrors ? `Key ${first.key}` : 'One key'} is held by message ${first.id}, whose job ${holdWords[first.hold]}`,
      `That began ${ago(seen, first.since)}, with ${plural(first.behind, 'job')} waiting behind it in Redis`,
    ],
    next: {
      text: 'Fix or restart the consumer, or purge the message. The rest then follow in order.',
      link: queuePath(seen.outbox, name),
      command: outdeckCommand(seen.outbox, 'queue', 'show', name),
    },
  };
}

export function tenantPaused(seen: Observation, { name }: QueueFigures): Finding | undefined {
  const pause = seen.tenantPauses.get(name);
  if (!pause) return undefined;
  const { tenant, by, reason, count } = pause;
  const isNamed = seen.quotesErrors;
  const words = isNamed && count === 1 ? ['resume', name, '--tenant', tenant] : ['queue', 'show', name];
  return {
    code: 'tenant-paused',
    severity: 'warning',
    subject: name,
    message: `${isNamed ? `Tenant ${tenant}` : 'A tenant'} was paused on ${name} by ${by}${reason ? `: ${reason}` : '.'}`,
    evidence: [
      ...pauseEvidence(seen, pause),
      ...(count > 1 ? [`${plural(count - 1, 'other tenant')} paused too`] : []),
    ],
    next: {
      text: 'Resume it when the reason has passed.',
      link: queuePath(seen.outbox, name),
      command: outdeckCommand(seen.outbox, ...words),
    },
  };
}
