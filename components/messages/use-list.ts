import { type InfiniteData, type UseInfiniteQueryResult, useInfiniteQuery } from '@tanstack/react-query';
import { useEffect, useState } from 'react';
import { api, LIVE_MS } from '@/components/api/client';
import { MAX_SCAN, type MessagePage, type Order } from '@/lib/domain/messages';
import { checkQuery } from '@/lib/domain/query/parse';

const PAGE_SIZE = 50;
/** The next page is loaded once the open message is this near the end of the list. */
const LOAD_AHEAD = 3;

type Pages = InfiniteData<MessagePage, unknown>;

/** Asking again would repeat every page, or a whole bounded search. */
export function isDeep(data: Pages | undefined): boolean {
  return data !== undefined && (data.pages.length > 1 || data.pages[0]?.searched !== null);
}

export function useList(
  input: { outbox: string; q: string; order: Order },
  live: boolean,
): UseInfiniteQueryResult<Pages> {
  return useInfiniteQuery(
    api.messages.list.infiniteOptions({
      input: (cursor: string | undefined) => ({
        ...input,
        limit: PAGE_SIZE,
        cursor,
        scan: cursor ? MAX_SCAN : undefined,
      }),
      initialPageParam: undefined,
      getNextPageParam: (page) => page.nextCursor ?? undefined,
      enabled: checkQuery(input.q) === undefined,
      refetchInterval: ({ state }) => live && !isDeep(state.data) && LIVE_MS,
      refetchOnWindowFocus: false,
      gcTime: 0,
    }),
  );
}

/** The rows around the open message. When an action takes it off the list, its old place still counts. */
export function useNeighbours(
  list: UseInfiniteQueryResult<Pages>,
  id: string | null,
): { previous?: string; next?: string } {
  const [last, setLast] = useState<{ id: string; index: number }>();
  const messages = list.data?.pages.flatMap(({ items }) => items) ?? [];
  const index = messages.findIndex((message) => message.id === id);
  const { hasNextPage, isFetching, isError, fetchNextPage } = list;
  // A search that came back empty-handed goes on only when asked to.
  const canLoad = hasNextPage && !isFetching && !isError && list.data?.pages.at(-1)?.items.length !== 0;
  const needsMore = canLoad && index >= 0 && index >= messages.length - LOAD_AHEAD;
  useEffect(() => {
    if (needsMore) fetchNextPage();
  }, [needsMore, fetchNextPage]);
  if (id !== null && index >= 0) {
    if (last?.id !== id || last.index !== index) setLast({ id, index });
    return { previous: messages[index - 1]?.id, next: messages[index + 1]?.id };
  }
  return last?.id === id ? { previous: messages[last.index - 1]?.id, next: messages[last.index]?.id } : {};
}
