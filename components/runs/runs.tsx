'use client';

import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { ListChecks } from 'lucide-react';
import { parseAsString, useQueryStates } from 'nuqs';
import { api, LIVE_MS } from '@/components/api/client';
import { useOutbox } from '@/components/shell/session';
import { Button, ButtonLink } from '@/components/ui/button';
import { useDrawerHistory } from '@/components/ui/drawer';
import { Page } from '@/components/ui/page';
import { Empty, Loaded } from '@/components/ui/states';
import { Table, Td, Th, Tr } from '@/components/ui/table';
import { Time } from '@/components/ui/time';
import { formatCount, plural } from '@/lib/domain/format';
import { outboxPath } from '@/lib/domain/links';
import { isLive, type Run } from '@/lib/domain/runs';
import { RunDrawer } from './run-drawer';
import { Progress, RunStatusBadge } from './run-progress';

function RunRow({ run, selected, onOpen }: { run: Run; selected: boolean; onOpen(): void }) {
  const skipped = run.matched - run.changed - run.remaining;
  return (
    <Tr selected={selected} onClick={onOpen}>
      <Td className="whitespace-nowrap">
        <button type="button" className="font-medium capitalize">
          {run.action} <span className="font-normal text-muted tabular-nums">{run.id}</span>
        </button>
      </Td>
      <Td>
        <div className="flex items-center gap-3">
          <RunStatusBadge run={run} />
          {isLive(run) && (
            <div className="max-md:hidden">
              <Progress label={`Progress of run ${run.id}`} value={run.changed} max={run.changed + run.remaining} />
            </div>
          )}
        </div>
      </Td>
      <Td mono={run.query !== null} muted={run.query === null} className="w-full max-w-0 truncate max-md:hidden">
        {run.query ?? `${plural(run.matched, 'message')} by id`}
      </Td>
      <Td numeric muted={run.changed === 0}>
        {formatCount(run.changed)}
        {run.remaining > 0 && <span className="text-muted"> of {formatCount(run.changed + run.remaining)}</span>}
      </Td>
      <Td numeric muted={skipped === 0} className="max-md:hidden">
        {formatCount(skipped)}
      </Td>
      <Td muted className="max-w-48 truncate max-lg:hidden">
        {run.actor}
      </Td>
      <Td numeric muted>
        <Time value={run.startedAt ?? run.createdAt} relative />
      </Td>
    </Tr>
  );
}

export function Runs() {
  const outbox = useOutbox();
  const [view, setView] = useQueryStates({ run: parseAsString, cursor: parseAsString }, { history: 'push' });
  const openRun = useDrawerHistory('run', view.run, (run, history) => setView({ run }, { history }));
  const query = useQuery(
    api.runs.list.queryOptions({
      input: { outbox, cursor: view.cursor ?? undefined },
      refetchInterval: LIVE_MS,
      placeholderData: keepPreviousData,
    }),
  );
  const findMessages = <ButtonLink href={outboxPath(outbox, 'messages')}>Find messages</ButtonLink>;
  return (
    <Page title="Runs" description="Every retry, replay, purge, restore, redirect and erasure of the last 30 days.">
      <Loaded query={query}>
        {({ items, nextCursor }) =>
          items.length === 0 && !view.cursor ? (
            <Empty icon={ListChecks} title="No runs yet" action={findMessages}>
              Act on a message, or on all that match a query, and its progress and totals appear here.
            </Empty>
          ) : (
            <div className="flex flex-col gap-3">
              <Table label="Runs">
                <thead>
                  <tr>
                    <Th>Run</Th>
                    <Th>Status</Th>
                    <Th className="max-md:hidden">Selection</Th>
                    <Th numeric>Changed</Th>
                    <Th numeric className="max-md:hidden">
                      Skipped
                    </Th>
                    <Th className="max-lg:hidden">By</Th>
                    <Th numeric>Started</Th>
                  </tr>
                </thead>
                <tbody>
                  {items.map((run) => (
                    <RunRow key={run.id} run={run} selected={run.id === view.run} onOpen={() => openRun(run.id)} />
                  ))}
                </tbody>
              </Table>
              <div className="flex justify-end gap-2">
                {view.cursor && <Button onClick={() => setView({ cursor: null })}>Newest</Button>}
                {nextCursor && <Button onClick={() => setView({ cursor: nextCursor })}>Older</Button>}
              </div>
            </div>
          )
        }
      </Loaded>
      {view.run && <RunDrawer outbox={outbox} id={view.run} onClose={() => openRun(null)} />}
    </Page>
  );
}
