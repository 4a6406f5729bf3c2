'use client';

import { useQuery } from '@tanstack/react-query';
import { api, LIVE_MS } from '@/components/api/client';
import { useOutbox } from '@/components/shell/session';
import { Notice } from '@/components/ui/notice';
import { describeCatchUp } from '@/lib/domain/catch-up';

/** Says why new events wait, for each queue that is getting history. */
export function CatchUps() {
  const { data } = useQuery(
    api.routes.catchUps.queryOptions({
      input: { outbox: useOutbox() },
      refetchInterval: ({ state }) => (state.data?.items.length ? LIVE_MS : false),
    }),
  );
  const items = data?.items ?? [];
  if (items.length === 0) return null;
  return (
    <div className="flex flex-col gap-2">
      {items.map((item) => (
        <Notice key={`${item.queue}:${item.pattern}`} tone="accent">
          {describeCatchUp(item)}
        </Notice>
      ))}
    </div>
  );
}
