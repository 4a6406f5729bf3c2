import clsx from 'clsx';
import type { ReactNode } from 'react';
import { type Tone, tones } from './badge';

interface NoticeProps {
  tone?: Tone;
  action?: ReactNode;
  className?: string;
  /** Brings it into view when it appears, as at the end of a tall form. */
  scrollTo?: boolean;
  children: ReactNode;
}

const bringIntoView = (element: HTMLElement | null): void => void element?.scrollIntoView({ block: 'nearest' });

export function Notice({ tone = 'neutral', action, scrollTo, className, children }: NoticeProps) {
  return (
    <div
      ref={scrollTo ? bringIntoView : undefined}
      role={tone === 'danger' ? 'alert' : 'status'}
      className={clsx('flex flex-wrap items-center gap-x-3 gap-y-2 rounded-md px-3 py-2', tones[tone], className)}
    >
      <div className="wrap-anywhere min-w-48 flex-1">{children}</div>
      {action}
    </div>
  );
}
