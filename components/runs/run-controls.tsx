'use client';

import { useMutation } from '@tanstack/react-query';
import { Gauge, Pause, Play, Undo2 } from 'lucide-react';
import { useState } from 'react';
import { toast } from 'sonner';
import { api } from '@/components/api/client';
import { Button } from '@/components/ui/button';
import { Confirm } from '@/components/ui/confirm';
import { Field } from '@/components/ui/field';
import { Input } from '@/components/ui/input';
import { formatCount, plural } from '@/lib/domain/format';
import { canUndo, isLive, type Run } from '@/lib/domain/runs';

interface DialogProps {
  outbox: string;
  run: Run;
  onClose(): void;
}

function RateDialog({ outbox, run, onClose }: DialogProps) {
  const [rate, setRate] = useState(String(run.options.ratePerSecond ?? 100));
  const resume = useMutation(api.runs.resume.mutationOptions({ onSuccess: onClose, meta: { inlineError: true } }));
  return (
    <Confirm
      title="Limit the rate"
      action={run.status === 'running' ? 'Set rate' : 'Resume at this rate'}
      busy={resume.isPending}
      error={resume.error}
      onClose={onClose}
      onConfirm={() => resume.mutate({ outbox, id: run.id, ratePerSecond: Number(rate) })}
    >
      <Field label="Messages a second">
        <Input type="number" min={1} required value={rate} onChange={(event) => setRate(event.target.value)} />
      </Field>
    </Confirm>
  );
}

function CancelDialog({ outbox, run, onClose }: DialogProps) {
  const cancel = useMutation(api.runs.cancel.mutationOptions({ onSuccess: onClose, meta: { inlineError: true } }));
  return (
    <Confirm
      title={`End this ${run.action}?`}
      description={`What is done stays done. It leaves ${plural(run.remaining, 'message')} untouched, and cannot be resumed.`}
      action="End run"
      danger
      busy={cancel.isPending}
      error={cancel.error}
      onClose={onClose}
      onConfirm={() => cancel.mutate({ outbox, id: run.id })}
    />
  );
}

function UndoButton({ outbox, run }: Omit<DialogProps, 'onClose'>) {
  const restore = useMutation(
    api.messages.restore.mutationOptions({
      onSuccess: ({ changed, summary, skipped }) =>
        toast[changed > 0 ? 'success' : 'warning'](summary, { description: skipped[0]?.message }),
    }),
  );
  return (
    <div>
      <Button size="sm" busy={restore.isPending} onClick={() => restore.mutate({ outbox, undo: run.id })}>
        <Undo2 /> Undo purge
      </Button>
    </div>
  );
}

export function RunControls({ outbox, run }: Omit<DialogProps, 'onClose'>) {
  const [dialog, setDialog] = useState<'rate' | 'cancel'>();
  const pause = useMutation(api.runs.pause.mutationOptions());
  const resume = useMutation(api.runs.resume.mutationOptions());
  if (!isLive(run)) return canUndo(run) && <UndoButton outbox={outbox} run={run} />;

  const input = { outbox, id: run.id };
  const close = (): void => setDialog(undefined);
  return (
    <div className="flex flex-wrap gap-2">
      {run.status === 'running' ? (
        <Button size="sm" busy={pause.isPending} onClick={() => pause.mutate(input)}>
          <Pause /> Pause
        </Button>
      ) : (
        <Button size="sm" variant="primary" busy={resume.isPending} onClick={() => resume.mutate(input)}>
          <Play /> {run.status === 'canary' ? `Replay the other ${formatCount(run.remaining)}` : 'Resume'}
        </Button>
      )}
      <Button size="sm" onClick={() => setDialog('rate')}>
        <Gauge /> {run.options.ratePerSecond ? `${formatCount(run.options.ratePerSecond)} a second` : 'Limit rate'}
      </Button>
      <Button size="sm" variant="ghost" onClick={() => setDialog('cancel')}>
        Cancel run
      </Button>
      {dialog === 'rate' && <RateDialog outbox={outbox} run={run} onClose={close} />}
      {dialog === 'cancel' && <CancelDialog outbox={outbox} run={run} onClose={close} />}
    </div>
  );
}
