import clsx from 'clsx';
import type { ComponentProps } from 'react';

/** A framed table that scrolls sideways where it must. Put a plain `thead` and `tbody` inside. */
export function Table({ label, className, ...props }: ComponentProps<'table'> & { label: string }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it.
    <div tabIndex={0} className="relative overflow-x-auto rounded-lg border">
      <table aria-label={label} className={clsx('w-full text-left', className)} {...props} />
    </div>
  );
}

export function Tr({ selected, className, ...props }: ComponentProps<'tr'> & { selected?: boolean }) {
  return (
    <tr
      className={clsx(
        'border-t',
        selected ? 'bg-accent-soft/70' : 'hover:bg-subtle/60',
        props.onClick && 'cursor-pointer',
        className,
      )}
      {...props}
    />
  );
}

export function Th({ numeric, className, ...props }: ComponentProps<'th'> & { numeric?: boolean }) {
  return (
    <th
      scope="col"
      className={clsx(
        'h-8 whitespace-nowrap bg-canvas px-3 font-medium text-muted text-xs',
        numeric && 'text-right',
        className,
      )}
      {...props}
    />
  );
}

/** The heading of a column of buttons, which only a screen reader needs. */
export function ActionsTh({ className }: { className?: string }) {
  return (
    <Th className={className}>
      <span className="sr-only">Actions</span>
    </Th>
  );
}

type TdProps = ComponentProps<'td'> & { numeric?: boolean; mono?: boolean; muted?: boolean };

export function Td({ numeric, mono, muted, className, ...props }: TdProps) {
  return (
    <td
      className={clsx(
        'h-9 px-3 py-1',
        numeric && 'whitespace-nowrap text-right tabular-nums',
        mono && 'font-mono text-xs',
        muted && 'text-muted',
        className,
      )}
      {...props}
    />
  );
}
