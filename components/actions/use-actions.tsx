'use client';

import { useMutation } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import { toast } from 'sonner';
import { api, client } from '@/components/api/client';
import { RunProgress } from '@/components/runs/run-progress';
import { useOutbox } from '@/components/shell/session';
import { Button } from '@/components/ui/button';
import { Dialog, DialogFooter } from '@/components/ui/dialog';
import { type BulkAction, canUndo, isLive, type Run, wasCutShort } from '@/lib/domain/runs';
import { ActionDialog, preview } from './action-dialog';
import { catalogue, type Target } from './catalogue';

function announce(run: Run, action?: { label: string; onClick(): void }): void {
  const description = [...run.effects, ...run.skipped].map(({ message }) => message).join(' ');
  const say = run.changed > 0 && !wasCutShort(run) ? toast.success : toast.warning;
  // A double click gets the same run back twice, and the id makes that one toast.
  say(run.summary, { id: `run-${run.id}`, description: isLive(run) ? 'It goes on under Runs.' : description, action });
}

/** Says what a run really changed. A purge that discarded messages comes with its undo. */
function useReport(): (run: Run) => void {
  const outbox = useOutbox();
  const restore = useMutation(api.messages.restore.mutationOptions({ onSuccess: (run) => announce(run) }));
  return (run) => {
    // The toast outlives the component that raised it, and so does a mutation's own callback.
    const undo = { label: 'Undo', onClick: () => restore.mutate({ outbox, undo: run.id }) };
    announce(run, canUndo(run) ? undo : undefined);
  };
}

interface Request {
  action: BulkAction;
  target: Target;
}

export interface Actions {
  /** `askFirst` shows the preview of a one-click action too, where a reason can be given. */
  act(action: BulkAction, target: Target, askFirst?: boolean): void;
  busy: boolean;
  /** Render it beside the controls that call `act`. */
  dialog: ReactNode;
}

/** Every action is previewed. The preview is shown unless the action is a one-click one that does only what its name says. */
export function useActions(onStarted?: () => void): Actions {
  const outbox = useOutbox();
  const report = useReport();
  const [asked, setAsked] = useState<Request>();
  const [running, setRunning] = useState<Run>();

  function follow(run: Run): void {
    setAsked(undefined);
    onStarted?.();
    if (isLive(run)) setRunning(run);
    else report(run);
  }

  const atOnce = useMutation({
    async mutationFn(request: Request) {
      const run = await preview(outbox, request.action, request.target);
      if (run.effects.some(({ code }) => code !== 'rerouted')) setAsked(request);
      else follow(await client.runs.start({ outbox, id: run.id }));
    },
  });
  const stopWatching = (): void => setRunning(undefined);

  return {
    busy: atOnce.isPending,
    act(action, target, askFirst) {
      if ('ids' in target && catalogue[action].oneClick && !askFirst) atOnce.mutate({ action, target });
      else setAsked({ action, target });
    },
    dialog: (
      <>
        {asked && <ActionDialog {...asked} onStarted={follow} onClose={() => setAsked(undefined)} />}
        {running && (
          <Dialog
            wide
            title={`${catalogue[running.action as BulkAction].label}: run ${running.id}`}
            description="It goes on if you close this. The Runs page keeps its progress."
            onClose={stopWatching}
          >
            <RunProgress outbox={outbox} run={running} />
            <DialogFooter>
              <Button onClick={stopWatching}>Done</Button>
            </DialogFooter>
          </Dialog>
        )}
      </>
    ),
  };
}
