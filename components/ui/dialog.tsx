'use client';

import { Dialog as BaseDialog } from '@base-ui/react/dialog';
import clsx from 'clsx';
import { X } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { Button } from './button';

export interface DialogProps {
  open?: boolean;
  onClose(): void;
  title: ReactNode;
  description?: ReactNode;
  wide?: boolean;
  /** For a dialog that holds something which closing it would lose. */
  keepOnOutsideClick?: boolean;
  children?: ReactNode;
}

export function Backdrop() {
  return <BaseDialog.Backdrop forceRender className="fixed inset-0 bg-black/25 dark:bg-black/60" />;
}

export function CloseButton() {
  return (
    <BaseDialog.Close aria-label="Close" render={<Button variant="ghost" size="icon" />}>
      <X />
    </BaseDialog.Close>
  );
}

export function Dialog({ open = true, onClose, title, description, wide, keepOnOutsideClick, children }: DialogProps) {
  // Once something has been typed, a stray click outside must not throw it away.
  const [hasInput, setHasInput] = useState(false);
  return (
    <BaseDialog.Root
      open={open}
      disablePointerDismissal={keepOnOutsideClick || hasInput}
      onOpenChange={(next) => next || onClose()}
    >
      <BaseDialog.Portal>
        <Backdrop />
        <BaseDialog.Popup
          onInput={() => setHasInput(true)}
          className={clsx(
            'popup fixed inset-x-3 top-[8dvh] mx-auto flex max-h-[86dvh] flex-col gap-4 scroll-pb-20 overflow-y-auto p-5 *:shrink-0',
            wide ? 'max-w-2xl' : 'max-w-md',
          )}
        >
          <div className="flex flex-col gap-1 pr-7">
            <BaseDialog.Title className="wrap-anywhere font-semibold text-[15px]">{title}</BaseDialog.Title>
            {description && (
              <BaseDialog.Description className="wrap-anywhere text-muted">{description}</BaseDialog.Description>
            )}
          </div>
          {children}
          <div className="absolute top-4 right-4">
            <CloseButton />
          </div>
        </BaseDialog.Popup>
      </BaseDialog.Portal>
    </BaseDialog.Root>
  );
}

/** Stays in view while a tall dialog scrolls. */
export function DialogFooter({ children }: { children: ReactNode }) {
  return (
    <div className="sticky -bottom-5 -mx-5 -mt-2 -mb-5 flex flex-wrap items-center justify-end gap-2 bg-raised px-5 pt-3 pb-5">
      {children}
    </div>
  );
}
