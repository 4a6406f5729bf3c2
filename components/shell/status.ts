import { type UseQueryResult, useQuery } from '@tanstack/react-query';
import { api, LIVE_MS } from '@/components/api/client';
import type { Status } from '@/lib/domain/health';
import { useOutbox } from './session';

/** The current outbox's live status. Callers share one answer, unless they ask for a queue's findings to stay apart. */
export function useStatus(queue?: string): UseQueryResult<Status> {
  const outbox = useOutbox();
  return useQuery(
    api.health.status.queryOptions({ input: queue ? { outbox, queue } : { outbox }, refetchInterval: LIVE_MS }),
  );
}
