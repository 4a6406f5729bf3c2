'use client';

import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { toast } from 'sonner';
import { api } from '@/components/api/client';
import { useOutbox } from '@/components/shell/session';
import { Confirm } from '@/components/ui/confirm';
import { Field } from '@/components/ui/field';
import { Input } from '@/components/ui/input';
import { Notice } from '@/components/ui/notice';
import { useReason } from '@/components/ui/reason';
import { plural } from '@/lib/domain/format';
import { describeKept } from '@/lib/domain/retention';
import type { Stop } from '@/lib/domain/seen';

export function HoldDialog({ onClose }: { onClose(): void }) {
  const outbox = useOutbox();
  const { reason, reasonField } = useReason({ required: true });
  const [span, setSpan] = useState('');
  const hold = useMutation(api.retention.hold.mutationOptions({ onSuccess: onClose, meta: { inlineError: true } }));
  return (
    <Confirm
      title="Put retention on hold"
      description="Nothing is deleted while the hold lasts, so the history stays whole and the tables grow. Everyone sees the reason."
      action="Start hold"
      busy={hold.isPending}
      error={hold.error}
      onClose={onClose}
      onConfirm={() => hold.mutate({ outbox, reason, for: span.trim() || undefined, seen: null })}
    >
      {reasonField}
      <Field label="Duration" hint="Such as 3d. Leave it empty to hold until someone ends it.">
        <Input value={span} onChange={(event) => setSpan(event.target.value)} />
      </Field>
    </Confirm>
  );
}

export function EndHoldDialog({ hold, onClose }: { hold: Stop; onClose(): void }) {
  const outbox = useOutbox();
  const [seen] = useState(hold);
  const { reason, reasonField } = useReason();
  const release = useMutation(
    api.retention.release.mutationOptions({ onSuccess: onClose, meta: { inlineError: true } }),
  );
  return (
    <Confirm
      title="End the hold?"
      description="The next pass deletes all history that is older than the policy allows."
      action="Let retention go on"
      busy={release.isPending}
      error={release.error}
      onClose={onClose}
      onConfirm={() => release.mutate({ outbox, reason, seen })}
    >
      {reasonField}
    </Confirm>
  );
}

/** Counts first, and then deletes only the messages that it counted. */
export function PruneDialog({ onClose }: { onClose(): void }) {
  const outbox = useOutbox();
  const [span, setSpan] = useState('');
  const { reason, reasonField } = useReason();
  const count = useMutation(api.retention.prune.mutationOptions({ meta: { inlineError: true } }));
  const prune = useMutation(
    api.retention.prune.mutationOptions({
      meta: { inlineError: true },
      onError: () => count.reset(),
      onSuccess(totals) {
        toast.success(`Deleted ${plural(totals.deleted, 'message')}.${describeKept(totals)}`);
        onClose();
      },
    }),
  );
  const counted = count.data;
  const messages = plural(counted?.deleted ?? 0, 'message');
  const mayDelete = counted !== undefined && counted.deleted > 0 && !counted.hold;
  function confirm(): void {
    const input = { outbox, olderThan: span.trim() || undefined };
    prune.reset();
    if (mayDelete) prune.mutate({ ...input, reason, seen: counted.seen });
    else count.mutate({ ...input, dryRun: true });
  }
  return (
    <Confirm
      title="Prune now"
      description="Runs one retention pass. Pending and stuck messages are never deleted."
      action={mayDelete ? `Delete ${messages}` : 'Count what would go'}
      danger={mayDelete}
      secondStep={mayDelete}
      busy={count.isPending || prune.isPending}
      error={count.error ?? prune.error}
      onClose={onClose}
      onConfirm={confirm}
    >
      <Field label="Older than" hint="Such as 2d, for every topic. Leave it empty to follow the policy.">
        <Input
          value={span}
          onChange={(event) => {
            setSpan(event.target.value);
            count.reset();
          }}
        />
      </Field>
      {reasonField}
      {counted && (
        <Notice tone={mayDelete ? 'warning' : 'neutral'}>
          {counted.deleted > 0 ? `${messages} would be deleted for good.` : 'Nothing would be deleted.'}
          {describeKept(counted)}
          {counted.hold && ' Retention is on hold, so nothing can be deleted now.'}
        </Notice>
      )}
    </Confirm>
  );
}
