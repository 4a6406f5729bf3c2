import { type UseQueryResult, useQuery } from '@tanstack/react-query';
import { api, LIVE_MS } from '@/components/api/client';
import type { Status } from '@/lib/domain/health';
import { useOutbox } from './session';

/** The current outbox's live status. Every caller shares one answer. */
export function useStatus(): UseQueryResult<Status> {
  return useQuery(api.health.status.queryOptions({ input: { outbox: useOutbox() }, refetchInterval: LIVE_MS }));
}
