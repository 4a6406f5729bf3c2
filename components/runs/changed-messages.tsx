'use client';

import { useInfiniteQuery } from '@tanstack/react-query';
import Link from 'next/link';
import { useState } from 'react';
import { api } from '@/components/api/client';
import { Button } from '@/components/ui/button';
import { Loaded } from '@/components/ui/states';
import { outboxPath } from '@/lib/domain/links';

/** The ids of the messages that a run changed, read once someone unfolds them. */
export function ChangedMessages({ outbox, run }: { outbox: string; run: string }) {
  const [open, setOpen] = useState(false);
  const query = useInfiniteQuery(
    api.runs.messages.infiniteOptions({
      input: (cursor: string) => ({ outbox, id: run, cursor }),
      initialPageParam: '',
      getNextPageParam: (page) => page.nextCursor,
      enabled: open,
    }),
  );
  return (
    <details className="text-xs/6" onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary className="w-fit cursor-pointer text-muted hover:text-fg">Which messages</summary>
      {open && (
        <Loaded query={query}>
          {({ pages }) => (
            <div className="flex max-h-48 flex-wrap items-center gap-x-3 overflow-y-auto font-mono">
              {pages[0]?.items.length === 0 && (
                <p className="font-sans text-muted">None. The ids that a run changes are kept for a year.</p>
              )}
              {pages
                .flatMap(({ items }) => items)
                .map((id) => (
                  <Link
                    key={id}
                    prefetch={false}
                    className="link"
                    href={outboxPath(outbox, 'messages', { message: id })}
                  >
                    {id}
                  </Link>
                ))}
              {query.hasNextPage && (
                <Button size="sm" busy={query.isFetchingNextPage} onClick={() => query.fetchNextPage()}>
                  More
                </Button>
              )}
            </div>
          )}
        </Loaded>
      )}
    </details>
  );
}
