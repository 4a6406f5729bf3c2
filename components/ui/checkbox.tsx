'use client';

import { Checkbox as BaseCheckbox } from '@base-ui/react/checkbox';
import { Switch as BaseSwitch } from '@base-ui/react/switch';
import { Check, Minus } from 'lucide-react';
import type { ReactNode } from 'react';

type CheckboxProps = Omit<BaseCheckbox.Root.Props, 'className' | 'children'> & { label?: ReactNode };

/** Give a visible `label` or an `aria-label`. */
export function Checkbox({ label, ...props }: CheckboxProps) {
  const box = (
    <BaseCheckbox.Root
      className="relative flex size-4 shrink-0 cursor-pointer items-center justify-center rounded border border-muted/60 bg-surface text-surface after:absolute after:-inset-2 focus-visible:outline-offset-1 data-checked:border-fg data-indeterminate:border-fg data-checked:bg-fg data-indeterminate:bg-fg data-disabled:opacity-50"
      {...props}
    >
      <BaseCheckbox.Indicator className="*:size-3 *:stroke-3">
        {props.indeterminate ? <Minus /> : <Check />}
      </BaseCheckbox.Indicator>
    </BaseCheckbox.Root>
  );
  if (!label) return box;
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the box holds the input.
    <label className="flex items-start gap-2 *:first:mt-0.5">
      {box}
      <span>{label}</span>
    </label>
  );
}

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
