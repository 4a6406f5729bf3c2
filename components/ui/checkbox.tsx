'use client';

import { Checkbox as BaseCheckbox } from '@base-ui/react/checkbox';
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
