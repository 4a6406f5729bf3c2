import Link from 'next/link';
import { useCan, useOutbox } from '@/components/shell/session';
import { Notice } from '@/components/ui/notice';
import { Time } from '@/components/ui/time';
import { queueNameProblem } from '@/lib/domain/jobs';
import { waitReasons } from '@/lib/domain/lines';
import { outboxPath, queuePath } from '@/lib/domain/links';
import type { MessageDetail } from '@/lib/domain/message-detail';
import type { Cause } from '@/lib/domain/states';

const headlines: Record<Cause, string> = {
  failed: 'The relay gave up on it.',
  consumer: 'Its job used up its attempts in the consumer.',
  blocked: 'It waits behind a failed message with the same key.',
  overdue: 'It is healthy, but has been due for too long.',
};

function Cancelled({ message: { timeline } }: { message: MessageDetail }) {
  const outbox = useOutbox();
  const replacedBy = timeline.find(({ kind }) => kind === 'cancelled')?.detail?.replacedBy;
  if (typeof replacedBy !== 'string') return <Notice>The application cancelled it, so it will never be sent.</Notice>;
  return (
    <Notice>
      The application replaced it, so it will never be sent.{' '}
      <Link className="link" href={outboxPath(outbox, 'messages', { q: `event:${replacedBy}` })}>
        See the new event
      </Link>
    </Notice>
  );
}

/** What is wrong with a message or holds it back. Nothing for one that is simply on its way or sent. */
export function Problem({ message, onOpen }: { message: MessageDetail; onOpen(id: string): void }) {
  const outbox = useOutbox();
  const mayRoute = useCan('admin');
  const { state, cause, error, stack, blockedBy, waitsFor, dueAt } = message;
  if (message.cancelled) return <Cancelled message={message} />;
  if (state === 'discarded') return <Notice>Purged{message.reason ? `: ${message.reason}` : '.'}</Notice>;
  const openAhead = blockedBy && (
    <button type="button" className="link" onClick={() => onOpen(blockedBy)}>
      Open message {blockedBy}
    </button>
  );
  const seeQueue = (
    <Link className="link whitespace-nowrap" href={queuePath(outbox, message.queue)}>
      See the queue
    </Link>
  );
  if (waitsFor && (waitsFor === 'tenant' || !message.paused))
    return (
      <Notice tone={waitsFor === 'tenant' ? 'warning' : 'neutral'}>
        {waitReasons[waitsFor]} {openAhead || seeQueue}
      </Notice>
    );
  if (message.paused)
    return (
      <Notice tone="warning">
        Its queue is paused or held back.{' '}
        <Link className="link" href={outboxPath(outbox, 'queues')}>
          See the queues
        </Link>
      </Notice>
    );
  if (message.waiting === 'scheduled' && dueAt)
    return (
      <Notice>
        Scheduled for <Time value={dueAt} />.
      </Notice>
    );
  if (!cause && !error && !blockedBy) return null;
  const isUnrouted = cause === 'failed' && queueNameProblem(message.queue) !== undefined;

  return (
    <Notice tone={cause === 'failed' || cause === 'consumer' ? 'danger' : 'warning'}>
      <p className="font-medium">
        {cause && headlines[cause]}
        {!cause && (blockedBy ? 'It waits behind an earlier message with the same key.' : 'Its last attempt failed.')}{' '}
        {message.waiting === 'retrying' && dueAt && (
          <>
            The next is <Time value={dueAt} relative />.
          </>
        )}
        {cause === 'overdue' && (
          <Link className="link" href={outboxPath(outbox)}>
            See why
          </Link>
        )}
        {isUnrouted && mayRoute && (
          <Link className="link" href={outboxPath(outbox, 'routes', { add: message.topic })}>
            Route its topic
          </Link>
        )}
        {isUnrouted && !mayRoute && 'An admin can route its topic.'}
        {openAhead || (cause === 'consumer' && seeQueue)}
      </p>
      {error && <p className="mt-1 whitespace-pre-wrap font-mono text-fg text-xs/5">{error}</p>}
      {stack && (
        <details className="mt-1 text-xs/5">
          <summary>Stack trace</summary>
          <pre className="whitespace-pre-wrap text-fg">{stack}</pre>
        </details>
      )}
    </Notice>
  );
}
