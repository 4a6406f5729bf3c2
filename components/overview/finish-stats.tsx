import { Stat, Stats } from '@/components/ui/stats';
import type { Finish, TimeToFinish } from '@/lib/domain/finish';
import { formatCount, formatDuration, formatRate } from '@/lib/domain/format';
import { catchUpText } from '@/lib/domain/health';
import { finishStages } from './chart-specs';

const UNKNOWN = <span className="font-normal text-muted">Unknown</span>;

function Stages({ times }: { times: TimeToFinish }) {
  return (
    <>
      <div aria-hidden className="mb-1.5 flex h-1 gap-px overflow-hidden rounded-full">
        {finishStages.map(({ field, color }) => (
          <span key={field} className="min-w-0.5" style={{ flexGrow: times[field] * 10, background: color }} />
        ))}
      </div>
      {finishStages
        .map(({ field, label }) => `${label} ${formatDuration(times[field])}`.toLowerCase().replaceAll(' ', '\u00a0'))
        .join(' · ')}
    </>
  );
}

interface FinishStatsProps {
  finish: Finish;
  /** Whether a finding says that consumers have stopped or are too slow. */
  isLate: boolean;
  /** The link to the messages that fit these terms. */
  list(terms: string): string;
}

export function FinishStats({ finish, isLate, list }: FinishStatsProps) {
  const { unfinished, running, consumerLagSeconds, oldestRunningSeconds, timeToFinish, unknown } = finish;
  const { completedPerSecond, failedPerSecond } = finish;
  const runningNote = running
    ? `${formatCount(running)} running, the longest for ${formatDuration((oldestRunningSeconds ?? 0) * 1_000)}`
    : 'No job is running';
  return (
    <Stats>
      <Stat
        label="Unfinished"
        href={list('progress:waiting,running')}
        value={unfinished === null ? UNKNOWN : formatCount(unfinished)}
        note={unknown.unfinished ?? runningNote}
      />
      <Stat
        label="Time to finish"
        value={timeToFinish ? formatDuration(timeToFinish.totalMs) : UNKNOWN}
        note={timeToFinish ? <Stages times={timeToFinish} /> : unknown.timeToFinish}
      />
      <Stat
        label="Completed"
        href={list('progress:done')}
        value={completedPerSecond === null ? UNKNOWN : formatRate(completedPerSecond)}
        note={unknown.completedPerSecond ?? (failedPerSecond ? `${formatRate(failedPerSecond)} failed` : 'None failed')}
      />
      <Stat
        label="Oldest job"
        tone={isLate ? 'danger' : undefined}
        value={consumerLagSeconds === null ? UNKNOWN : formatDuration(consumerLagSeconds * 1_000)}
        note={unknown.consumerLagSeconds ?? catchUpText(finish)}
      />
    </Stats>
  );
}
