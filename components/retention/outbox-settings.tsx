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
import { useReason } from '@/components/ui/reason';
import { Loaded } from '@/components/ui/states';
import { ActionsTh, Table, Td, Th, Tr } from '@/components/ui/table';
import { durationText } from '@/lib/domain/durations';
import { formatBytes, formatDuration } from '@/lib/domain/format';
import { sizeText } from '@/lib/domain/sizes';

type Change = Omit<Inputs['settings']['set'], 'outbox'>;

interface Setting {
  name: string;
  meaning: string;
  shown: string;
  typed: string;
  hint: string;
  change(text: string): Change;
}

type Values = Outputs['settings']['get'];

function duration(values: Values, key: keyof Values, field: keyof Change): Omit<Setting, 'name' | 'meaning'> {
  const milliseconds = values[key] * 1_000;
  return {
    shown: formatDuration(milliseconds),
    typed: durationText(milliseconds),
    hint: 'Such as 90s, 1h30m or 7d.',
    change: (text) => ({ [field]: text, seen: { [key]: values[key] } }),
  };
}

function settingsOf(values: Values): Setting[] {
  return [
    {
      name: 'Overdue after',
      meaning: 'A due message that waits this long is stuck.',
      ...duration(values, 'overdueSeconds', 'overdueAfter'),
    },
    {
      name: 'Idempotency window',
      meaning: 'For this long, a repeated idempotency key adds no event.',
      ...duration(values, 'idempotencySeconds', 'idempotencyWindow'),
    },
    {
      name: 'Keep completed jobs',
      meaning: 'After this, Outdeck removes its completed jobs from Redis.',
      ...duration(values, 'completedJobSeconds', 'keepCompletedJobs'),
    },
    {
      name: 'Largest payload',
      meaning: 'A larger event is refused when it is emitted.',
      shown: formatBytes(values.maxPayloadBytes),
      typed: sizeText(values.maxPayloadBytes),
      hint: 'Such as 500 kB or 8 MiB.',
      change: (text) => ({ maxPayloadBytes: text, seen: { maxPayloadBytes: values.maxPayloadBytes } }),
    },
  ];
}

function SettingDialog({ setting, onClose }: { setting: Setting; onClose(): void }) {
  const outbox = useOutbox();
  const [text, setText] = useState(setting.typed);
  const { reason, reasonField } = useReason();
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
      onConfirm={() => save.mutate({ outbox, reason, ...setting.change(text) })}
    >
      <Field label={setting.name} hint={setting.hint}>
        <Input required value={text} onChange={(event) => setText(event.target.value)} />
      </Field>
      {reasonField}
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
                {isAdmin && <ActionsTh className="w-0 md:w-40" />}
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
