import Link from 'next/link';
import { useOutbox } from '@/components/shell/session';
import { Dot, type Tone } from '@/components/ui/badge';
import { Section } from '@/components/ui/page';
import { Time } from '@/components/ui/time';
import { formatDuration, plural } from '@/lib/domain/format';
import { outboxPath } from '@/lib/domain/links';
import type { MessageDetail, TimelineEntry } from '@/lib/domain/message-detail';
import { Json } from './payload';

const kinds: Record<TimelineEntry['kind'], [label: string, tone?: Tone]> = {
  committed: ['Committed'],
  queued: ['Queued'],
  completed: ['Completed', 'success'],
  'attempt-failed': ['Could not be relayed', 'danger'],
  'consumer-attempt-failed': ['An attempt did not finish', 'warning'],
  'consumer-failed': ['Failed in the consumer', 'danger'],
  'consumer-recovered': ['Retried in BullMQ'],
  lost: ['Lost by Redis', 'warning'],
  retried: ['Retried', 'accent'],
  edited: ['Edited', 'accent'],
  redirected: ['Redirected', 'accent'],
  replayed: ['Replayed', 'accent'],
  purged: ['Purged', 'accent'],
  restored: ['Restored', 'accent'],
  cancelled: ['Cancelled by the application'],
  'sibling-deleted': ["The event's sent message was deleted"],
  'sibling-purged': ["The event's message was purged"],
};

function Moment({
  moment: { kind, at, actor, note, detail },
  before,
}: {
  moment: TimelineEntry;
  before?: string | null;
}) {
  const outbox = useOutbox();
  const [name, tone] = kinds[kind];
  const { run, from, queue, original, attempt, attempts, startedAt } = detail ?? {};
  const isAttempt = kind === 'consumer-attempt-failed';
  const hasFailed = isAttempt && typeof attempt === 'number';
  const label = hasFailed ? `Attempt ${attempt} failed` : name;
  return (
    <li className="group relative flex gap-3 pb-2.5 last:pb-0">
      <span className="absolute top-4.5 -bottom-0.5 left-[2.5px] border-line-strong border-l group-last:hidden" />
      <span className="flex h-5 items-center">
        <Dot tone={tone} />
      </span>
      <div className="wrap-anywhere min-w-0 flex-1">
        <div className="flex flex-wrap items-baseline gap-x-3">
          <p className="flex-1">
            <span className="whitespace-nowrap">{label}</span>
            <span className="text-muted">
              {typeof attempts === 'number' && attempts > 1 && ` on attempt ${attempts}`}
              {at && typeof startedAt === 'string' && (
                <>
                  {' '}
                  <span className="whitespace-nowrap">
                    after running {formatDuration(Date.parse(at) - Date.parse(startedAt))}
                  </span>
                </>
              )}
              {typeof from === 'string' && ` from ${from}`}
              {typeof queue === 'string' && ` on ${queue}`}
              {actor && ` by ${actor}`}{' '}
              {typeof run === 'string' && (
                <Link className="link" href={outboxPath(outbox, 'runs', { run })}>
                  run {run}
                </Link>
              )}
            </span>
          </p>
          <p className="flex gap-3 text-muted text-xs tabular-nums">
            {at && before && <span className="text-fg">+{formatDuration(Date.parse(at) - Date.parse(before))}</span>}
            {at && <Time value={at} />}
          </p>
        </div>
        {note && (
          <p className="line-clamp-2 text-muted text-xs/5" title={note}>
            {note}
          </p>
        )}
        {isAttempt && !note && (
          <p className="text-muted text-xs/5">
            {hasFailed
              ? 'BullMQ no longer had its error.'
              : 'It failed or was postponed. BullMQ no longer had the job.'}
          </p>
        )}
        {typeof original === 'string' && (
          <details className="text-muted text-xs/6">
            <summary>The payload before{detail?.originalTruncated === true && ' (only its start)'}</summary>
            <Json text={original} />
          </details>
        )}
      </div>
    </li>
  );
}

export function Timeline({ message: { timeline, earlierSteps } }: { message: MessageDetail }) {
  return (
    <Section title="Timeline" description={earlierSteps > 0 && `${plural(earlierSteps, 'earlier step')} left out.`}>
      <ol aria-label="Timeline">
        {[...timeline.entries()].map(([place, moment]) => (
          <Moment key={place} moment={moment} before={timeline[place - 1]?.at} />
        ))}
      </ol>
    </Section>
  );
}
