'use client';

import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { toast } from 'sonner';
import { api } from '@/components/api/client';
import { useOutbox } from '@/components/shell/session';
import { Confirm } from '@/components/ui/confirm';
import { Field } from '@/components/ui/field';
import { Input } from '@/components/ui/input';
import { parseDuration } from '@/lib/domain/durations';
import { plural } from '@/lib/domain/format';
import type { QueueHealth } from '@/lib/domain/health';

interface QueueDialogProps {
  queue: QueueHealth;
  onClose(): void;
}

export function PauseDialog({ queue: { name }, onClose }: QueueDialogProps) {
  const outbox = useOutbox();
  const [reason, setReason] = useState('');
  const [span, setSpan] = useState('');
  const [tried, setTried] = useState(false);
  const unreadable = span.trim() !== '' && !parseDuration(span);
  const pause = useMutation(
    api.queues.pause.mutationOptions({
      meta: { inlineError: true },
      onSuccess() {
        toast.success(`Delivery to ${name} is paused.`);
        onClose();
      },
    }),
  );
  function confirm(): void {
    setTried(true);
    if (!unreadable) pause.mutate({ outbox, queue: name, reason, for: span.trim() || undefined });
  }
  return (
    <Confirm
      title={`Pause delivery to ${name}`}
      description="New messages wait safely in Postgres, and do not count as lag. Jobs that are already in BullMQ go on."
      action="Pause delivery"
      busy={pause.isPending}
      error={pause.error}
      onClose={onClose}
      onConfirm={confirm}
    >
      <Field label="Reason" hint="Shown to everyone while the pause lasts.">
        <Input required maxLength={1_000} value={reason} onChange={(event) => setReason(event.target.value)} />
      </Field>
      <Field
        label="Resume after"
        hint="Such as 30m or 2h. Leave it empty to resume by hand."
        error={tried && unreadable && 'Give a number and a unit, such as 30m.'}
      >
        <Input maxLength={30} value={span} onChange={(event) => setSpan(event.target.value)} />
      </Field>
    </Confirm>
  );
}

export function LimitDialog({ queue: { name, maxDepth }, onClose }: QueueDialogProps) {
  const outbox = useOutbox();
  const [depth, setDepth] = useState(String(maxDepth ?? ''));
  const limit = useMutation(
    api.queues.limit.mutationOptions({
      meta: { inlineError: true },
      onSuccess(saved) {
        toast.success(
          saved.maxDepth ? `${name} is limited to ${plural(saved.maxDepth, 'waiting job')}.` : `${name} has no limit.`,
        );
        onClose();
      },
    }),
  );
  return (
    <Confirm
      title={`Back-pressure on ${name}`}
      description="While this many jobs wait in BullMQ, further messages stay in Postgres, so slow consumers cannot fill Redis."
      action="Save limit"
      busy={limit.isPending}
      error={limit.error}
      onClose={onClose}
      onConfirm={() => limit.mutate({ outbox, queue: name, maxDepth: depth ? Number(depth) : null })}
    >
      <Field label="Most waiting jobs" hint="Leave it empty for no limit.">
        <Input
          type="number"
          min={1}
          max={2 ** 31 - 1}
          value={depth}
          onChange={(event) => setDepth(event.target.value)}
        />
      </Field>
    </Confirm>
  );
}
