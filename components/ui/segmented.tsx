'use client';

import { Radio } from '@base-ui/react/radio';
import { RadioGroup } from '@base-ui/react/radio-group';
import type { Option } from './select';

interface SegmentedProps<Value extends string> {
  'aria-label': string;
  value: Value | null;
  onChange(value: NoInfer<Value>): void;
  options: readonly Option<Value>[];
}

/** A choice among a few short options, all in view. */
export function Segmented<Value extends string>({ value, onChange, options, ...props }: SegmentedProps<Value>) {
  return (
    <RadioGroup
      value={value}
      onValueChange={(next) => next !== null && onChange(next)}
      className="inline-flex h-8 w-fit shrink-0 rounded-md bg-subtle p-0.5"
      {...props}
    >
      {options.map((option) => (
        <Radio.Root
          key={option.value}
          value={option.value}
          className="flex cursor-pointer items-center whitespace-nowrap rounded-[5px] px-2.5 font-medium text-muted text-xs hover:text-fg data-checked:bg-surface data-checked:text-fg data-checked:shadow-xs data-checked:ring-1 data-checked:ring-line-strong"
        >
          {option.label}
        </Radio.Root>
      ))}
    </RadioGroup>
  );
}
