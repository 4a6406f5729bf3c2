import Link from 'next/link';
import { useOutbox } from '@/components/shell/session';
import { Badge, type Tone } from '@/components/ui/badge';
import { CopyButton } from '@/components/ui/copy-button';
import { Fact, Facts } from '@/components/ui/facts';
import { Time } from '@/components/ui/time';
import { describeJobOptions } from '@/lib/domain/jobs';
import { outboxPath } from '@/lib/domain/links';
import type { JobState, MessageDetail } from '@/lib/domain/message-detail';
import { formatTerm } from '@/lib/domain/query/format';
import type { NameField } from '@/lib/domain/query/terms';

const jobTones: Record<string, Tone> = { completed: 'success', failed: 'danger', active: 'accent', unknown: 'warning' };

const jobWords: Record<string, string> = { absent: 'no longer in Redis', 'waiting-children': 'waiting for its key' };

function Name({ field, value }: { field: NameField; value: string }) {
  const href = outboxPath(useOutbox(), 'messages', { q: formatTerm(field, value) });
  return (
    <Link href={href} prefetch={false} className="link font-mono text-xs">
      {value}
    </Link>
  );
}

function Identifier({ value, label }: { value: string; label: string }) {
  return (
    <span className="flex items-center gap-1 font-mono text-xs [&>button]:-my-1">
      {value}
      <CopyButton text={value} label={label} />
    </span>
  );
}

function Job({ job: { id, state, problem, attemptsMade, attemptsAllowed, delayedUntil, error } }: { job: JobState }) {
  return (
    <>
      <Fact label="Job id">
        <Identifier value={id} label="Copy the job id" />
      </Fact>
      <Fact label="Job now">
        <Badge tone={jobTones[state]}>{jobWords[state] ?? state}</Badge>
        <span className="ml-2 text-muted">
          {problem}
          {delayedUntil && (
            <>
              due <Time value={delayedUntil} relative />
              {attemptsMade ? ', ' : null}
            </>
          )}
          {attemptsMade ? `attempts: ${attemptsMade} of ${Math.max(attemptsMade, attemptsAllowed ?? 1)}` : null}
          {error && state !== 'failed' && state !== 'completed' && `, the last failed: ${error}`}
        </span>
      </Fact>
    </>
  );
}

export function MessageFacts({ message }: { message: MessageDetail }) {
  const names = { Queue: 'queue', Topic: 'topic', Key: 'key', Tenant: 'tenant' } as const;
  const jobOptions = describeJobOptions(message.eventJob);
  return (
    <Facts>
      {Object.entries(names).map(([label, field]) => {
        const value = message[field];
        return (
          value !== null && (
            <Fact key={field} label={label}>
              <Name field={field} value={value} />
            </Fact>
          )
        );
      })}
      <Fact label="Event id">
        <Identifier value={message.eventId} label="Copy the event id" />
      </Fact>
      {message.attempts > 0 && message.cause !== 'consumer' && <Fact label="Attempts">{message.attempts}</Fact>}
      {message.eventJob.name && (
        <Fact label="Job name">
          <span className="font-mono text-xs">{message.eventJob.name}</span>
        </Fact>
      )}
      {jobOptions && <Fact label="Job options">{jobOptions}</Fact>}
      {message.job && <Job job={message.job} />}
    </Facts>
  );
}
