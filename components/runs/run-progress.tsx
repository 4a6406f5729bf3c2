'use client';

import { Progress as BaseProgress } from '@base-ui/react/progress';
import { type UseQueryResult, useQuery } from '@tanstack/react-query';
import Link from 'next/link';
import { api, errorMessage, LIVE_MS } from '@/components/api/client';
import { useCan } from '@/components/shell/session';
import { Badge, Dot, type Tone } from '@/components/ui/badge';
import { Notice } from '@/components/ui/notice';
import { formatCount } from '@/lib/domain/format';
import { outboxPath } from '@/lib/domain/links';
import { isLive, type Run, type RunStatus } from '@/lib/domain/runs';
import { RunControls } from './run-controls';
import { Unreached } from './unreached';

export function Progress({ label, value, max }: { label: string; value: number; max: number }) {
  return (
    <BaseProgress.Root aria-label={label} value={max > 0 ? Math.min(value, max) : 0} max={Math.max(max, 1)}>
      <BaseProgress.Track className="h-1.5 min-w-16 overflow-hidden rounded-full bg-line">
        <BaseProgress.Indicator className="rounded-full bg-fg transition-[width] duration-500" />
      </BaseProgress.Track>
    </BaseProgress.Root>
  );
}

const looks: Record<RunStatus, [string, Tone]> = {
  preview: ['Preview', 'neutral'],
  running: ['Running', 'accent'],
  paused: ['Paused', 'warning'],
  canary: ['Canary', 'warning'],
  done: ['Done', 'neutral'],
  cancelled: ['Cancelled', 'neutral'],
};

export function RunStatusBadge({ run }: { run: Run }) {
  const [label, tone] = looks[run.status];
  return (
    <Badge tone={tone}>
      {run.status === 'done' && run.changed === 0 && run.effects.length === 0 ? 'No change' : label}
    </Badge>
  );
}

const RUNNING_MS = 750;

/** Follows a run for as long as it, or the fate of its jobs, can change. */
export function useRun(outbox: string, id: string, initialData?: Run): UseQueryResult<Run> {
  return useQuery({
    ...api.runs.get.queryOptions({ input: { outbox, id } }),
    initialData,
    refetchInterval: ({ state: { data: run } }) => {
      if (run?.status === 'running') return RUNNING_MS;
      return run && (isLive(run) || run.outcomes?.open) ? LIVE_MS : false;
    },
  });
}

function Outcomes({ outbox, run }: { outbox: string; run: Run }) {
  if (!run.outcomes) return null;
  const { completed, failed, open } = run.outcomes;
  const seen = completed + failed + open;
  return (
    <div className="flex flex-wrap items-center gap-x-4 gap-y-1 rounded-md border px-3 py-2 tabular-nums">
      <span className="text-muted">{seen < run.changed ? `Its latest ${formatCount(seen)} jobs` : 'Its jobs'}</span>
      <span className="flex items-center gap-1.5">
        <Dot tone={completed > 0 ? 'success' : 'neutral'} /> {formatCount(completed)} completed
      </span>
      <span className="flex items-center gap-1.5">
        <Dot tone={failed > 0 ? 'danger' : 'neutral'} />
        {failed > 0 ? (
          <Link className="link" href={outboxPath(outbox, 'messages', { q: 'cause:consumer,failed' })}>
            {formatCount(failed)} failed
          </Link>
        ) : (
          '0 failed'
        )}
      </span>
      <span className="flex items-center gap-1.5">
        <Dot /> {formatCount(open)} not finished
      </span>
    </div>
  );
}

export function RunState({ outbox, run }: { outbox: string; run: Run }) {
  const mayControl = useCan(run.action === 'erase' ? 'admin' : 'operator');
  const lines = [
    ...run.effects.map(({ message }) => message),
    ...run.skipped.map(({ message }) => `Skipped: ${message}`),
  ];
  return (
    <div className="flex flex-col gap-3">
      <div className="flex items-start justify-between gap-3">
        <p className="font-medium tabular-nums" role={run.status === 'running' ? undefined : 'status'}>
          {run.summary}
        </p>
        <RunStatusBadge run={run} />
      </div>
      {isLive(run) && <Progress label="Progress" value={run.changed} max={run.changed + run.remaining} />}
      {lines.length > 0 && (
        <ul className="flex flex-col gap-1 text-muted">
          {lines.map((line) => (
            <li key={line}>{line}</li>
          ))}
        </ul>
      )}
      <Outcomes outbox={outbox} run={run} />
      {run.note && <Notice tone="warning">{run.note}</Notice>}
      {mayControl && <RunControls outbox={outbox} run={run} />}
      <Unreached run={run} />
    </div>
  );
}

/** A run that has just been started, with its live totals and its controls. */
export function RunProgress({ outbox, run }: { outbox: string; run: Run }) {
  const { data = run, error } = useRun(outbox, run.id, run);
  return (
    <>
      {error && <Notice tone="warning">{errorMessage(error)}</Notice>}
      <RunState outbox={outbox} run={data} />
    </>
  );
}
