'use client';

import { Switch as BaseSwitch } from '@base-ui/react/switch';
import type { ReactNode } from 'react';

export function Switch({ label, ...props }: Omit<BaseSwitch.Root.Props, 'className'> & { label: ReactNode }) {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the switch holds the input.
    <label className="flex items-center gap-2">
      <BaseSwitch.Root
        className="flex h-4.5 w-8 shrink-0 cursor-pointer rounded-full bg-line-strong p-0.5 focus-visible:outline-offset-1 data-checked:bg-fg data-disabled:opacity-50"
        {...props}
      >
        <BaseSwitch.Thumb className="size-3.5 rounded-full bg-surface transition-transform data-checked:translate-x-3.5" />
      </BaseSwitch.Root>
      {label}
    </label>
  );
}
