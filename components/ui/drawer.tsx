'use client';

import { Dialog } from '@base-ui/react/dialog';
import { type KeyboardEventHandler, type ReactNode, useEffect, useRef } from 'react';
import { Backdrop, CloseButton } from './dialog';

interface DrawerProps {
  open?: boolean;
  onClose(): void;
  title: ReactNode;
  /** Controls beside the close button. */
  actions?: ReactNode;
  footer?: ReactNode;
  onKeyDown?: KeyboardEventHandler;
  children: ReactNode;
}

export function Drawer({ open = true, onClose, title, actions, footer, onKeyDown, children }: DrawerProps) {
  const body = useRef<HTMLDivElement>(null);
  return (
    <Dialog.Root open={open} onOpenChange={(next) => next || onClose()}>
      <Dialog.Portal>
        <Backdrop />
        <Dialog.Popup
          initialFocus={body}
          onKeyDown={onKeyDown}
          className="fixed inset-y-0 right-0 flex w-full max-w-2xl flex-col border-line-strong bg-surface shadow-float outline-none transition-transform duration-150 data-starting-style:translate-x-6 motion-reduce:transition-none sm:inset-y-2 sm:right-2 sm:w-[calc(100%-1rem)] sm:rounded-xl sm:border"
        >
          <div className="flex h-12 shrink-0 items-center gap-1 border-b pr-3 pl-5">
            <Dialog.Title className="min-w-0 flex-1 truncate font-semibold">{title}</Dialog.Title>
            {actions}
            <CloseButton />
          </div>
          <div
            ref={body}
            // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it.
            tabIndex={0}
            className="flex flex-1 flex-col gap-6 overflow-y-auto p-5 outline-none *:shrink-0"
          >
            {children}
          </div>
          {footer && <div className="flex flex-wrap items-center gap-2 border-t px-5 py-3">{footer}</div>}
        </Dialog.Popup>
      </Dialog.Portal>
    </Dialog.Root>
  );
}

/**
 * Opens and closes a drawer whose subject is in the URL. Opening adds an entry to the browser's history, and closing
 * takes it away again, so Back never lands on the page that it left.
 */
export function useDrawerHistory(
  name: string,
  openId: string | null,
  set: (id: string | null, history: 'push' | 'replace') => void,
): (id: string | null) => void {
  const hasEntry = useRef(false);
  useEffect(() => {
    if (openId === null) hasEntry.current = false;
  }, [openId]);
  return (id) => {
    // The URL is written a moment after the drawer opens. Until then there is no entry to go back from.
    const goesBack = id === null && hasEntry.current && new URLSearchParams(location.search).has(name);
    if (id === null || openId === null) hasEntry.current = id !== null;
    if (goesBack) history.back();
    else set(id, openId === null ? 'push' : 'replace');
  };
}
