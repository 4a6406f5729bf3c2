'use client';

import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { toast } from 'sonner';
import { api, type Outputs } from '@/components/api/client';
import { useOutbox } from '@/components/shell/session';
import { Confirm } from '@/components/ui/confirm';
import { Field } from '@/components/ui/field';
import { Input } from '@/components/ui/input';
import { useReason } from '@/components/ui/reason';
import { parseDuration } from '@/lib/domain/durations';
import { plural } from '@/lib/domain/format';
import type { QueueHealth } from '@/lib/domain/health';

interface QueueDialogProps {
  /** As it was when the dialog opened, so that a colleague's change since then is noticed. */
  queue: QueueHealth;
  onClose(): void;
}

function deliveryOf({ queue, tenant }: { queue: string; tenant: string | undefined }): string {
  return tenant ? `Delivery for ${tenant} to ${queue}` : `Delivery to ${queue}`;
}

/** With `tenant` it pauses only that one. An empty one is asked for. */
export function PauseDialog({ queue: { name }, tenant: given, onClose }: QueueDialogProps & { tenant?: string }) {
  const outbox = useOutbox();
  const [tenant, setTenant] = useState(given);
  const [reason, setReason] = useState('');
  const [span, setSpan] = useState('');
  const [tried, setTried] = useState(false);
  const isUnreadable = span.trim() !== '' && parseDuration(span) === undefined;
  const pause = useMutation(
    api.queues.pause.mutationOptions({
      meta: { inlineError: true },
      onSuccess({ warning }) {
        toast.success(`${deliveryOf({ queue: name, tenant })} is paused.`, { description: warning });
        onClose();
      },
    }),
  );
  return (
    <Confirm
      title={given === undefined ? `Pause delivery to ${name}` : `Pause ${given || 'a tenant'} on ${name}`}
      description="Unsent messages wait safely in Postgres, and do not count as lag. Jobs that are already in BullMQ go on."
      action="Pause delivery"
      busy={pause.isPending}
      error={pause.error}
      onClose={onClose}
      onConfirm={() => {
        setTried(true);
        if (!isUnreadable)
          pause.mutate({ outbox, queue: name, tenant, reason, for: span.trim() || undefined, seen: null });
      }}
    >
      {given === '' && (
        <Field label="Tenant">
          <Input required maxLength={255} value={tenant} onChange={(event) => setTenant(event.target.value)} />
        </Field>
      )}
      <Field label="Reason" hint="Shown to everyone while the pause lasts.">
        <Input required maxLength={1_000} value={reason} onChange={(event) => setReason(event.target.value)} />
      </Field>
      <Field
        label="Resume after"
        hint="Such as 30m or 1h30m. Leave it empty to resume by hand."
        error={tried && isUnreadable && 'Give a number and a unit, such as 30m.'}
      >
        <Input value={span} onChange={(event) => setSpan(event.target.value)} />
      </Field>
    </Confirm>
  );
}

export function ResumeDialog({ queue: { name, pause }, onClose }: QueueDialogProps) {
  const outbox = useOutbox();
  const { reason, reasonField } = useReason();
  const resume = useMutation(
    api.queues.resume.mutationOptions({
      meta: { inlineError: true },
      onSuccess(result) {
        announceResume(result);
        onClose();
      },
    }),
  );
  return (
    <Confirm
      title={`Resume delivery to ${name}`}
      description={pause?.reason && `${pause.by} paused it: “${pause.reason}”`}
      action="Resume delivery"
      busy={resume.isPending}
      error={resume.error}
      onClose={onClose}
      onConfirm={() => resume.mutate({ outbox, queue: name, reason, seen: pause })}
    >
      {reasonField}
    </Confirm>
  );
}

export function announceResume({ queue, tenant, wasPaused }: Outputs['queues']['resume']): void {
  if (wasPaused) toast.success(`${deliveryOf({ queue, tenant })} is resumed.`);
  else toast(`${tenant ?? queue} was no longer paused.`);
}

export function LimitDialog({ queue: { name, maxDepth }, onClose }: QueueDialogProps) {
  const outbox = useOutbox();
  const [depth, setDepth] = useState(String(maxDepth ?? ''));
  const { reason, reasonField } = useReason();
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
      onConfirm={() =>
        limit.mutate({ outbox, queue: name, maxDepth: depth ? Number(depth) : null, reason, seen: maxDepth })
      }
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
      {reasonField}
    </Confirm>
  );
}
