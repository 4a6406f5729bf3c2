'use client';

import type { UseQueryResult } from '@tanstack/react-query';
import { CircleAlert, type LucideIcon } from 'lucide-react';
import { createContext, type ReactNode, use, useEffect, useState } from 'react';
import { errorMessage } from '@/components/api/client';
import { Button } from './button';
import { Notice } from './notice';
import { Time } from './time';

interface EmptyProps {
  icon?: LucideIcon;
  title: string;
  action?: ReactNode;
  children?: ReactNode;
}

export function Empty({ icon: Icon, title, action, children }: EmptyProps) {
  return (
    <div className="flex flex-col items-center gap-1 rounded-lg border px-6 py-12 text-center">
      {Icon && <Icon className="mb-2 size-9 rounded-lg border p-2 text-muted" strokeWidth={1.75} />}
      <p className="font-medium">{title}</p>
      {children && <div className="wrap-anywhere max-w-md text-balance text-muted">{children}</div>}
      {action && <div className="mt-3 flex gap-2">{action}</div>}
    </div>
  );
}

export function Loading({ rows = 4 }: { rows?: number }) {
  return (
    <div role="status" aria-label="Loading" className="divide-y rounded-lg border">
      {Array.from({ length: rows }, (_, row) => `${35 + ((row * 23) % 50)}%`).map((width) => (
        <div key={width} className="flex h-9 items-center px-3">
          <div className="h-2.5 rounded-full bg-subtle motion-safe:animate-pulse" style={{ width }} />
        </div>
      ))}
    </div>
  );
}

export function Failed({ error, onRetry }: { error: Error; onRetry(): void }) {
  return (
    <div role="alert">
      <Empty icon={CircleAlert} title="This could not be loaded" action={<Button onClick={onRetry}>Try again</Button>}>
        {errorMessage(error)}
      </Empty>
    </div>
  );
}

type Query<Data> = Pick<
  UseQueryResult<Data>,
  'data' | 'error' | 'dataUpdatedAt' | 'isFetching' | 'isPlaceholderData'
> & {
  isFetchingNextPage?: boolean;
  refetch(): unknown;
};

const LATE_MS = 4_000;
const ASK_AGAIN_MS = 20_000;

/**
 * Whether a request has gone unanswered for a few seconds. A frozen server gives no error, and polling waits for the
 * request in flight, so one that hangs for long is replaced.
 */
function useIsLate({
  isFetching,
  isFetchingNextPage,
  isPlaceholderData,
  dataUpdatedAt,
  refetch,
}: Query<unknown>): boolean {
  // A new search or a further page may take long, and makes nothing on screen out of date.
  const isWaiting = isFetching && !isFetchingNextPage && !isPlaceholderData;
  const [lateAfter, setLateAfter] = useState<number>();
  useEffect(() => {
    if (!isWaiting) return undefined;
    const late = setTimeout(setLateAfter, LATE_MS, dataUpdatedAt);
    const again = setInterval(() => refetch(), ASK_AGAIN_MS);
    return () => {
      clearTimeout(late);
      clearInterval(again);
      setLateAfter(undefined);
    };
  }, [isWaiting, dataUpdatedAt, refetch]);
  return isWaiting && lateAfter === dataUpdatedAt;
}

/** True under a warning that the page is stale, so that its parts do not each repeat it. */
const UnderStaleWarning = createContext(false);

const NO_ANSWER = 'Outdeck or its database is not answering.';

interface LoadedProps<Data> {
  query: Query<Data>;
  loading?: ReactNode;
  children(data: Data): ReactNode;
}

/** Shows a query as loading, failed, fresh, or stale: the last answer under a warning that says how old it is. */
export function Loaded<Data>({ query, loading = <Loading />, children }: LoadedProps<Data>) {
  const { data, error, dataUpdatedAt, refetch } = query;
  const isLate = useIsLate(query);
  const isWarned = use(UnderStaleWarning);
  if (data === undefined && error) return <Failed error={error} onRetry={() => refetch()} />;
  if (data === undefined)
    return (
      <>
        {isLate && !isWarned && <Notice>Still waiting for an answer…</Notice>}
        {loading}
      </>
    );
  const isStale = isLate || error !== null;
  return (
    <UnderStaleWarning value={isWarned || isStale}>
      {isStale && !isWarned && (
        <Notice tone="warning">
          <strong className="font-medium">This is out of date.</strong> Last updated{' '}
          <Time value={dataUpdatedAt} relative />. {error ? errorMessage(error) : NO_ANSWER}
        </Notice>
      )}
      {children(data)}
    </UnderStaleWarning>
  );
}
