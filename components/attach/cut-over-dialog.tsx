'use client';

import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { toast } from 'sonner';
import { api, errorMessage, type Inputs } from '@/components/api/client';
import { Button } from '@/components/ui/button';
import { Checkbox } from '@/components/ui/checkbox';
import { Confirm } from '@/components/ui/confirm';
import { Dialog, DialogFooter } from '@/components/ui/dialog';
import { useReason } from '@/components/ui/reason';
import { describeMarkerChange, RELAY_STILL_RUNS, RELAY_STOPPED, STOP_RELAY_NEXT } from '@/lib/domain/attach/switching';
import type { Preview } from '@/lib/domain/attach/views';
import { inFormWords } from './labels';

interface CutOverDialogProps {
  input: Inputs['attachments']['preview'];
  preview: Preview;
  /** The preview is still that of the choices before the last edit. */
  isStale: boolean;
  onDone(): void;
  onClose(): void;
}

export function CutOverDialog({ input, preview, isStale, onDone, onClose }: CutOverDialogProps) {
  const { table, markerChange } = preview;
  // The preview goes on refreshing, and says `relaying` once this dialog has cut over.
  const [remapping] = useState(preview.mode === 'relaying');
  const hasMarker = Boolean(preview.mapping?.marker);
  const hasNextStep = !remapping && !hasMarker;
  const [confirmed, setConfirmed] = useState(false);
  const { reason, reasonField } = useReason();
  const cutOver = useMutation(
    api.attachments.cutOver.mutationOptions({
      meta: { inlineError: true },
      onSuccess: () => {
        if (hasNextStep) return;
        toast.success(`Outdeck relays ${table}`);
        onDone();
      },
    }),
  );

  if (cutOver.isSuccess && hasNextStep) {
    return (
      <Dialog title="Now stop the old relay" onClose={onDone}>
        <p className="wrap-anywhere text-muted">Outdeck captures each new row of {table}.</p>
        <p>{STOP_RELAY_NEXT}</p>
        <DialogFooter>
          <Button variant="primary" onClick={onDone}>
            Done
          </Button>
        </DialogFooter>
      </Dialog>
    );
  }

  const relayState = hasMarker ? RELAY_STOPPED : RELAY_STILL_RUNS;
  const toConfirm = remapping ? markerChange && describeMarkerChange(markerChange) : relayState;
  const isReady = !isStale && (confirmed || !toConfirm);
  const answers = { oldRelayStopped: hasMarker, oldRelayRunning: !hasMarker, changeMarker: remapping && confirmed };
  const effect = hasMarker
    ? 'Outdeck takes every unsent row, the backlog included, and marks it in the table as sent.'
    : 'Outdeck adds a trigger that captures each row as it is written. Nothing in the table says where the old relay got to, so cut over first and stop it afterwards.';
  return (
    <Confirm
      title={remapping ? `Change the mapping of ${table}?` : `Cut over ${table}?`}
      action={remapping ? 'Change mapping' : 'Cut over'}
      danger={markerChange !== null}
      disabled={!isReady}
      busy={cutOver.isPending}
      error={cutOver.error && new Error(inFormWords(errorMessage(cutOver.error)))}
      onConfirm={() => isReady && cutOver.mutate({ ...input, ...answers, reason })}
      onClose={onClose}
    >
      <p className="text-muted">{remapping ? 'It applies to the rows that are handed over from now on.' : effect}</p>
      {toConfirm && <Checkbox checked={confirmed} onCheckedChange={setConfirmed} label={toConfirm} />}
      {reasonField}
    </Confirm>
  );
}
