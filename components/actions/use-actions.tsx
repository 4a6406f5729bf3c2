'use client';

import { useMutation } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import { client } from '@/components/api/client';
import { RunProgress } from '@/components/runs/run-progress';
import { useOutbox } from '@/components/shell/session';
import { Button } from '@/components/ui/button';
import { Dialog, DialogFooter } from '@/components/ui/dialog';
import { type Action, isLive, type Run } from '@/lib/domain/runs';
import { ActionDialog } from './action-dialog';
import { catalogue, type Target } from './catalogue';
import { useReport } from './report';

interface Request {
  action: Action;
  target: Target;
}

export interface Actions {
  act(action: Action, target: Target): void;
  busy: boolean;
  /** Render it beside the controls that call `act`. */
  dialog: ReactNode;
}

/** Retrying or restoring chosen messages happens at once. Everything else is previewed first. */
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
    mutationFn: ({ action, ids }: { action: 'retry' | 'restore'; ids: string[] }) =>
      client.messages[action]({ outbox, ids }),
    onSuccess: follow,
  });
  const stopWatching = (): void => setRunning(undefined);

  return {
    busy: atOnce.isPending,
    act(action, target) {
      if ('ids' in target && (action === 'retry' || action === 'restore')) atOnce.mutate({ action, ...target });
      else setAsked({ action, target });
    },
    dialog: (
      <>
        {asked && <ActionDialog {...asked} onStarted={follow} onClose={() => setAsked(undefined)} />}
        {running && (
          <Dialog
            wide
            title={`${catalogue[running.action].label}: run ${running.id}`}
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
