'use client';

import { keepPreviousData, useInfiniteQuery } from '@tanstack/react-query';
import { ScrollText } from 'lucide-react';
import { parseAsString, useQueryState } from 'nuqs';
import { useDeferredValue } from 'react';
import { api } from '@/components/api/client';
import { useOutbox } from '@/components/shell/session';
import { Button } from '@/components/ui/button';
import { Input } from '@/components/ui/input';
import { Page } from '@/components/ui/page';
import { Empty, Loaded } from '@/components/ui/states';
import { Table, Th } from '@/components/ui/table';
import { EntryRow } from './entry-row';

const REFRESH_MS = 15_000;

export function Audit() {
  const outbox = useOutbox();
  const [typed, setTyped] = useQueryState('search', parseAsString.withDefault(''));
  const search = useDeferredValue(typed);
  const log = useInfiniteQuery(
    api.audit.list.infiniteOptions({
      input: (cursor: string) => ({ outbox, search, cursor }),
      initialPageParam: '',
      getNextPageParam: (page) => page.nextCursor,
      placeholderData: keepPreviousData,
      refetchInterval: REFRESH_MS,
    }),
  );
  const older = log.hasNextPage && (
    <Button className="self-center" busy={log.isFetchingNextPage} onClick={() => log.fetchNextPage()}>
      Look further back
    </Button>
  );

  return (
    <Page
      title="Audit log"
      description="Who did what, and why. Each entry is written in the same transaction as its change."
      actions={
        <Input
          type="search"
          aria-label="Search the audit log"
          placeholder="Person, action, target or reason"
          className="w-72!"
          maxLength={200}
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
      }
    >
      <Loaded query={log}>
        {({ pages }) => {
          const entries = pages.flatMap((page) => page.items);
          if (entries.length === 0) {
            return (
              <Empty
                icon={ScrollText}
                title={search ? 'No entries match' : 'Nothing has been changed yet'}
                action={older}
              >
                {search ? 'Try fewer words.' : 'Retries, purges, pauses and changes to settings will appear here.'}
              </Empty>
            );
          }
          return (
            <>
              <Table label="Audit log">
                <thead>
                  <tr>
                    <Th className="max-md:hidden">Time</Th>
                    <Th className="max-md:hidden">Who</Th>
                    <Th className="max-md:hidden">Action</Th>
                    <Th>What and why</Th>
                  </tr>
                </thead>
                <tbody>
                  {entries.map((entry) => (
                    <EntryRow key={entry.id} entry={entry} />
                  ))}
                </tbody>
              </Table>
              {older}
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}
