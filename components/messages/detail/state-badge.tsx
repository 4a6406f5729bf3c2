import clsx from 'clsx';
import { Dot, type Tone } from '@/components/ui/badge';
import type { Message } from '@/lib/domain/messages';
import type { Cause, Progress } from '@/lib/domain/states';

const byCause: Record<Cause, [string, Tone]> = {
  failed: ['Failed', 'danger'],
  consumer: ['Job failed', 'danger'],
  blocked: ['Blocked', 'warning'],
  overdue: ['Overdue', 'warning'],
};

const byProgress: Record<Progress, [string, Tone]> = {
  waiting: ['Waiting', 'neutral'],
  running: ['Running', 'accent'],
  done: ['Done', 'success'],
};

function describe({ state, cause, waiting, progress, outcome, paused, cancelled }: Message): [string, Tone] {
  if (cause) return byCause[cause];
  if (outcome === 'gone') return ['Removed', 'neutral'];
  if (progress) return byProgress[progress];
  if (state === 'discarded') return [cancelled ? 'Cancelled' : 'Discarded', 'neutral'];
  if (waiting === 'scheduled') return ['Scheduled', 'neutral'];
  if (paused) return ['Paused', 'neutral'];
  if (waiting === 'turn') return ['In line', 'accent'];
  return waiting === 'retrying' ? ['Retrying', 'warning'] : ['Pending', 'accent'];
}

/** A message's state in one word, the most telling that applies. */
export function StateBadge({ message }: { message: Message }) {
  const [word, tone] = describe(message);
  return (
    <span
      className={clsx(
        'inline-flex items-center gap-2 whitespace-nowrap align-middle text-xs/5',
        tone === 'danger' ? 'font-medium text-danger' : 'font-normal',
      )}
    >
      <Dot tone={tone} />
      {word}
    </span>
  );
}
