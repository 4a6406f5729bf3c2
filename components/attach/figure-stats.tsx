import { Stat, Stats } from '@/components/ui/stats';
import { type Figures, figureText } from '@/lib/domain/attach/views';
import { formatDuration } from '@/lib/domain/format';

function shown(text: string) {
  return text === 'unknown' ? <span className="font-normal text-base/8 text-muted">Unknown</span> : text;
}

export function FigureStats({ figures, sentNote }: { figures: Figures; sentNote: string }) {
  const { overdue, lagSeconds, estimated } = figures;
  return (
    <Stats>
      <Stat label="Pending" value={shown(figureText(figures, 'pending'))} note="unsent in the table" />
      <Stat
        label="Overdue"
        value={shown(figureText(figures, 'overdue'))}
        tone={overdue ? 'warning' : undefined}
        note="unsent for too long"
      />
      <Stat
        label="Sent"
        value={shown(figureText(figures, 'sent'))}
        note={estimated.includes('sent') ? `estimated; ${sentNote}` : sentNote}
      />
      <Stat
        label="Lag"
        value={shown(lagSeconds === null ? 'unknown' : formatDuration(lagSeconds * 1000))}
        note="oldest unsent row"
      />
    </Stats>
  );
}
