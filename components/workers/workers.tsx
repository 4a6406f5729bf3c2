'use client';

import { useQuery } from '@tanstack/react-query';
import { Cpu } from 'lucide-react';
import { useState } from 'react';
import { api, LIVE_MS } from '@/components/api/client';
import { Findings } from '@/components/overview/findings';
import { useCan, useOutbox } from '@/components/shell/session';
import { useStatus } from '@/components/shell/status';
import { Button } from '@/components/ui/button';
import { Code } from '@/components/ui/code';
import { Page } from '@/components/ui/page';
import { Empty, Loaded } from '@/components/ui/states';
import { outboxPath } from '@/lib/domain/links';
import { Losses } from './losses';
import { MoveDialog } from './move-dialog';
import { WorkerTable } from './worker-table';

export function Workers() {
  const outbox = useOutbox();
  const query = useQuery(api.health.workers.queryOptions({ input: { outbox }, refetchInterval: LIVE_MS }));
  const findings = useStatus().data?.findings.filter(({ next }) => next.link === outboxPath(outbox, 'workers')) ?? [];
  const [moving, setMoving] = useState(false);
  const canMove = useCan('operator') && findings.some(({ code }) => code === 'redis-moved');
  return (
    <Page
      title="Workers"
      description="The processes that relayed in the last day. Start as many as you like: they share the queues by themselves."
      actions={canMove && <Button onClick={() => setMoving(true)}>Move to the other Redis…</Button>}
    >
      {findings.length > 0 && <Findings findings={findings} />}
      <Loaded query={query}>
        {({ items, incidents }) => (
          <>
            {items.length > 0 ? (
              <WorkerTable workers={items} />
            ) : (
              <Empty icon={Cpu} title="No worker has run in the last day">
                Messages wait in Postgres until you run <Code>outdeck worker</Code>.
              </Empty>
            )}
            <Losses outbox={outbox} incidents={incidents} />
          </>
        )}
      </Loaded>
      {moving && <MoveDialog outbox={outbox} onClose={() => setMoving(false)} />}
    </Page>
  );
}
