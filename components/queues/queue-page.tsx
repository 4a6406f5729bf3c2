'use client';

import { useQuery } from '@tanstack/react-query';
import { List } from 'lucide-react';
import { redirect } from 'next/navigation';
import { useQueryState } from 'nuqs';
import { api, LIVE_MS } from '@/components/api/client';
import { Charts } from '@/components/overview/charts';
import { Findings } from '@/components/overview/findings';
import { useCan, useOutbox } from '@/components/shell/session';
import { useStatus } from '@/components/shell/status';
import { ButtonLink } from '@/components/ui/button';
import { Page, Section } from '@/components/ui/page';
import { Loaded } from '@/components/ui/states';
import { Stat, Stats } from '@/components/ui/stats';
import { formatEstimate } from '@/lib/domain/counts';
import { formatCount, formatDuration, plural } from '@/lib/domain/format';
import { countOf, type QueueHealth } from '@/lib/domain/health';
import { outboxPath } from '@/lib/domain/links';
import { formatTerm } from '@/lib/domain/query/format';
import { Consumers } from './consumers';
import { HeldKeys } from './held-keys';
import { QueueRoutes } from './queue-routes';
import { Controls, QueueBadges } from './queue-row';
import { QueueSettings } from './queue-settings';
import { Tenants } from './tenants';

function Figures({ queue }: { queue: QueueHealth }) {
  const outbox = useOutbox();
  const { name, stuck, inLine, lineWaitSeconds, lagSeconds, causes, jobs } = queue;
  const list = (terms: string): string =>
    outboxPath(outbox, 'messages', { q: `${terms} ${formatTerm('queue', name)}` });
  const parts = Object.entries(causes).flatMap(([cause, count]) => (count > 0 ? `${formatCount(count)} ${cause}` : []));
  return (
    <Stats>
      <Stat
        label="Pending"
        value={formatEstimate(countOf(queue, 'pending'))}
        note={`Lag ${formatDuration(lagSeconds * 1_000)}`}
        href={list('state:pending')}
      />
      <Stat
        label="In line"
        value={formatCount(inLine)}
        note={lineWaitSeconds > 0 ? `The oldest for ${formatDuration(lineWaitSeconds * 1_000)}` : 'For a key or a turn'}
        href={list('waiting:turn')}
      />
      <Stat
        label="Stuck"
        value={formatEstimate(countOf(queue, 'stuck'))}
        note={parts.join(' · ') || 'Nothing needs a person'}
        tone={stuck > 0 ? 'danger' : undefined}
        href={list('state:stuck')}
      />
      <Stat
        label="Waiting jobs"
        value={jobs ? formatCount(jobs.waiting + jobs.waitingChildren) : '–'}
        note={jobs ? `${formatCount(jobs.waitingChildren)} behind their key` : 'Unknown'}
      />
      <Stat
        label="Active jobs"
        value={jobs ? formatCount(jobs.active) : '–'}
        note={
          jobs &&
          [
            `${formatCount(jobs.delayed)} delayed`,
            ...(jobs.consumers === null ? [] : [plural(jobs.consumers, 'consumer')]),
          ].join(' · ')
        }
      />
    </Stats>
  );
}

function OneQueue({ name }: { name: string }) {
  const outbox = useOutbox();
  const canOperate = useCan('operator');
  const query = useQuery(api.queues.get.queryOptions({ input: { outbox, queue: name }, refetchInterval: LIVE_MS }));
  const findings = useStatus(name).data?.findings.filter(
    ({ subject, severity }) => subject === name || severity === 'critical',
  );
  return (
    <Page
      title={
        <span className="flex flex-wrap items-center gap-x-2">
          <span className="wrap-anywhere mr-1 font-mono">{name}</span>
          {query.data && <QueueBadges queue={query.data} />}
        </span>
      }
      actions={
        <>
          <ButtonLink size="sm" variant="ghost" href={outboxPath(outbox, 'messages', { q: formatTerm('queue', name) })}>
            <List /> Messages
          </ButtonLink>
          {canOperate && query.data && <Controls queue={query.data} />}
        </>
      }
    >
      <Loaded query={query}>
        {(queue) => (
          <>
            {findings && findings.length > 0 && <Findings findings={findings} queue={name} />}
            <Figures queue={queue} />
            <Charts outbox={outbox} queue={name} scope={formatTerm('queue', name)} />
            <div className="grid gap-6 lg:grid-cols-2">
              <Consumers queue={queue} now={query.dataUpdatedAt} />
              <QueueRoutes name={name} />
            </div>
            <HeldKeys queue={queue} />
            <Tenants queue={queue} />
            <Section title="Settings">
              <QueueSettings queue={queue} />
            </Section>
          </>
        )}
      </Loaded>
    </Page>
  );
}

/** A finding about many queues leads here without a name. */
export function QueuePage() {
  const [name] = useQueryState('name', { defaultValue: '' });
  const outbox = useOutbox();
  if (!name.trim()) redirect(outboxPath(outbox, 'queues'));
  return <OneQueue key={name} name={name} />;
}
