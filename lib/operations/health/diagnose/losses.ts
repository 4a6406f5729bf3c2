import type { Finding } from '@/lib/domain/findings';
import { plural } from '@/lib/domain/format';
import type { Incident } from '@/lib/domain/health';
import { outboxPath } from '@/lib/domain/links';
import { formatTerm } from '@/lib/domain/query/format';
import type { Observation } from '../observe';
import { ago, messagesLink, outdeckCommand, secondsSince } from './wording';

/** A loss repairs itself in moments. It is shown for long enough to be seen, and to be announced. */
const SHOWN_SECONDS = 60;

function resendingStopped(seen: Observation, { queue, messages, noticedAt }: Incident): Finding {
  const query = `cause:failed ${formatTerm('queue', queue)}`;
  return {
    code: 'resending-stopped',
    severity: 'critical',
    subject: queue,
    message: `Redis keeps losing jobs of ${queue}, so Outdeck has stopped sending them again.`,
    evidence: [`The last loss, ${ago(seen, noticedAt)}, left ${plural(messages, 'message')} stuck`],
    next: {
      text: 'Find out why Redis loses data, then retry.',
      link: messagesLink(seen.outbox, query),
      command: outdeckCommand(seen.outbox, 'retry', '--query', query),
    },
  };
}

export function losses(seen: Observation): Finding[] {
  // The messages that a loss left stuck were held in the transaction that recorded it, and so bear its time.
  const unrepaired = seen.incidents.filter(
    ({ queue, resent, noticedAt }) => !resent && seen.failures.get(queue)?.since.toISOString() === noticedAt,
  );
  if (unrepaired.length > 0) return unrepaired.map((incident) => resendingStopped(seen, incident));

  const recent = seen.incidents.filter(
    ({ resent, noticedAt }) => resent && secondsSince(seen, noticedAt) < SHOWN_SECONDS,
  );
  if (recent.length === 0) return [];
  const lost = recent.reduce((sum, { messages }) => sum + messages, 0);
  return [
    {
      code: 'redis-lost-data',
      severity: 'critical',
      subject: null,
      message: `Redis lost data. Outdeck is sending ${plural(lost, 'message')} again.`,
      evidence: recent
        .slice(0, 5)
        .map(
          ({ queue, messages, noticedAt }) => `${queue}: ${plural(messages, 'job')}, noticed ${ago(seen, noticedAt)}`,
        ),
      next: {
        text: 'Find out why Redis restarted, failed over or was flushed. Consumers may see some jobs twice.',
        link: outboxPath(seen.outbox, 'workers'),
        command: outdeckCommand(seen.outbox, 'workers'),
      },
    },
  ];
}
