import { type InfiniteData, type UseInfiniteQueryResult, useInfiniteQuery } from '@tanstack/react-query';
import { useState } from 'react';
import { api, LIVE_MS } from '@/components/api/client';
import { MAX_SCAN, type Message, type MessagePage, type Order } from '@/lib/domain/messages';
import { checkQuery } from '@/lib/domain/query/parse';

const PAGE_SIZE = 50;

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
export function useNeighbours(messages: Message[], id: string | null): { previous?: string; next?: string } {
  const [last, setLast] = useState<{ id: string; index: number }>();
  const index = messages.findIndex((message) => message.id === id);
  if (id !== null && index >= 0) {
    if (last?.id !== id || last.index !== index) setLast({ id, index });
    return { previous: messages[index - 1]?.id, next: messages[index + 1]?.id };
  }
  return last?.id === id ? { previous: messages[last.index - 1]?.id, next: messages[last.index]?.id } : {};
}
