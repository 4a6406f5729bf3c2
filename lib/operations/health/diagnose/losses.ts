import type { Finding } from '@/lib/domain/findings';
import { plural } from '@/lib/domain/format';
import type { Incident } from '@/lib/domain/health';
import { outboxPath } from '@/lib/domain/links';
import { formatTerm } from '@/lib/domain/query/format';
import type { Observation } from '../observe';
import { ago, messagesLink, outdeckCommand } from './wording';

const QUEUES_SHOWN = 5;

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

function resending(seen: Observation): Finding[] {
  const recent = seen.recentLosses.filter(({ queue }) => !seen.leftStuck.some((loss) => loss.queue === queue));
  if (recent.length === 0) return [];
  const lost = recent.reduce((sum, { messages }) => sum + messages, 0);
  return [
    {
      code: 'redis-lost-data',
      severity: 'critical',
      subject: null,
      message: `Redis lost data. Outdeck is sending ${plural(lost, 'message')} again.`,
      evidence: [
        ...recent
          .slice(0, QUEUES_SHOWN)
          .map(
            ({ queue, messages, noticedAt }) => `${queue}: ${plural(messages, 'job')}, noticed ${ago(seen, noticedAt)}`,
          ),
        ...(recent.length > QUEUES_SHOWN ? [`And ${plural(recent.length - QUEUES_SHOWN, 'other queue')}`] : []),
      ],
      next: {
        text: 'Find out why Redis restarted, failed over or was flushed. Consumers may see some jobs twice.',
        link: outboxPath(seen.outbox, 'workers'),
        command: outdeckCommand(seen.outbox, 'workers'),
      },
    },
  ];
}

export function losses(seen: Observation): Finding[] {
  return [...seen.leftStuck.map((loss) => resendingStopped(seen, loss)), ...resending(seen)];
}
