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
  /**
   * For a button that has taken the place of another, as after a count. It needs a click of its own: a second Enter,
   * or the second half of a double click, was meant for the first button and does nothing.
   */
  secondStep?: boolean;
  busy?: boolean;
  disabled?: boolean;
  error?: Error | null;
}

/** A dialog that is a form: its children are the fields, and Enter submits. */
export function Confirm(props: ConfirmProps) {
  const { action, onConfirm, danger, secondStep, busy, disabled, error, children, ...dialog } = props;
  const button = { variant: danger ? 'danger' : 'primary', busy, disabled, children: action } as const;
  return (
    <Dialog {...dialog}>
      <form
        className="flex flex-col gap-4"
        onSubmit={(event) => {
          event.preventDefault();
          event.stopPropagation();
          if (!secondStep) onConfirm();
        }}
      >
        {children}
        {error && (
          <Notice scrollTo tone="danger">
            {errorMessage(error)}
          </Notice>
        )}
        <DialogFooter>
          <Button onClick={dialog.onClose}>Cancel</Button>
          {/* The keys make these two elements, so the keyboard's focus does not pass from one to the other. */}
          {secondStep ? (
            <Button key="second" {...button} onClick={(event) => event.detail < 2 && onConfirm()} />
          ) : (
            <Button key="first" {...button} type="submit" />
          )}
        </DialogFooter>
      </form>
    </Dialog>
  );
}
