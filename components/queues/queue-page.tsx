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
import { Notice } from '@/components/ui/notice';
import { Page, Section } from '@/components/ui/page';
import { Loaded } from '@/components/ui/states';
import { describeCatchUp } from '@/lib/domain/catch-up';
import { hasLateJobs } from '@/lib/domain/findings';
import { outboxPath } from '@/lib/domain/links';
import { formatTerm } from '@/lib/domain/query/format';
import { Consumers } from './consumers';
import { HeldKeys } from './held-keys';
import { QueueRoutes } from './queue-routes';
import { Controls, QueueBadges } from './queue-row';
import { QueueSettings } from './queue-settings';
import { Tenants } from './tenants';

function OneQueue({ name }: { name: string }) {
  const outbox = useOutbox();
  const canOperate = useCan('operator');
  const query = useQuery(api.queues.get.queryOptions({ input: { outbox, queue: name }, refetchInterval: LIVE_MS }));
  const findings = useStatus(name).data?.findings.filter(
    ({ subject, severity }) => subject === name || severity === 'critical',
  );
  const scope = formatTerm('queue', name);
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
          <ButtonLink size="sm" variant="ghost" href={outboxPath(outbox, 'messages', { q: scope })}>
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
            {queue.catchUp && <Notice tone="accent">{describeCatchUp(queue.catchUp)}</Notice>}
            <Headline
              outbox={outbox}
              figures={queue}
              scope={scope}
              isLate={hasLateJobs(findings ?? [], name)}
              hasLines={queue.settings.ordered || queue.settings.fair || queue.inLine > 0}
            />
            <div className="grid gap-6 lg:grid-cols-2">
              <Consumers queue={queue} />
              <QueueRoutes name={name} />
            </div>
            <Section title="Settings">
              <QueueSettings queue={queue} />
            </Section>
            {/* In one column, the charts would push what can be acted on several screens down. */}
            <div className="max-md:order-last">
              <Charts outbox={outbox} queue={name} scope={scope} />
            </div>
            <HeldKeys queue={queue} />
            <Tenants queue={queue} />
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
