'use client';

import { Field as BaseField } from '@base-ui/react/field';
import clsx from 'clsx';
import type { ReactNode } from 'react';

interface FieldProps {
  label: ReactNode;
  hint?: ReactNode;
  error?: ReactNode;
  className?: string;
  children: ReactNode;
}

/** Labels the one control inside it. */
export function Field({ label, hint, error, className, children }: FieldProps) {
  return (
    <BaseField.Root invalid={Boolean(error)} className={clsx('flex min-w-0 flex-col gap-1.5', className)}>
      <BaseField.Label className="font-medium">{label}</BaseField.Label>
      {children}
      {hint && <BaseField.Description className="text-muted text-xs">{hint}</BaseField.Description>}
      <BaseField.Error match={Boolean(error)} className="text-danger text-xs">
        {error}
      </BaseField.Error>
    </BaseField.Root>
  );
}
