'use client';

import { useQuery } from '@tanstack/react-query';
import Link from 'next/link';
import { api, LIVE_MS } from '@/components/api/client';
import { CountCell, LagCell, OldestJobCell } from '@/components/queues/cells';
import { Dot, EnvironmentBadge, type Tone } from '@/components/ui/badge';
import { Page } from '@/components/ui/page';
import { Loaded } from '@/components/ui/states';
import { Table, Td, Th, Tr } from '@/components/ui/table';
import { hasLateJobs } from '@/lib/domain/findings';
import { formatRate, plural } from '@/lib/domain/format';
import type { FleetEntry } from '@/lib/domain/health';
import { countOf } from '@/lib/domain/health';
import { outboxPath } from '@/lib/domain/links';

function verdictOf({ status }: FleetEntry): { tone: Tone; text: string } {
  if (!status) return { tone: 'neutral', text: 'Waiting for an answer…' };
  const [first, ...others] = status.findings;
  if (!first) return { tone: 'success', text: 'Nothing needs attention.' };
  const more = others.length > 0 ? ` And ${plural(others.length, 'more finding')}.` : '';
  return { tone: first.severity === 'critical' ? 'danger' : 'warning', text: first.message + more };
}

function OutboxRow({ entry }: { entry: FleetEntry }) {
  const { tone, text } = verdictOf(entry);
  const figures = entry.status?.readable ? entry.status : undefined;
  const lacksWorker = figures?.findings.some(({ code }) => code === 'no-worker') === true;
  return (
    <Tr className="relative">
      <Td className="wrap-anywhere py-2.5">
        <div className="flex items-center gap-2">
          <Dot tone={tone} />
          <Link href={outboxPath(entry.name)} className="font-medium after:absolute after:inset-0">
            {entry.name}
          </Link>
          <EnvironmentBadge environment={entry.environment} />
        </div>
        <p className={`line-clamp-3 pl-3.5 text-xs/5 ${tone === 'danger' ? 'text-danger' : 'text-muted'}`}>{text}</p>
      </Td>
      <CountCell count={figures && countOf(figures, 'pending')} className="max-md:hidden" />
      <CountCell count={figures && countOf(figures, 'stuck')} trouble={Boolean(figures?.stuck)} />
      <CountCell count={figures?.sent} className="max-lg:hidden" />
      <Td numeric muted={!figures?.outPerSecond} className="max-lg:hidden">
        {figures ? formatRate(figures.outPerSecond) : '–'}
      </Td>
      <LagCell figures={figures} className="max-md:px-1.5" />
      <OldestJobCell finish={figures} isLate={hasLateJobs(figures?.findings ?? [])} />
      <CountCell count={figures?.workers} trouble={lacksWorker} className="max-md:hidden" />
    </Tr>
  );
}

export function Fleet() {
  const query = useQuery(api.health.fleet.queryOptions({ refetchInterval: LIVE_MS }));
  return (
    <Page title="All outboxes" description="Each is one Postgres database and the Redis it relays to.">
      <Loaded query={query}>
        {({ items }) => (
          <Table label="Outboxes">
            <thead>
              <tr>
                <Th>Outbox</Th>
                <Th numeric className="max-md:hidden">
                  Pending
                </Th>
                <Th numeric>Stuck</Th>
                <Th numeric className="max-lg:hidden">
                  Sent
                </Th>
                <Th numeric className="max-lg:hidden">
                  Rate
                </Th>
                <Th numeric className="max-md:px-1.5">
                  Lag
                </Th>
                <Th numeric>Oldest job</Th>
                <Th numeric className="max-md:hidden">
                  Workers
                </Th>
              </tr>
            </thead>
            <tbody>
              {items.map((entry) => (
                <OutboxRow key={entry.name} entry={entry} />
              ))}
            </tbody>
          </Table>
        )}
      </Loaded>
    </Page>
  );
}
