import clsx from 'clsx';
import Link from 'next/link';
import { useOutbox } from '@/components/shell/session';
import { Dot, type Tone } from '@/components/ui/badge';
import { Section } from '@/components/ui/page';
import { formatCount, formatDuration, plural } from '@/lib/domain/format';
import type { JobCounts, QueueHealth, RunningJob } from '@/lib/domain/health';
import { parseJobId } from '@/lib/domain/jobs';
import { outboxPath } from '@/lib/domain/links';
import { formatTerm } from '@/lib/domain/query/format';

/** The list keeps room for this many, so that the page below it does not move as jobs come and go. */
const SHOWN = 3;

function presenceOf(jobs: JobCounts | null): { tone: Tone; text: string } {
  if (!jobs) return { tone: 'neutral', text: 'Unknown, because Redis could not be asked' };
  if (jobs.paused) return { tone: 'warning', text: 'Paused in BullMQ' };
  if (jobs.consumers) return { tone: 'success', text: `${plural(jobs.consumers, 'consumer')} connected` };
  if (jobs.consumers === null && jobs.listening) return { tone: 'success', text: 'At least one consumer is listening' };
  return { tone: jobs.waiting > 0 ? 'danger' : 'neutral', text: 'No consumer is listening' };
}

function JobRow({ job, queue }: { job: RunningJob; queue: QueueHealth }) {
  const outbox = useOutbox();
  const q = `${formatTerm('event', job.id)} ${formatTerm('queue', queue.name)}`;
  return (
    <li className="flex h-9 items-center gap-3 px-4">
      <span className="max-w-1/3 shrink-0 truncate font-mono text-xs">{job.consumer}</span>
      <span className="min-w-0 flex-1 truncate text-muted text-xs">
        <span className="mr-1">runs</span>{' '}
        {parseJobId(job.id) ? (
          <Link href={outboxPath(outbox, 'messages', { q })} className="font-mono underline-offset-2 hover:underline">
            {job.id}
          </Link>
        ) : (
          <span className="font-mono">{job.id}</span>
        )}
      </span>
      <span
        className={clsx(
          'whitespace-nowrap tabular-nums',
          job.seconds > queue.settings.finishWithinSeconds && 'font-medium text-danger',
        )}
      >
        {formatDuration(job.seconds * 1_000)}
      </span>
    </li>
  );
}

export function Consumers({ queue }: { queue: QueueHealth & { runningJobs: RunningJob[] } }) {
  const { jobs, runningJobs } = queue;
  const { tone, text } = presenceOf(jobs);
  const counts = jobs && {
    waiting: jobs.waiting,
    'behind their key': jobs.waitingChildren,
    running: jobs.active,
    delayed: jobs.delayed,
  };
  const parts = Object.entries(counts ?? {}).flatMap(([state, count]) =>
    count > 0 ? `${formatCount(count)} ${state}` : [],
  );
  return (
    <Section title="Consumers" description="Who listens, and the jobs that have run longest.">
      <ul aria-label="Consumers" className="flex min-h-37 flex-1 flex-col divide-y rounded-lg border">
        <li className="flex min-h-9 flex-wrap items-center justify-between gap-x-4 px-4 py-2">
          <span className="flex items-center gap-2">
            <Dot tone={tone} /> {text}
          </span>
          {jobs && <span className="text-muted text-xs">{parts.join(' · ') || 'No unfinished job'}</span>}
        </li>
        {runningJobs.slice(0, SHOWN).map((job) => (
          <JobRow key={job.id} job={job} queue={queue} />
        ))}
        {jobs && runningJobs.length === 0 && (
          <li className="grid flex-1 place-items-center text-muted text-xs">No job is running.</li>
        )}
      </ul>
    </Section>
  );
}
