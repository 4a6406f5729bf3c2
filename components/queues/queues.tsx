'use client';

import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { Layers } from 'lucide-react';
import { useQueryState } from 'nuqs';
import { api, LIVE_MS } from '@/components/api/client';
import { useCan, useOutbox } from '@/components/shell/session';
import { useStatus } from '@/components/shell/status';
import { Input } from '@/components/ui/input';
import { Notice } from '@/components/ui/notice';
import { Page } from '@/components/ui/page';
import { Empty, Loaded } from '@/components/ui/states';
import { ActionsTh, Table, Th } from '@/components/ui/table';
import { hasLateJobs } from '@/lib/domain/findings';
import { formatCount } from '@/lib/domain/format';
import type { QueueHealth } from '@/lib/domain/health';
import { QueueRow } from './queue-row';

const FILTER_FROM = 10;
const SHOWN = 200;

function QueueTable({ queues }: { queues: QueueHealth[] }) {
  const canOperate = useCan('operator');
  const findings = useStatus().data?.findings ?? [];
  return (
    <Table label="Queues">
      <thead>
        <tr className="bg-canvas text-muted text-xs max-md:hidden">
          <td />
          <th scope="colgroup" colSpan={5} className="px-3 pt-2 text-right font-normal max-xl:hidden">
            Messages in the outbox
          </th>
          <th scope="colgroup" colSpan={3} className="px-3 pt-2 text-right font-normal xl:hidden">
            Messages in the outbox
          </th>
          <th scope="colgroup" colSpan={7} className="border-l px-3 pt-2 font-normal">
            Jobs in BullMQ
          </th>
        </tr>
        <tr>
          <Th>Queue</Th>
          <Th numeric className="max-md:px-1.5">
            Pending
          </Th>
          <Th numeric className="max-md:px-1.5">
            Stuck
          </Th>
          <Th numeric className="max-xl:hidden">
            Sent
          </Th>
          <Th numeric className="max-xl:hidden">
            Rate
          </Th>
          <Th numeric className="max-md:px-1.5">
            Lag
          </Th>
          <Th numeric className="border-l max-md:hidden">
            Waiting
          </Th>
          <Th numeric className="max-lg:hidden">
            Active
          </Th>
          <Th numeric className="max-xl:hidden">
            Delayed
          </Th>
          <Th numeric className="max-lg:hidden">
            Failed
          </Th>
          <Th numeric className="max-md:hidden">
            Oldest
          </Th>
          <Th numeric className="max-md:hidden">
            Consumers
          </Th>
          {canOperate && <ActionsTh />}
        </tr>
      </thead>
      <tbody>
        {queues.map((queue) => (
          <QueueRow key={queue.name} queue={queue} isLate={hasLateJobs(findings, queue.name)} />
        ))}
      </tbody>
    </Table>
  );
}

export function Queues() {
  const [filter, setFilter] = useQueryState('name', { defaultValue: '' });
  const query = useQuery(
    api.queues.list.queryOptions({
      input: { outbox: useOutbox(), name: filter, limit: SHOWN },
      refetchInterval: LIVE_MS,
      placeholderData: keepPreviousData,
    }),
  );
  const { items: queues = [], total = 0 } = query.data ?? {};
  const filterBox = (filter || query.isPlaceholderData || total >= FILTER_FROM) && (
    <search>
      <Input
        aria-label="Filter by name"
        placeholder="Filter by name"
        maxLength={255}
        value={filter}
        onChange={(event) => setFilter(event.target.value)}
      />
    </search>
  );
  return (
    <Page
      title="Queues"
      description="What waits in the outbox, beside what BullMQ has and who consumes it."
      actions={filterBox}
    >
      <Loaded query={query}>
        {({ redisError }) => (
          <>
            {redisError && <Notice tone="danger">BullMQ's counts are unknown. {redisError}</Notice>}
            {queues.length > 0 ? (
              <QueueTable queues={queues} />
            ) : (
              <Empty icon={Layers} title={filter ? 'No queue has that name' : 'No queues yet'}>
                {filter ? 'Shorten the filter.' : 'A queue appears with its first message, or once a route names it.'}
              </Empty>
            )}
            {total > queues.length && (
              <p className="text-muted">
                These are the first {queues.length} of {formatCount(total)}. Filter by name to see the others.
              </p>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}
