'use client';

import type { ReactNode } from 'react';
import { type ChoiceName, NO_COLUMN } from '@/lib/domain/attach/choices';
import { type ColumnChoice, type Convention, conventions } from '@/lib/domain/attach/conventions';
import type { Mapping } from '@/lib/domain/attach/mapping';
import { isZoneless } from '@/lib/domain/attach/table';
import type { Preview } from '@/lib/domain/attach/views';
import { ChoiceInput, type ChoiceProps, ChoiceSelect } from './choice-fields';

type MappingFormProps = Pick<ChoiceProps, 'choices' | 'questions' | 'onChoose'> & {
  columns: Preview['columns'];
  mapping: Mapping | null;
};

function Group({ title, children }: { title: string; children: ReactNode }) {
  return (
    <fieldset className="min-w-0 p-4">
      <legend className="float-left mb-3 w-full font-medium text-muted text-xs">{title}</legend>
      <div className="clear-both grid grid-cols-2 gap-3">{children}</div>
    </fieldset>
  );
}

export function MappingForm({ columns, mapping, ...shared }: MappingFormProps) {
  const { choices, questions } = shared;
  const inPlay = (name: ChoiceName): boolean => name in choices || questions.some(({ choice }) => choice === name);
  const input = (name: ChoiceName, label: string, proposed?: string | null) => (
    <ChoiceInput {...shared} name={name} label={label} proposed={proposed} />
  );
  const column = (name: ColumnChoice, label: string, proposed: string | null | undefined) => {
    const { kinds }: Convention = conventions[name];
    const suitable = columns.filter(({ kind }) => !kinds || kinds.some((allowed) => allowed === kind));
    const options = suitable.map(({ name: value, type }) => ({
      value,
      label: (
        <>
          {value} <span className="text-muted text-xs">{type}</span>
        </>
      ),
    }));
    const all = [...options, { value: NO_COLUMN, label: 'No column' }];
    return (
      <ChoiceSelect
        {...shared}
        name={name}
        label={label}
        proposed={proposed === null ? 'None found' : proposed}
        options={all}
      />
    );
  };
  const marker = mapping?.marker;
  const status = marker?.kind === 'status' ? marker : undefined;
  const hasZonelessTimes = columns.some(isZoneless);
  const formats = { json: 'JSON', text: 'Text, as a JSON string' };

  return (
    <div className="divide-y rounded-lg border">
      <Group title="The event">
        {column('topicColumn', 'Topic', mapping?.topic)}
        {input('topic', 'Or one topic for all')}
        {column('payloadColumn', 'Payload', mapping?.payload)}
        <ChoiceSelect
          {...shared}
          name="payloadFormat"
          label="Payload holds"
          proposed={mapping && formats[mapping.payloadFormat]}
          options={Object.entries(formats).map(([value, label]) => ({ value, label }))}
        />
        {column('keyColumn', 'Key', mapping?.key)}
        {column('tenantColumn', 'Tenant', mapping?.tenant)}
        {column('idColumn', 'Id', mapping?.id)}
        {column('headersColumn', 'Headers', mapping?.headers)}
        {column('createdColumn', 'Created', mapping?.created)}
        {column('orderColumn', 'Order', mapping?.order)}
        {(hasZonelessTimes || inPlay('timeZone')) && input('timeZone', 'Zone of its times', 'UTC')}
      </Group>
      <Group title="How “sent” is recorded">
        {column('sentColumn', 'Sent marker', mapping && !marker ? null : marker?.column)}
        {((marker && marker.kind !== 'time') || inPlay('stampColumn')) &&
          column('stampColumn', 'Time of sending', marker?.kind === 'time' ? null : marker?.stamp)}
        {(status || inPlay('pendingValue')) && input('pendingValue', 'Unsent statuses', status?.pending.join(','))}
        {(status || inPlay('sentValue')) && input('sentValue', 'Sent status', status?.sent)}
        {(marker || inPlay('dueColumn')) && column('dueColumn', 'Not before', mapping?.due)}
        {(marker || inPlay('skipColumn')) && column('skipColumn', 'Leave alone if set', mapping?.skip)}
        {mapping && !marker && (
          <ChoiceSelect
            {...shared}
            name="from"
            label="Rows to send"
            proposed="Choose…"
            options={[
              { value: 'now', label: 'Only new rows' },
              { value: 'beginning', label: 'Every row' },
            ]}
          />
        )}
      </Group>
      <Group title="The job, to match the old relay">
        {input('queue', 'Queue', "The topic's routes")}
        {input('jobOptions', 'Job options', '{"attempts": 5}')}
        {column('jobNameColumn', 'Job name', mapping ? (mapping.jobName ?? 'The topic') : undefined)}
        {input('jobName', 'Or one name for all')}
      </Group>
    </div>
  );
}
