import clsx from 'clsx';
import type { ComponentProps } from 'react';
import { isProduction } from '@/lib/domain/reset';

export const tones = {
  neutral: 'bg-subtle text-muted',
  accent: 'bg-accent-soft text-accent',
  success: 'bg-success-soft text-success',
  warning: 'bg-warning-soft text-warning',
  danger: 'bg-danger-soft text-danger',
};

export type Tone = keyof typeof tones;

export function Badge({ tone = 'neutral', className, ...props }: ComponentProps<'span'> & { tone?: Tone }) {
  return (
    <span
      className={clsx(
        'inline-flex h-5 shrink-0 items-center gap-1 whitespace-nowrap rounded px-1.5 font-medium font-sans text-xs [&>svg]:size-3',
        tones[tone],
        className,
      )}
      {...props}
    />
  );
}

const dots: Record<Tone, string> = {
  neutral: 'bg-muted/60',
  accent: 'bg-accent',
  success: 'bg-emerald-500',
  warning: 'bg-amber-500',
  danger: 'bg-danger',
};

/** A calm mark of status, to go beside words that say the same. */
export function Dot({ tone = 'neutral' }: { tone?: Tone }) {
  return <span className={clsx('inline-block size-1.5 shrink-0 rounded-full', dots[tone])} />;
}

/** Production stands out, so that nobody takes it for a place to experiment. */
export function EnvironmentBadge({ environment }: { environment: string | null | undefined }) {
  if (!environment) return null;
  return (
    <Badge tone={isProduction(environment) ? 'warning' : 'accent'} title={`Environment: ${environment}`}>
      <span className="max-w-20 truncate">{environment}</span>
    </Badge>
  );
}
