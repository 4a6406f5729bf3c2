'use client';

import { useMutation, useQuery } from '@tanstack/react-query';
import { useState } from 'react';
import { toast } from 'sonner';
import { api, type Inputs, type Outputs } from '@/components/api/client';
import { useCan, useOutbox } from '@/components/shell/session';
import { Button } from '@/components/ui/button';
import { Confirm } from '@/components/ui/confirm';
import { Field } from '@/components/ui/field';
import { Input } from '@/components/ui/input';
import { Section } from '@/components/ui/page';
import { Loaded } from '@/components/ui/states';
import { Table, Td, Th, Tr } from '@/components/ui/table';
import { formatBytes, formatDuration } from '@/lib/domain/format';
import { spanText } from './spans';

type Change = Omit<Inputs['settings']['set'], 'outbox'>;

interface Setting {
  name: string;
  meaning: string;
  shown: string;
  typed: string;
  hint: string;
  change(text: string): Change;
}

function span(seconds: number, field: Exclude<keyof Change, 'maxPayloadBytes'>): Omit<Setting, 'name' | 'meaning'> {
  const hint = 'A number and a unit, such as 90s, 2h or 7d.';
  return {
    shown: formatDuration(seconds * 1_000),
    typed: spanText(seconds),
    hint,
    change: (text) => ({ [field]: text }),
  };
}

function settingsOf(values: Outputs['settings']['get']): Setting[] {
  return [
    {
      name: 'Overdue after',
      meaning: 'A due message that waits this long is stuck.',
      ...span(values.overdueSeconds, 'overdueAfter'),
    },
    {
      name: 'Idempotency window',
      meaning: 'For this long, a repeated idempotency key adds no event.',
      ...span(values.idempotencySeconds, 'idempotencyWindow'),
    },
    {
      name: 'Keep completed jobs',
      meaning: 'After this, Outdeck removes its completed jobs from Redis.',
      ...span(values.completedJobSeconds, 'keepCompletedJobs'),
    },
    {
      name: 'Largest payload',
      meaning: 'A larger event is refused when it is emitted.',
      shown: formatBytes(values.maxPayloadBytes),
      typed: String(values.maxPayloadBytes),
      hint: 'In bytes.',
      change: (text) => ({ maxPayloadBytes: Number(text.replace(/[\s,_]/g, '')) }),
    },
  ];
}

function SettingDialog({ setting, onClose }: { setting: Setting; onClose(): void }) {
  const outbox = useOutbox();
  const [text, setText] = useState(setting.typed);
  const onSuccess = () => {
    toast.success('The setting is saved.');
    onClose();
  };
  const save = useMutation(api.settings.set.mutationOptions({ onSuccess, meta: { inlineError: true } }));
  return (
    <Confirm
      title="Change a setting"
      description={setting.meaning}
      action="Save"
      busy={save.isPending}
      error={save.error}
      onClose={onClose}
      onConfirm={() => save.mutate({ outbox, ...setting.change(text) })}
    >
      <Field label={setting.name} hint={setting.hint}>
        <Input required value={text} onChange={(event) => setText(event.target.value)} />
      </Field>
    </Confirm>
  );
}

export function OutboxSettings() {
  const outbox = useOutbox();
  const isAdmin = useCan('admin');
  const query = useQuery(api.settings.get.queryOptions({ input: { outbox } }));
  const [edited, setEdited] = useState<Setting>();
  return (
    <Section title="Outbox settings" description="They live in the database, so producers, workers and consoles agree.">
      <Loaded query={query}>
        {(values) => (
          <Table label="Outbox settings">
            <thead>
              <tr>
                <Th>Setting</Th>
                <Th numeric>Value</Th>
                {isAdmin && (
                  <Th className="w-0 md:w-40">
                    <span className="sr-only">Actions</span>
                  </Th>
                )}
              </tr>
            </thead>
            <tbody>
              {settingsOf(values).map((setting) => (
                <Tr key={setting.name}>
                  <Td className="py-2">
                    {setting.name}
                    <p className="text-muted text-xs">{setting.meaning}</p>
                  </Td>
                  <Td numeric>{setting.shown}</Td>
                  {isAdmin && (
                    <Td numeric>
                      <Button
                        variant="ghost"
                        size="sm"
                        aria-label={`Change ${setting.name}`}
                        onClick={() => setEdited(setting)}
                      >
                        Change
                      </Button>
                    </Td>
                  )}
                </Tr>
              ))}
            </tbody>
          </Table>
        )}
      </Loaded>
      {edited && <SettingDialog setting={edited} onClose={() => setEdited(undefined)} />}
    </Section>
  );
}
