'use client';

import { Progress as BaseProgress } from '@base-ui/react/progress';

export function Progress({ label, value, max }: { label: string; value: number; max: number }) {
  return (
    <BaseProgress.Root aria-label={label} value={max > 0 ? Math.min(value, max) : 0} max={Math.max(max, 1)}>
      <BaseProgress.Track className="h-1.5 min-w-16 overflow-hidden rounded-full bg-line">
        <BaseProgress.Indicator className="rounded-full bg-fg transition-[width] duration-500" />
      </BaseProgress.Track>
    </BaseProgress.Root>
  );
}
