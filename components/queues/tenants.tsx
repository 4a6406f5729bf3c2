'use client';

import { useMutation, useQuery } from '@tanstack/react-query';
import { Pause, Play } from 'lucide-react';
import Link from 'next/link';
import { useState } from 'react';
import { api, LIVE_MS } from '@/components/api/client';
import { useCan, useOutbox } from '@/components/shell/session';
import { Badge } from '@/components/ui/badge';
import { Button } from '@/components/ui/button';
import { Section } from '@/components/ui/page';
import { Loaded, Loading } from '@/components/ui/states';
import { ActionsTh, Table, Td, Th, Tr } from '@/components/ui/table';
import { Time } from '@/components/ui/time';
import { formatEstimate } from '@/lib/domain/counts';
import { formatDuration } from '@/lib/domain/format';
import type { QueueHealth } from '@/lib/domain/health';
import type { TenantView } from '@/lib/domain/lines';
import { outboxPath } from '@/lib/domain/links';
import { MASK } from '@/lib/domain/payloads/mask';
import { formatTerm } from '@/lib/domain/query/format';
import { announceResume, PauseDialog } from './queue-dialogs';

interface RowProps {
  queue: string;
  view: TenantView;
  largest: number;
  onPause(tenant: string): void;
}

function TenantRow({ queue, view: { tenant, backlog, lagSeconds, pause }, largest, onPause }: RowProps) {
  const outbox = useOutbox();
  const canOperate = useCan('operator');
  const resume = useMutation(api.queues.resume.mutationOptions({ onSuccess: announceResume }));
  const q = `state:pending ${formatTerm('tenant', tenant)} ${formatTerm('queue', queue)}`;
  const [verb, Icon] = pause ? ['Resume', Play] : ['Pause', Pause];
  return (
    <Tr>
      <Td className="wrap-anywhere py-1.5">
        <div className="flex flex-wrap items-center gap-x-2">
          <Link
            href={outboxPath(outbox, 'messages', { q })}
            prefetch={false}
            className="font-mono text-xs hover:underline"
          >
            {tenant}
          </Link>
          {pause && <Badge tone="warning">Paused</Badge>}
        </div>
        {pause && (
          <p className="line-clamp-2 text-muted text-xs">
            {pause.until && (
              <>
                Resumes <Time value={pause.until} relative /> ·{' '}
              </>
            )}
            {[pause.by, pause.reason].filter(Boolean).join(': ')}
          </p>
        )}
      </Td>
      <Td aria-hidden className="max-md:hidden">
        {backlog.count > 0 && (
          <div
            className="ml-auto h-1.5 min-w-1.5 rounded-full bg-accent/60"
            style={{ width: `${(100 * backlog.count) / largest}%` }}
          />
        )}
      </Td>
      <Td numeric muted={backlog.count === 0} className="max-md:px-1.5">
        {formatEstimate(backlog)}
      </Td>
      <Td numeric muted={!lagSeconds} className="max-md:px-1.5">
        {lagSeconds === null ? '–' : formatDuration(lagSeconds * 1_000)}
      </Td>
      {canOperate && (
        <Td className="pr-1.5 pl-0 text-right">
          <Button
            size="sm"
            variant={pause ? 'secondary' : 'ghost'}
            aria-label={`${verb} ${tenant}`}
            busy={resume.isPending}
            disabled={tenant === MASK}
            onClick={() => (pause ? resume.mutate({ outbox, queue, tenant, seen: pause }) : onPause(tenant))}
          >
            <Icon /> <span className="max-md:sr-only">{verb}</span>
          </Button>
        </Td>
      )}
    </Tr>
  );
}

export function Tenants({ queue }: { queue: QueueHealth }) {
  const outbox = useOutbox();
  const canOperate = useCan('operator');
  /** The tenant whose pause is being asked for. It is empty while its name is still to be typed. */
  const [pausing, setPausing] = useState<string>();
  const query = useQuery(
    api.queues.tenants.queryOptions({ input: { outbox, queue: queue.name }, refetchInterval: LIVE_MS }),
  );
  return (
    <Section
      title="Tenants"
      description="The largest backlogs in Postgres, and the tenants that are paused."
      actions={
        canOperate && (
          <Button size="sm" onClick={() => setPausing('')}>
            Pause a tenant
          </Button>
        )
      }
    >
      <Loaded query={query} loading={<Loading rows={2} />}>
        {({ items, complete }) =>
          items.length === 0 ? (
            <p className="rounded-lg border px-4 py-3 text-muted">
              No tenant has a backlog here.
              {!queue.settings.fair && ' A queue that is not fair passes its backlog on to BullMQ.'}
            </p>
          ) : (
            <>
              <Table label="Tenants" className="table-fixed">
                <thead>
                  <tr>
                    <Th>Tenant</Th>
                    <Th aria-hidden className="w-1/3 max-md:hidden" />
                    <Th numeric className="w-16 max-md:px-1.5 md:w-24">
                      Backlog
                    </Th>
                    <Th numeric className="w-22 max-md:px-1.5 md:w-28">
                      Oldest
                    </Th>
                    {canOperate && <ActionsTh className="w-12 md:w-26" />}
                  </tr>
                </thead>
                <tbody>
                  {items.map((view, at) => (
                    <TenantRow
                      key={view.tenant === MASK ? at : view.tenant}
                      queue={queue.name}
                      view={view}
                      largest={items[0]?.backlog.count ?? 1}
                      onPause={setPausing}
                    />
                  ))}
                </tbody>
              </Table>
              {!complete && (
                <p className="text-muted text-xs">
                  Other tenants may have a backlog too. ~ marks an estimate, and + a lower bound.
                </p>
              )}
            </>
          )
        }
      </Loaded>
      {pausing !== undefined && <PauseDialog queue={queue} tenant={pausing} onClose={() => setPausing(undefined)} />}
    </Section>
  );
}
