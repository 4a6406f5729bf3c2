'use client';

import type { UseQueryResult } from '@tanstack/react-query';
import { CircleAlert, type LucideIcon } from 'lucide-react';
import type { ReactNode } from 'react';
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

interface LoadedProps<Data> {
  query: Pick<UseQueryResult<Data>, 'data' | 'error' | 'dataUpdatedAt'> & { refetch(): unknown };
  loading?: ReactNode;
  children(data: Data): ReactNode;
}

/** Shows a query as loading, failed, fresh, or stale: the last answer under a warning that says how old it is. */
export function Loaded<Data>({ query, loading = <Loading />, children }: LoadedProps<Data>) {
  const { data, error, dataUpdatedAt, refetch } = query;
  if (data === undefined) return error ? <Failed error={error} onRetry={() => refetch()} /> : loading;
  return (
    <>
      {error && (
        <Notice tone="warning">
          Last updated <Time value={dataUpdatedAt} relative />. {errorMessage(error)}
        </Notice>
      )}
      {children(data)}
    </>
  );
}
