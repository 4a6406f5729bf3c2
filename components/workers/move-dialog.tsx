'use client';

import { useMutation, useQuery } from '@tanstack/react-query';
import { useState } from 'react';
import { toast } from 'sonner';
import { api } from '@/components/api/client';
import { Code } from '@/components/ui/code';
import { Confirm } from '@/components/ui/confirm';
import { Fact, Facts } from '@/components/ui/facts';
import { Field } from '@/components/ui/field';
import { Input } from '@/components/ui/input';
import { Notice } from '@/components/ui/notice';

export function MoveDialog({ outbox, onClose }: { outbox: string; onClose(): void }) {
  const [reason, setReason] = useState('');
  const preview = useQuery(api.relay.confirmMove.queryOptions({ input: { outbox, dryRun: true }, gcTime: 0 }));
  const move = useMutation(
    api.relay.confirmMove.mutationOptions({
      meta: { inlineError: true },
      onSuccess({ isMove, to }) {
        toast.success(isMove ? `This outbox now relays to ${to}.` : 'The move had already been confirmed.');
        onClose();
      },
    }),
  );
  return (
    <Confirm
      title="Move this outbox to another Redis"
      description="Unfinished jobs are sent again to the new Redis, and workers that still have the old one stop relaying."
      action="Confirm the move"
      danger
      disabled={!preview.data?.isMove}
      busy={move.isPending || preview.isPending}
      error={move.error ?? preview.error}
      onClose={onClose}
      onConfirm={() => move.mutate({ outbox, reason: reason || undefined })}
    >
      {preview.data?.isMove && (
        <>
          <Facts>
            <Fact label="From">{preview.data.from}</Fact>
            <Fact label="To">{preview.data.to}</Fact>
          </Facts>
          <Field label="Reason" hint="For the audit log.">
            <Input maxLength={1_000} value={reason} onChange={(event) => setReason(event.target.value)} />
          </Field>
        </>
      )}
      {preview.data?.isMove === false && (
        <Notice tone="warning">
          This console still has the outbox's own Redis. If the move is meant, give the console the new REDIS_URL too,
          or run <Code>outdeck confirm-move</Code> with the worker's settings.
        </Notice>
      )}
    </Confirm>
  );
}
