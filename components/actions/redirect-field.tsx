'use client';

import { useId, useState } from 'react';
import { Button } from '@/components/ui/button';
import { Field } from '@/components/ui/field';
import { Input } from '@/components/ui/input';
import { useQueueNames } from './replay-fields';

interface RedirectFieldProps {
  /** Undefined while the name is being typed, because each preview freezes a selection. */
  onChange(queue: string | undefined): void;
}

export function RedirectField({ onChange }: RedirectFieldProps) {
  const known = useQueueNames();
  const list = useId();
  const [typed, setTyped] = useState('');
  const choose = (): void => onChange(typed.trim() || undefined);
  const isNew = typed.trim() !== '' && !known.includes(typed.trim());
  return (
    <Field label="To queue" hint="A BullMQ queue.">
      <div className="flex gap-2">
        <Input
          list={list}
          required
          maxLength={255}
          autoComplete="off"
          className="font-mono"
          value={typed}
          onChange={({ target }) => {
            setTyped(target.value);
            onChange(known.includes(target.value) ? target.value : undefined);
          }}
          onKeyDown={({ key }) => key === 'Enter' && isNew && choose()}
        />
        {isNew && <Button onClick={choose}>Preview</Button>}
      </div>
      <datalist id={list}>
        {known.map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </Field>
  );
}
