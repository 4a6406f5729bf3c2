'use client';

import { Select as BaseSelect } from '@base-ui/react/select';
import clsx from 'clsx';
import { Check, ChevronsUpDown } from 'lucide-react';
import type { ReactNode } from 'react';

export interface Option<Value extends string> {
  value: Value;
  label: ReactNode;
}

interface SelectProps<Value extends string> {
  value: Value;
  onChange(value: NoInfer<Value>): void;
  options: readonly Option<Value>[];
  /** Needed outside a Field. */
  'aria-label'?: string;
  disabled?: boolean;
  className?: string;
}

export function Select<Value extends string>({ value, onChange, options, className, ...props }: SelectProps<Value>) {
  return (
    <BaseSelect.Root items={options} value={value} onValueChange={(next) => next !== null && onChange(next)}>
      <BaseSelect.Trigger
        className={clsx(
          'flex h-8 min-w-0 items-center justify-between gap-2 rounded-md border border-line-strong bg-surface px-2.5',
          'shadow-xs hover:bg-subtle disabled:opacity-60',
          className,
        )}
        // Base UI lets letters pick an option of a closed select, so a page shortcut would change its value unseen.
        onKeyDown={(event) =>
          /^\S$/u.test(event.key) && event.currentTarget.ariaExpanded !== 'true' && event.preventBaseUIHandler()
        }
        {...props}
      >
        <BaseSelect.Value className="truncate" />
        <ChevronsUpDown className="size-3.5 shrink-0 text-muted" />
      </BaseSelect.Trigger>
      <BaseSelect.Portal>
        <BaseSelect.Positioner sideOffset={4} align="start" alignItemWithTrigger={false}>
          <BaseSelect.Popup className="popup max-h-80 min-w-(--anchor-width) max-w-80 overflow-y-auto p-1">
            {options.map((option) => (
              <BaseSelect.Item key={option.value} value={option.value} className="popup-item">
                <BaseSelect.ItemText className="flex-1 truncate">{option.label}</BaseSelect.ItemText>
                <BaseSelect.ItemIndicator>
                  <Check className="size-3.5" />
                </BaseSelect.ItemIndicator>
              </BaseSelect.Item>
            ))}
          </BaseSelect.Popup>
        </BaseSelect.Positioner>
      </BaseSelect.Portal>
    </BaseSelect.Root>
  );
}
