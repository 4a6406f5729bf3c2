import clsx from 'clsx';
import Link from 'next/link';
import type { ReactNode } from 'react';

/** A strip of headline figures: two to a row on a phone, all in one row otherwise. */
export function Stats({ children }: { children: ReactNode }) {
  return (
    <div className="grid grid-cols-2 gap-px overflow-hidden rounded-lg border bg-line max-md:*:last:odd:col-span-2 md:auto-cols-fr md:grid-flow-col md:grid-cols-none">
      {children}
    </div>
  );
}

interface StatProps {
  label: string;
  value: ReactNode;
  note?: ReactNode;
  tone?: 'danger' | 'warning';
  href?: string;
}

const valueTones = { danger: 'text-danger', warning: 'text-warning' };

export function Stat({ label, value, note, tone, href }: StatProps) {
  return (
    // biome-ignore lint/a11y/useSemanticElements: a fieldset is for form controls.
    <div role="group" aria-label={label} className={clsx('relative bg-surface px-4 py-3.5', href && 'hover:bg-canvas')}>
      <div className="text-muted">
        {href ? (
          <Link href={href} className="after:absolute after:inset-0">
            {label}
          </Link>
        ) : (
          label
        )}
      </div>
      <div className={clsx('mt-1 font-semibold text-2xl tabular-nums tracking-tight', tone && valueTones[tone])}>
        {value}
      </div>
      {note && <div className="mt-1 text-muted text-xs">{note}</div>}
    </div>
  );
}
