'use client';

import { Field } from '@base-ui/react/field';
import { Input as BaseInput } from '@base-ui/react/input';
import clsx from 'clsx';
import type { ComponentProps } from 'react';

export function Input({ className, ...props }: ComponentProps<'input'>) {
  return <BaseInput className={clsx('control h-8 w-full min-w-0', className)} {...props} />;
}

type TextareaProps = Omit<ComponentProps<typeof Field.Control>, 'className'> & { className?: string; rows?: number };

export function Textarea({ className, rows = 3, ...props }: TextareaProps) {
  return (
    <Field.Control render={<textarea rows={rows} />} className={clsx('control w-full py-1.5', className)} {...props} />
  );
}
