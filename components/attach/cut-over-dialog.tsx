'use client';

import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { toast } from 'sonner';
import { api, type Inputs } from '@/components/api/client';
import { Checkbox } from '@/components/ui/checkbox';
import { Confirm } from '@/components/ui/confirm';
import type { Preview } from '@/lib/domain/attach/views';

interface CutOverDialogProps {
  input: Inputs['attachments']['preview'];
  preview: Preview;
  onDone(): void;
  onClose(): void;
}

export function CutOverDialog({ input, preview, onDone, onClose }: CutOverDialogProps) {
  const remapping = preview.mode === 'relaying';
  const [stopped, setStopped] = useState(remapping);
  const cutOver = useMutation(
    api.attachments.cutOver.mutationOptions({
      meta: { inlineError: true },
      onSuccess: ({ table }) => {
        toast.success(`Outdeck relays ${table}`);
        onDone();
      },
    }),
  );
  const effect = preview.mapping?.marker
    ? 'Outdeck takes every unsent row, the backlog included, and marks it in the table as sent.'
    : 'Outdeck adds a trigger to the table, which captures each row as it is written.';
  return (
    <Confirm
      title={remapping ? `Change the mapping of ${preview.table}?` : `Cut over ${preview.table}?`}
      action={remapping ? 'Change mapping' : 'Cut over'}
      disabled={!stopped}
      busy={cutOver.isPending}
      error={cutOver.error}
      onConfirm={() => stopped && cutOver.mutate({ ...input, oldRelayStopped: true })}
      onClose={onClose}
    >
      <p className="text-muted">{remapping ? 'It applies to the rows that are handed over from now on.' : effect}</p>
      {!remapping && (
        <Checkbox
          checked={stopped}
          onCheckedChange={setStopped}
          label="The old relay has stopped. If it still ran, both would send the same rows."
        />
      )}
    </Confirm>
  );
}
