'use client';

import { useMutation, useQuery } from '@tanstack/react-query';
import { toast } from 'sonner';
import { api } from '@/components/api/client';
import { useOutbox } from '@/components/shell/session';
import { Confirm } from '@/components/ui/confirm';
import { type AttachmentView, describeDetached } from '@/lib/domain/attach/views';

export function DetachDialog({ attachment, onClose }: { attachment: AttachmentView; onClose(): void }) {
  const input = { outbox: useOutbox(), table: attachment.table };
  const observing = attachment.mode === 'observing';
  const plan = useQuery(api.attachments.detach.queryOptions({ input: { ...input, dryRun: true }, retry: false }));
  const detach = useMutation(
    api.attachments.detach.mutationOptions({
      meta: { inlineError: true },
      onSuccess: (done) => {
        toast.success(`Detached ${done.table}`, {
          description: observing ? undefined : describeDetached(done, 'done'),
        });
        onClose();
      },
    }),
  );
  return (
    <Confirm
      title={observing ? `Stop observing ${attachment.table}?` : `Detach ${attachment.table}?`}
      action={observing ? 'Stop observing' : 'Detach table'}
      danger={!observing}
      busy={detach.isPending}
      error={detach.error}
      onConfirm={() => detach.mutate(input)}
      onClose={onClose}
    >
      {observing ? (
        <p className="text-muted">The table and its relay are not touched.</p>
      ) : (
        <>
          <p className="text-muted">Outdeck stops taking its rows. Start your own relay again once this is done.</p>
          <p>{plan.data ? describeDetached(plan.data, 'planned') : 'Counting undelivered rows…'}</p>
        </>
      )}
    </Confirm>
  );
}
