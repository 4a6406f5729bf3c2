'use client';

import { useMutation } from '@tanstack/react-query';
import { Gauge, Pause, Play, Undo2 } from 'lucide-react';
import { useState } from 'react';
import { toast } from 'sonner';
import { api } from '@/components/api/client';
import { Button } from '@/components/ui/button';
import { Confirm } from '@/components/ui/confirm';
import { Input } from '@/components/ui/input';
import { useReason } from '@/components/ui/reason';
import { formatCount, plural } from '@/lib/domain/format';
import { canUndo, isLive, type Run } from '@/lib/domain/runs';
import { CountField } from './run-fields';

interface DialogProps {
  outbox: string;
  run: Run;
  onClose(): void;
}

function RateDialog({ outbox, run, onClose }: DialogProps) {
  // The status when the dialog opened, so that setting a rate never resumes a run that a colleague has just paused.
  const [status] = useState(run.status);
  const [rate, setRate] = useState(run.options.ratePerSecond);
  const { reason, reasonField } = useReason();
  const resume = useMutation(api.runs.resume.mutationOptions({ onSuccess: onClose, meta: { inlineError: true } }));
  return (
    <Confirm
      title="Limit the rate"
      action={status === 'running' ? 'Set rate' : 'Resume at this rate'}
      busy={resume.isPending}
      error={resume.error}
      onClose={onClose}
      onConfirm={() => resume.mutate({ outbox, id: run.id, status, reason, ratePerSecond: rate ?? null })}
    >
      <CountField
        label="Messages a second"
        hint="Empty for no limit."
        placeholder="No limit"
        value={rate}
        onChange={setRate}
      />
      {reasonField}
    </Confirm>
  );
}

function CancelDialog({ outbox, run, onClose }: DialogProps) {
  const { reason, reasonField } = useReason();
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
      onConfirm={() => cancel.mutate({ outbox, id: run.id, reason })}
    >
      {reasonField}
    </Confirm>
  );
}

/** A reason that may be typed beside one-click controls. */
function ReasonInput({ value, onChange }: { value: string; onChange(value: string): void }) {
  return (
    <Input
      aria-label="Why, for the audit log"
      placeholder="Reason (optional)"
      maxLength={1_000}
      className="h-7! min-w-36 flex-1 basis-0"
      value={value}
      onChange={({ target }) => onChange(target.value)}
    />
  );
}

function UndoButton({ outbox, run }: Omit<DialogProps, 'onClose'>) {
  const [typed, setTyped] = useState('');
  const restore = useMutation(
    api.messages.restore.mutationOptions({
      onSuccess({ changed, summary, skipped }) {
        // The purge's own toast offers the same undo.
        toast.dismiss(`run-${run.id}`);
        toast[changed > 0 ? 'success' : 'warning'](summary, { description: skipped[0]?.message });
      },
    }),
  );
  return (
    <div className="flex gap-2">
      <Button
        size="sm"
        busy={restore.isPending}
        onClick={() => restore.mutate({ outbox, undo: run.id, reason: typed.trim() || undefined })}
      >
        <Undo2 /> Undo purge
      </Button>
      <ReasonInput value={typed} onChange={setTyped} />
    </div>
  );
}

export function RunControls({ outbox, run }: Omit<DialogProps, 'onClose'>) {
  const [dialog, setDialog] = useState<'rate' | 'cancel'>();
  const [typed, setTyped] = useState('');
  const onSuccess = (): void => setTyped('');
  const pause = useMutation(api.runs.pause.mutationOptions({ onSuccess }));
  const resume = useMutation(api.runs.resume.mutationOptions({ onSuccess }));
  if (!isLive(run)) return canUndo(run) && <UndoButton outbox={outbox} run={run} />;

  const input = { outbox, id: run.id, reason: typed.trim() || undefined };
  const close = (): void => setDialog(undefined);
  return (
    <div className="flex flex-wrap gap-2">
      {run.status === 'running' ? (
        <Button size="sm" busy={pause.isPending} onClick={() => pause.mutate(input)}>
          <Pause /> Pause
        </Button>
      ) : (
        <Button
          size="sm"
          variant="primary"
          busy={resume.isPending}
          onClick={() => resume.mutate({ ...input, status: run.status })}
        >
          <Play /> {run.status === 'canary' ? `Replay the other ${formatCount(run.remaining)}` : 'Resume'}
        </Button>
      )}
      <ReasonInput value={typed} onChange={setTyped} />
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
