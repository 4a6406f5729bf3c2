'use client';

import { errorMessage } from '@/components/api/client';
import { Button } from './button';
import { Dialog, DialogFooter, type DialogProps } from './dialog';
import { Notice } from './notice';

interface ConfirmProps extends DialogProps {
  /** The button's words: a verb and its object. */
  action: string;
  onConfirm(): void;
  danger?: boolean;
  busy?: boolean;
  disabled?: boolean;
  error?: Error | null;
}

/** A dialog that is a form: its children are the fields, and Enter submits. */
export function Confirm({ action, onConfirm, danger, busy, disabled, error, children, ...dialog }: ConfirmProps) {
  return (
    <Dialog {...dialog}>
      <form
        className="flex flex-col gap-4"
        onSubmit={(event) => {
          event.preventDefault();
          event.stopPropagation();
          onConfirm();
        }}
      >
        {children}
        {error && <Notice tone="danger">{errorMessage(error)}</Notice>}
        <DialogFooter>
          <Button onClick={dialog.onClose}>Cancel</Button>
          <Button type="submit" variant={danger ? 'danger' : 'primary'} busy={busy} disabled={disabled}>
            {action}
          </Button>
        </DialogFooter>
      </form>
    </Dialog>
  );
}
