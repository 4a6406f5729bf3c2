import { Stat, Stats } from '@/components/ui/stats';
import type { Finish, TimeToFinish } from '@/lib/domain/finish';
import { formatCount, formatDuration, formatRate } from '@/lib/domain/format';
import { catchUpText } from '@/lib/domain/health';
import { finishStages } from './chart-specs';

const UNKNOWN = <span className="font-normal text-muted">Unknown</span>;

/** The whole time, beside a bar that shows each stage's share of it. */
function Total({ times }: { times: TimeToFinish }) {
  return (
    <span className="flex items-center gap-3 whitespace-nowrap">
      {formatDuration(times.totalMs)}
      <span aria-hidden className="flex h-1.5 flex-1 gap-px overflow-hidden rounded-full">
        {finishStages.map(({ field, color }) => (
          <span key={field} className="min-w-0.5" style={{ flexGrow: times[field] * 10, background: color }} />
        ))}
      </span>
    </span>
  );
}

function stagesNote(times: TimeToFinish): string {
  const parts = finishStages.map(({ field, label }) => `${formatDuration(times[field])} ${label.toLowerCase()}`);
  return parts.map((part) => part.replaceAll(' ', '\u00a0')).join(' · ');
}

interface FinishStatsProps {
  finish: Finish;
  /** Whether a finding says that consumers have stopped or are too slow. */
  isLate: boolean;
  /** Gives the running jobs a figure of their own. */
  isWide: boolean;
  /** The link to the messages that fit these terms. */
  list(terms: string): string;
}

export function FinishStats({ finish, isLate, isWide, list }: FinishStatsProps) {
  const { unfinished, running, consumerLagSeconds, oldestRunningSeconds, timeToFinish, unknown } = finish;
  const { completedPerSecond, failedPerSecond } = finish;
  const longest = `longest for ${formatDuration((oldestRunningSeconds ?? 0) * 1_000)}`;
  const runningNote = running ? `${formatCount(running)} running, the ${longest}` : 'No job is running';
  return (
    <Stats>
      <Stat
        label="Unfinished"
        href={list('progress:waiting,running')}
        value={unfinished === null ? UNKNOWN : formatCount(unfinished)}
        note={unknown.unfinished ?? (isWide ? 'Jobs that wait or run' : runningNote)}
      />
      {isWide && (
        <Stat
          label="Running"
          href={list('progress:running')}
          value={running === null ? UNKNOWN : formatCount(running)}
          note={unknown.running ?? (running ? `The ${longest}` : runningNote)}
        />
      )}
      <Stat
        label="Time to finish"
        value={timeToFinish ? <Total times={timeToFinish} /> : UNKNOWN}
        note={timeToFinish ? stagesNote(timeToFinish) : unknown.timeToFinish}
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
