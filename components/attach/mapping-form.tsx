'use client';

import type { ReactNode } from 'react';
import { type ChoiceName, NO_COLUMN } from '@/lib/domain/attach/choices';
import { type ColumnChoice, type Convention, conventions } from '@/lib/domain/attach/conventions';
import type { Mapping } from '@/lib/domain/attach/mapping';
import { isZoneless } from '@/lib/domain/attach/table';
import type { Preview } from '@/lib/domain/attach/views';
import { ChoiceInput, type ChoiceProps, ChoiceSelect } from './choice-fields';
import { fromLabels } from './labels';

type MappingFormProps = Pick<ChoiceProps, 'choices' | 'questions' | 'onChoose'> & {
  columns: Preview['columns'];
  mapping: Mapping | null;
  relaying: boolean;
};

function Group({ title, children }: { title: string; children: ReactNode }) {
  return (
    <fieldset className="min-w-0 p-4">
      <legend className="float-left mb-3 w-full font-medium text-muted text-xs">{title}</legend>
      <div className="clear-both grid grid-cols-2 gap-3">{children}</div>
    </fieldset>
  );
}

export function MappingForm({ columns, mapping, relaying, ...shared }: MappingFormProps) {
  const { choices, questions } = shared;
  const inPlay = (name: ChoiceName): boolean => name in choices || questions.some(({ choice }) => choice === name);
  const input = (name: ChoiceName, proposed?: string | null) => (
    <ChoiceInput {...shared} name={name} proposed={proposed} />
  );
  const column = (name: ColumnChoice, proposed: string | null | undefined) => {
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
      <ChoiceSelect {...shared} name={name} proposed={proposed === null ? 'None found' : proposed} options={all} />
    );
  };
  const marker = mapping?.marker;
  const status = marker?.kind === 'status' ? marker : undefined;
  const jobName = mapping ? (mapping.jobName ?? 'The topic') : undefined;
  const hasZonelessTimes = columns.some(isZoneless);
  const formats = { json: 'JSON', text: 'Text, as a JSON string' };

  return (
    <div className="divide-y rounded-lg border">
      <Group title="The event">
        {column('topicColumn', choices.topic ? 'Not used' : mapping?.topic)}
        {input('topic')}
        {column('payloadColumn', mapping?.payload)}
        <ChoiceSelect
          {...shared}
          name="payloadFormat"
          proposed={mapping && formats[mapping.payloadFormat]}
          options={Object.entries(formats).map(([value, label]) => ({ value, label }))}
        />
        {column('keyColumn', mapping?.key)}
        {column('tenantColumn', mapping?.tenant)}
        {column('idColumn', mapping?.id)}
        {column('headersColumn', mapping?.headers)}
        {column('createdColumn', mapping?.created)}
        {column('orderColumn', mapping?.order)}
        {(hasZonelessTimes || inPlay('timeZone')) && input('timeZone', 'UTC')}
      </Group>
      <Group title="How “sent” is recorded">
        {column('sentColumn', mapping && !marker ? null : marker?.column)}
        {((marker && marker.kind !== 'time') || inPlay('stampColumn')) &&
          column('stampColumn', marker?.kind === 'time' ? null : marker?.stamp)}
        {(status || inPlay('pendingValue')) && input('pendingValue', status?.pending.join(','))}
        {(status || inPlay('sentValue')) && input('sentValue', status?.sent)}
        {(marker || inPlay('dueColumn')) && column('dueColumn', mapping?.due)}
        {(marker || inPlay('skipColumn')) && column('skipColumn', mapping?.skip)}
        {mapping && !marker && !relaying && (
          <ChoiceSelect
            {...shared}
            name="from"
            proposed="Choose…"
            options={Object.entries(fromLabels).map(([value, label]) => ({ value, label }))}
          />
        )}
      </Group>
      <Group title="The job, to match the old relay">
        {input('queue', "The topic's routes")}
        {input('jobOptions', '{"attempts": 5}')}
        {column('jobNameColumn', choices.jobName ? 'Not used' : jobName)}
        {input('jobName')}
      </Group>
    </div>
  );
}
