import { Badge, type Tone } from '@/components/ui/badge';
import type { Run, RunStatus } from '@/lib/domain/runs';

const looks: Record<RunStatus, [string, Tone]> = {
  preview: ['Preview', 'neutral'],
  running: ['Running', 'accent'],
  paused: ['Paused', 'warning'],
  canary: ['Canary', 'warning'],
  done: ['Done', 'neutral'],
  cancelled: ['Cancelled', 'neutral'],
};

export function RunStatusBadge({ run }: { run: Run }) {
  const [label, tone] = looks[run.status];
  return <Badge tone={tone}>{run.status === 'done' && run.changed === 0 ? 'No change' : label}</Badge>;
}
