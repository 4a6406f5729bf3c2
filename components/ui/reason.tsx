'use client';

import { type ReactNode, useState } from 'react';
import { Field } from './field';
import { Input } from './input';

/** A form's reason, and the field to type it in. A blank one is undefined. */
export function useReason({ required = false } = {}): { reason: string | undefined; reasonField: ReactNode } {
  const [text, setText] = useState('');
  const reasonField = (
    <Field label="Reason">
      <Input
        required={required}
        placeholder={required ? 'For the audit log' : 'Optional, for the audit log'}
        maxLength={1_000}
        value={text}
        onChange={(event) => setText(event.target.value.trimStart())}
      />
    </Field>
  );
  return { reason: text.trim() || undefined, reasonField };
}
