import { useMutation } from '@tanstack/react-query';
import { toast } from 'sonner';
import { api } from '@/components/api/client';
import { useOutbox } from '@/components/shell/session';
import { canUndo, isLive, type Run, wasCutShort } from '@/lib/domain/runs';

function announce(run: Run, action?: { label: string; onClick(): void }): void {
  const description = [...run.effects, ...run.skipped].map(({ message }) => message).join(' ');
  const say = run.changed > 0 && !wasCutShort(run) ? toast.success : toast.warning;
  // A double click gets the same run back twice, and the id makes that one toast.
  say(run.summary, { id: `run-${run.id}`, description: isLive(run) ? 'It goes on under Runs.' : description, action });
}

/** Says what a run really changed. A purge that discarded messages comes with its undo. */
export function useReport(): (run: Run) => void {
  const outbox = useOutbox();
  const restore = useMutation(api.messages.restore.mutationOptions({ onSuccess: (run) => announce(run) }));
  return (run) => {
    // The toast outlives the component that raised it, and so does a mutation's own callback.
    const undo = { label: 'Undo', onClick: () => restore.mutate({ outbox, undo: run.id }) };
    announce(run, canUndo(run) ? undo : undefined);
  };
}
