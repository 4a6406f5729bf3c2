'use client';

import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { toast } from 'sonner';
import { api, type Outputs } from '@/components/api/client';
import { useOutbox } from '@/components/shell/session';
import { Confirm } from '@/components/ui/confirm';
import { Field } from '@/components/ui/field';
import { Input } from '@/components/ui/input';
import { Notice } from '@/components/ui/notice';
import { plural } from '@/lib/domain/format';

export function HoldDialog({ onClose }: { onClose(): void }) {
  const outbox = useOutbox();
  const [reason, setReason] = useState('');
  const [span, setSpan] = useState('');
  const hold = useMutation(api.retention.hold.mutationOptions({ onSuccess: onClose, meta: { inlineError: true } }));
  return (
    <Confirm
      title="Put retention on hold"
      description="Nothing is deleted while the hold lasts, so the history stays whole and the tables grow."
      action="Start hold"
      busy={hold.isPending}
      error={hold.error}
      onClose={onClose}
      onConfirm={() => hold.mutate({ outbox, reason: reason.trim() || undefined, for: span.trim() || undefined })}
    >
      <Field label="Reason">
        <Input maxLength={1_000} value={reason} onChange={(event) => setReason(event.target.value)} />
      </Field>
      <Field label="For" hint="Such as 3d. Leave it empty to hold until someone ends it.">
        <Input value={span} onChange={(event) => setSpan(event.target.value)} />
      </Field>
    </Confirm>
  );
}

function keptNote({ keptUnsettled }: Outputs['retention']['prune']): string {
  return keptUnsettled > 0 ? ` Kept because their jobs have not finished: ${plural(keptUnsettled, 'message')}.` : '';
}

/** Counts first, and deletes only on a second confirmation. */
export function PruneDialog({ onClose }: { onClose(): void }) {
  const outbox = useOutbox();
  const [span, setSpan] = useState('');
  const prune = useMutation(
    api.retention.prune.mutationOptions({
      meta: { inlineError: true },
      onSuccess(totals, { dryRun }) {
        if (dryRun) return;
        toast.success(`Deleted ${plural(totals.deleted, 'message')}.${keptNote(totals)}`);
        onClose();
      },
    }),
  );
  const counted = prune.data;
  const doomed = counted?.deleted ?? 0;
  return (
    <Confirm
      title="Prune now"
      description="Runs one retention pass. Pending and stuck messages are never deleted."
      action={doomed > 0 ? `Delete ${plural(doomed, 'message')}` : 'Count what would go'}
      danger={doomed > 0}
      busy={prune.isPending}
      error={prune.error}
      onClose={onClose}
      onConfirm={() => prune.mutate({ outbox, olderThan: span.trim() || undefined, dryRun: doomed === 0 })}
    >
      <Field label="Older than" hint="Such as 2d, for every topic. Leave it empty to follow the policy.">
        <Input
          value={span}
          onChange={(event) => {
            setSpan(event.target.value);
            prune.reset();
          }}
        />
      </Field>
      {counted && (
        <Notice tone={doomed > 0 ? 'warning' : 'neutral'}>
          {doomed > 0 ? `${plural(doomed, 'message')} would be deleted for good.` : 'Nothing would be deleted.'}
          {keptNote(counted)}
        </Notice>
      )}
    </Confirm>
  );
}
