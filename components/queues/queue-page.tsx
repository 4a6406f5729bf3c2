'use client';

import { useQuery } from '@tanstack/react-query';
import { List } from 'lucide-react';
import { redirect } from 'next/navigation';
import { useQueryState } from 'nuqs';
import { api, LIVE_MS } from '@/components/api/client';
import { Charts } from '@/components/overview/charts';
import { Findings } from '@/components/overview/findings';
import { Headline } from '@/components/overview/headline';
import { useCan, useOutbox } from '@/components/shell/session';
import { useStatus } from '@/components/shell/status';
import { ButtonLink } from '@/components/ui/button';
import { Page, Section } from '@/components/ui/page';
import { Loaded } from '@/components/ui/states';
import { Stat } from '@/components/ui/stats';
import { hasLateJobs } from '@/lib/domain/findings';
import { formatCount, formatDuration } from '@/lib/domain/format';
import type { QueueHealth } from '@/lib/domain/health';
import { outboxPath } from '@/lib/domain/links';
import { formatTerm } from '@/lib/domain/query/format';
import { Consumers } from './consumers';
import { HeldKeys } from './held-keys';
import { QueueRoutes } from './queue-routes';
import { Controls, QueueBadges } from './queue-row';
import { QueueSettings } from './queue-settings';
import { Tenants } from './tenants';

function Figures({ queue, isLate }: { queue: QueueHealth; isLate: boolean }) {
  const outbox = useOutbox();
  const { name, settings, inLine, lineWaitSeconds } = queue;
  const scope = formatTerm('queue', name);
  const hasLines = settings.ordered || settings.fair || inLine > 0;
  const line = hasLines && (
    <Stat
      label="In line"
      value={formatCount(inLine)}
      note={lineWaitSeconds > 0 ? `The oldest for ${formatDuration(lineWaitSeconds * 1_000)}` : 'For a key or a turn'}
      href={outboxPath(outbox, 'messages', { q: `waiting:turn ${scope}` })}
    />
  );
  return <Headline outbox={outbox} figures={queue} isLate={isLate} scope={scope} afterPending={line} />;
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
            <Figures queue={queue} isLate={hasLateJobs(findings ?? [], name)} />
            <div className="grid gap-6 lg:grid-cols-2">
              <Consumers queue={queue} now={query.dataUpdatedAt} />
              <QueueRoutes name={name} />
            </div>
            <Charts outbox={outbox} queue={name} scope={formatTerm('queue', name)} />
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
