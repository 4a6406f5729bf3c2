'use client';

import { useState } from 'react';
import { Confirm } from '@/components/ui/confirm';
import { Field } from '@/components/ui/field';
import { Input } from '@/components/ui/input';
import { useZone } from '@/components/ui/time-zone';
import { periodBounds, periodTerms } from './query-text';

interface PeriodDialogProps {
  q: string;
  onChoose(terms: string): void;
  onClose(): void;
}

export function PeriodDialog({ q, onChoose, onClose }: PeriodDialogProps) {
  const utc = useZone() === 'utc';
  // A datetime-local input holds a wall clock's reading, with no zone.
  const toWall = (time: Date): string =>
    new Date(time.getTime() - (utc ? 0 : time.getTimezoneOffset() * 60_000)).toISOString().slice(0, 19);
  const fromWall = (wall: string): number => Date.parse(utc ? `${wall}Z` : wall);
  const [[from = '', to = ''], setWalls] = useState(() => periodBounds(q).map(toWall));
  const backwards = fromWall(to) <= fromWall(from);
  const input = { type: 'datetime-local', step: 1, required: true, max: '9999-12-31T23:59' };

  return (
    <Confirm
      title="Choose a period"
      description={`When the messages were committed, in ${utc ? 'UTC' : 'your local time'}.`}
      action="Show messages"
      disabled={backwards}
      onClose={onClose}
      onConfirm={() => {
        onChoose(periodTerms(fromWall(from), fromWall(to)));
        onClose();
      }}
    >
      <Field label="From">
        <Input {...input} value={from} onChange={({ target }) => setWalls([target.value, to])} />
      </Field>
      <Field label="To" error={backwards && 'The end must come after the start.'}>
        <Input {...input} value={to} onChange={({ target }) => setWalls([from, target.value])} />
      </Field>
    </Confirm>
  );
}
