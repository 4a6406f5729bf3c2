import type { Finding } from '@/lib/domain/findings';
import { formatCount, plural } from '@/lib/domain/format';
import { queueNameProblem } from '@/lib/domain/jobs';
import { outboxPath } from '@/lib/domain/links';
import { formatTerm } from '@/lib/domain/query/format';
import { MAX_BEHIND } from '@/lib/store/health/evidence';
import type { QueueFigures } from '../figures';
import type { Observation } from '../observe';
import { messagesLink, outdeckCommand } from './wording';

/** On an ordered queue, what is blocked may be part of the consumers' failure, and then needs no finding of its own. */
function isBlockedByConsumers(seen: Observation, { name, causes }: QueueFigures): boolean {
  return causes.failed === 0 && causes.blocked > 0 && seen.failures.get(name)?.failedInConsumer === true;
}

/** Failed messages and the keys that they block have one cause, and so one finding. */
export function relayFailures(seen: Observation, queue: QueueFigures): Finding | undefined {
  const { outbox } = seen;
  const { name, causes } = queue;
  const { failed, blocked } = causes;
  if (failed + blocked === 0 || isBlockedByConsumers(seen, queue)) return undefined;
  const sample = seen.failures.get(name);
  const nameProblem = queueNameProblem(name);
  const quoted = nameProblem ?? (seen.quotesErrors && sample?.errorGroup && `Error: ${sample.errorGroup}`);
  const error = quoted ? [quoted] : [];
  const routeFirst = nameProblem && 'Route the topic (outdeck route set) if nobody has yet, then retry.';
  const query = `cause:failed${sample?.failedInConsumer && blocked > 0 ? ',consumer' : ''} ${formatTerm('queue', name)}`;
  const command = outdeckCommand(outbox, 'retry', '--query', query);
  const common = { severity: 'warning', subject: name } as const;
  if (blocked === 0) {
    return {
      ...common,
      code: 'messages-failed',
      message: `The relay gave up on ${plural(failed, 'message')} for ${name}.`,
      evidence: sample ? [`For example, message ${sample.id}`, ...error] : [],
      next: {
        text: routeFirst ?? 'Fix the cause and retry, or purge.',
        // The message's drawer leads on to its route.
        link:
          routeFirst && sample
            ? outboxPath(outbox, 'messages', { q: query, message: sample.id })
            : messagesLink(outbox, query),
        command,
      },
    };
  }

  const head = sample?.behind ? sample : undefined;
  const behind = head && `${formatCount(head.behind)}${head.behind === MAX_BEHIND ? ' or more' : ''}`;
  return {
    ...common,
    code: 'key-blocked',
    message: `${plural(blocked, 'message')} for ${name} ${blocked === 1 ? 'is' : 'are'} blocked behind a failed message with the same key.`,
    evidence: [
      ...(head
        ? [`${seen.quotesErrors ? `Key ${head.key}` : 'One key'} has ${behind} waiting behind message ${head.id}`]
        : []),
      ...error,
      ...(failed > 1 ? [`${plural(failed, 'message')} failed on this queue`] : []),
    ],
    next: {
      text: routeFirst ?? 'Retry or purge the failed message. The rest then follow in order.',
      link: head
        ? outboxPath(outbox, 'messages', { q: `state:stuck ${formatTerm('queue', name)}`, message: head.id })
        : messagesLink(outbox, query),
      command,
    },
  };
}

export function consumerFailures(seen: Observation, queue: QueueFigures): Finding | undefined {
  const { name, causes } = queue;
  if (causes.consumer === 0) return undefined;
  const sample = seen.quotesErrors ? seen.consumerErrors.get(name) : undefined;
  const query = `cause:consumer ${formatTerm('queue', name)}`;
  return {
    code: 'consumers-failing',
    severity: 'warning',
    subject: name,
    reason: sample?.error.replaceAll(name, '<queue>'),
    message: `Consumers of ${name} are failing: ${plural(causes.consumer, 'job')} used up every attempt.`,
    evidence: [
      sample
        ? `${sample.isCommonest ? 'Commonest error' : 'Error'}: ${sample.error}`
        : 'Each message has its error and stack on record',
      ...(isBlockedByConsumers(seen, queue)
        ? [`${plural(causes.blocked, 'later message')} blocked behind them, to keep each key's order`]
        : []),
    ],
    next: {
      text: 'Fix the consumer, then retry.',
      link: messagesLink(seen.outbox, query),
      command: outdeckCommand(seen.outbox, 'retry', '--query', query),
    },
  };
}
