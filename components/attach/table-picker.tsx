'use client';

import { useQuery } from '@tanstack/react-query';
import { api } from '@/components/api/client';
import { useOutbox } from '@/components/shell/session';
import { Select } from '@/components/ui/select';

export function TablePicker({ onPick }: { onPick(table: string): void }) {
  const tables = useQuery(api.attachments.tables.queryOptions({ input: { outbox: useOutbox() } }));
  const names = tables.data?.items ?? [];
  const prompt = tables.data && names.length === 0 ? 'The database has no tables' : 'Attach a table…';
  return (
    <Select
      aria-label="Attach a table"
      className="w-56"
      value=""
      onChange={(table) => table && onPick(table)}
      options={[{ value: '', label: prompt }, ...names.map((name) => ({ value: name, label: name }))]}
    />
  );
}
