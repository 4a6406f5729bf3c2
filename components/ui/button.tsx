import clsx from 'clsx';
import { LoaderCircle } from 'lucide-react';
import Link from 'next/link';
import type { ComponentProps } from 'react';

const variants = {
  primary: 'bg-fg text-surface hover:bg-fg/85',
  secondary: 'border border-line-strong bg-surface shadow-xs hover:bg-subtle',
  ghost: 'text-muted hover:bg-subtle hover:text-fg',
  danger: 'bg-danger text-surface hover:bg-danger/90',
};

const sizes = { md: 'h-8 px-3', sm: 'h-7 px-2.5 text-xs', icon: 'size-7' };

interface Look {
  variant?: keyof typeof variants;
  size?: keyof typeof sizes;
  className?: string;
}

export function buttonClass({ variant = 'secondary', size = 'md', className }: Look = {}): string {
  return clsx(
    'inline-flex shrink-0 select-none items-center justify-center gap-1.5 whitespace-nowrap rounded-md font-medium',
    'disabled:pointer-events-none disabled:opacity-50 focus-visible:outline-offset-1 [&>svg]:size-3.5 [&>svg]:shrink-0',
    variants[variant],
    sizes[size],
    className,
  );
}

type ButtonProps = ComponentProps<'button'> & Look & { busy?: boolean };

export function Button({ variant, size, className, busy, disabled, children, ...props }: ButtonProps) {
  return (
    <button type="button" disabled={disabled || busy} className={buttonClass({ variant, size, className })} {...props}>
      {busy && <LoaderCircle className="animate-spin [&+svg]:hidden" />}
      {children}
    </button>
  );
}

export function ButtonLink({ variant, size, className, ...props }: ComponentProps<typeof Link> & Look) {
  return <Link className={buttonClass({ variant, size, className })} {...props} />;
}
