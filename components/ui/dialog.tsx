'use client';

import { Dialog as BaseDialog } from '@base-ui/react/dialog';
import clsx from 'clsx';
import { X } from 'lucide-react';
import type { ReactNode } from 'react';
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
  return (
    <BaseDialog.Root
      open={open}
      disablePointerDismissal={keepOnOutsideClick}
      onOpenChange={(next) => next || onClose()}
    >
      <BaseDialog.Portal>
        <Backdrop />
        <BaseDialog.Popup
          className={clsx(
            'popup fixed inset-x-3 top-[8dvh] mx-auto flex max-h-[86dvh] flex-col gap-4 overflow-y-auto p-5 *:shrink-0',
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

export function DialogFooter({ children }: { children: ReactNode }) {
  return <div className="flex flex-wrap items-center justify-end gap-2 pt-1">{children}</div>;
}
