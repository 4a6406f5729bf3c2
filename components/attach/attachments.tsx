'use client';

import { useQuery } from '@tanstack/react-query';
import { Cable } from 'lucide-react';
import { useQueryState } from 'nuqs';
import { api, LIVE_MS } from '@/components/api/client';
import { useCan, useOutbox } from '@/components/shell/session';
import { Page } from '@/components/ui/page';
import { Select } from '@/components/ui/select';
import { Empty, Loaded } from '@/components/ui/states';
import { AttachedTable } from './attached-table';
import { MappingEditor } from './mapping-editor';

function TablePicker({ onPick }: { onPick(table: string): void }) {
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

export function Attachments() {
  const isAdmin = useCan('admin');
  const [table, setTable] = useQueryState('table', { history: 'push' });
  const query = useQuery(
    api.attachments.list.queryOptions({ input: { outbox: useOutbox() }, refetchInterval: table ? false : LIVE_MS }),
  );

  // A role that cannot read Outdeck's schema can still look at a table, so an error does not hide the editor.
  if (table && isAdmin && query.isFetched) {
    const attachment = query.data?.items.find((item) => item.table === table);
    return <MappingEditor key={table} table={table} attachment={attachment} onLeave={() => setTable(null)} />;
  }
  return (
    <Page
      title="Attach"
      description="Relay an outbox table that your application already writes, without changing the application."
      actions={isAdmin && <TablePicker onPick={setTable} />}
    >
      <Loaded query={query}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty icon={Cable} title="No table is attached">
              {isAdmin ? 'Pick a table' : 'An admin can pick a table'} to see the jobs that its rows would become.
              Observe it while its own relay runs, then cut over. Detaching hands it back.
            </Empty>
          ) : (
            <div className="flex flex-col gap-10">
              {items.map((item) => (
                <AttachedTable key={item.table} attachment={item} onEdit={() => setTable(item.table)} />
              ))}
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}
