'use client';

import { useQuery } from '@tanstack/react-query';
import { api } from '@/components/api/client';
import { useOutbox } from '@/components/shell/session';
import { Field } from '@/components/ui/field';
import { Select } from '@/components/ui/select';
import type { RunOptions } from '@/lib/domain/runs';

type Mode = NonNullable<RunOptions['mode']>;

const modes = [
  { value: 'redeliver', label: 'Redeliver' },
  { value: 'reprocess', label: 'Reprocess' },
] as const;

const modeHints: Record<Mode, string> = {
  redeliver: 'An inbox skips work that is already done.',
  reprocess: 'The work runs again, even behind an inbox.',
};

export function useQueueNames(): string[] {
  const { data } = useQuery(api.queues.list.queryOptions({ input: { outbox: useOutbox() } }));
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
