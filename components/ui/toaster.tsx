'use client';

import { Toaster as Sonner } from 'sonner';
import { buttonClass } from './button';

export function Toaster() {
  return (
    <Sonner
      duration={8_000}
      position="bottom-left"
      toastOptions={{
        unstyled: true,
        classNames: {
          toast:
            'flex w-full items-center gap-2.5 rounded-lg border border-line-strong bg-raised p-3 font-sans text-sm shadow-float',
          content: 'wrap-anywhere min-w-0 flex-1',
          title: 'font-medium',
          description: 'text-muted',
          error: '[&_svg]:text-danger',
          warning: '[&_svg]:text-warning',
          success: '[&_svg]:text-success',
          actionButton: buttonClass({ size: 'sm' }),
        },
      }}
    />
  );
}
