import { Stat, Stats } from '@/components/ui/stats';
import { formatEstimate } from '@/lib/domain/counts';
import type { Finish } from '@/lib/domain/finish';
import { formatCompact, formatCount, formatDuration, formatRate } from '@/lib/domain/format';
import { countOf, type Figures, waitsMostlyInLine } from '@/lib/domain/health';
import { outboxPath } from '@/lib/domain/links';
import type { Count } from '@/lib/domain/messages';
import { causes } from '@/lib/domain/states';
import { FinishStats } from './finish-stats';

function Counted({ count }: { count: Count }) {
  if (count.exact || count.atLeast) return formatEstimate(count);
  return (
    <>
      {formatEstimate(count)} <span className="font-normal text-muted text-xs tracking-normal">estimated</span>
    </>
  );
}

type Shown = Figures & { inTables?: number };

function pendingNote({ pending, scheduled, inLine, inTables = 0 }: Shown): string {
  if (inTables > 0) return `${formatCount(inTables)} still in attached tables`;
  if (inLine > scheduled) return `${formatCount(inLine)} in line for a key or a turn`;
  if (scheduled > 0) return `${formatCount(scheduled)} scheduled or retrying`;
  return pending > 0 ? 'Waiting to be sent' : 'Nothing to send';
}

function drainNote({ backlog, drainSeconds, inLine, lineWaitSeconds }: Figures): string {
  if (backlog === 0 && inLine > 0)
    return lineWaitSeconds > 0
      ? `In line for up to ${formatDuration(lineWaitSeconds * 1_000)}`
      : 'Only paused tenants wait';
  if (backlog === 0) return 'Nothing waits for the relay';
  return drainSeconds === null
    ? 'The backlog is not shrinking'
    : `Drains in about ${formatDuration(Math.max(drainSeconds, 1) * 1_000)}`;
}

interface HeadlineProps {
  outbox: string;
  figures: Shown & Finish;
  isLate: boolean;
  /** A query term that narrows each figure's list, such as a queue. */
  scope: string;
  /** Adds what waits in line, as on an ordered or fair queue. */
  hasLines?: boolean;
}

export function Headline({ outbox, figures, isLate, scope, hasLines = false }: HeadlineProps) {
  const {
    pending,
    stuck,
    sent,
    lagSeconds,
    inLine,
    lineWaitSeconds,
    inTables = 0,
    inPerSecond,
    outPerSecond,
  } = figures;
  const list = (terms: string): string => outboxPath(outbox, 'messages', { q: `${terms} ${scope}`.trim() });
  const parts = causes.filter((cause) => figures.causes[cause] > 0);
  const isLateInLine = isLate && waitsMostlyInLine(figures);
  return (
    <div className="flex flex-col gap-3">
      <Stats>
        <Stat
          label="Pending"
          href={inTables > pending / 2 ? outboxPath(outbox, 'attach') : list('state:pending')}
          value={<Counted count={countOf(figures, 'pending')} />}
          note={pendingNote(figures)}
        />
        {hasLines && (
          <Stat
            label="In line"
            href={list('waiting:turn')}
            tone={isLateInLine ? 'danger' : undefined}
            value={formatCount(inLine)}
            note={
              lineWaitSeconds > 0 ? `The oldest for ${formatDuration(lineWaitSeconds * 1_000)}` : 'For a key or a turn'
            }
          />
        )}
        <Stat
          label="Stuck"
          href={list('state:stuck')}
          tone={stuck > 0 ? 'danger' : undefined}
          value={<Counted count={countOf(figures, 'stuck')} />}
          note={
            parts.map((cause) => `${formatCompact(figures.causes[cause])}\u00a0${cause}`).join(' · ') || 'None to fix'
          }
        />
        <Stat
          label="Sent"
          href={list('state:sent')}
          value={formatCount(sent)}
          note={`${formatRate(inPerSecond)} in · ${formatRate(outPerSecond)} out`}
        />
        <Stat
          label="Lag"
          tone={figures.causes.overdue > 0 ? 'danger' : undefined}
          value={formatDuration(lagSeconds * 1_000)}
          note={lagSeconds < 1 && figures.backlog > 0 ? 'Keeping up' : drainNote(figures)}
        />
      </Stats>
      <FinishStats finish={figures} isLate={isLate && !isLateInLine} isWide={hasLines} list={list} />
    </div>
  );
}
