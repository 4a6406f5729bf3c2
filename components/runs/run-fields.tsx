'use client';

import { useQuery } from '@tanstack/react-query';
import { useEffect, useId, useState } from 'react';
import { api, MENU_QUEUES } from '@/components/api/client';
import { useOutbox } from '@/components/shell/session';
import { Button } from '@/components/ui/button';
import { Field } from '@/components/ui/field';
import { Input } from '@/components/ui/input';
import { Select } from '@/components/ui/select';
import type { RunOptions } from '@/lib/domain/runs';

interface CountFieldProps {
  label: string;
  hint: string;
  placeholder: string;
  value: number | undefined;
  onChange(value: number | undefined): void;
}

/** A positive whole number that may be left out. */
export function CountField({ label, hint, value, onChange, placeholder }: CountFieldProps) {
  return (
    <Field label={label} hint={hint}>
      <Input
        type="number"
        min={1}
        max={1_000_000}
        placeholder={placeholder}
        value={value ?? ''}
        onChange={({ target }) => onChange(target.value === '' ? undefined : target.valueAsNumber)}
      />
    </Field>
  );
}

type Mode = NonNullable<RunOptions['mode']>;

const modes = [
  { value: 'redeliver', label: 'Redeliver' },
  { value: 'reprocess', label: 'Reprocess' },
] as const;

const modeHints: Record<Mode, string> = {
  redeliver: 'An inbox skips work that is already done.',
  reprocess: 'The work runs again, even behind an inbox.',
};

function useQueueNames(): string[] {
  const { data } = useQuery(api.queues.list.queryOptions({ input: { outbox: useOutbox(), limit: MENU_QUEUES } }));
  return data?.items.map(({ name }) => name) ?? [];
}

interface ReplayFieldsProps {
  options: RunOptions;
  onChange(options: RunOptions): void;
}

export function ReplayFields({ options: { queue = '', mode = 'redeliver' }, onChange }: ReplayFieldsProps) {
  const queues = ['', ...useQueueNames()].map((name) => ({ value: name, label: name || 'The queues they went to' }));
  return (
    <div className="grid gap-4 sm:grid-cols-2">
      <Field label="To" hint="One queue, or each message to its own.">
        <Select value={queue} options={queues} onChange={(name) => onChange({ queue: name || undefined })} />
      </Field>
      <Field label="Mode" hint={modeHints[mode]}>
        <Select value={mode} options={modes} onChange={(next) => onChange({ mode: next })} />
      </Field>
    </div>
  );
}

interface RedirectFieldProps {
  /** Undefined while the name is being typed, because each preview freezes a selection. */
  onChange(queue: string | undefined): void;
}

export function RedirectField({ onChange }: RedirectFieldProps) {
  const known = useQueueNames();
  const list = useId();
  const [typed, setTyped] = useState('');
  const name = known.includes(typed) ? typed : typed.trim();
  const isKnown = known.includes(name);
  const isNew = name !== '' && !isKnown;
  const choose = (): void => onChange(name || undefined);
  // An effect, because the names may arrive after the typing.
  useEffect(() => onChange(isKnown ? name : undefined), [onChange, isKnown, name]);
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
          onChange={({ target }) => setTyped(target.value)}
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
