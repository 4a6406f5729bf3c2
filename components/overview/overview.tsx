'use client';

import { useMutation, useQuery } from '@tanstack/react-query';
import { Plus } from 'lucide-react';
import { parseAsString, useQueryState } from 'nuqs';
import { toast } from 'sonner';
import { api, LIVE_MS, MENU_QUEUES } from '@/components/api/client';
import { useCan, useOutbox, useSession } from '@/components/shell/session';
import { useStatus } from '@/components/shell/status';
import { Button } from '@/components/ui/button';
import { Notice } from '@/components/ui/notice';
import { Page } from '@/components/ui/page';
import { Select } from '@/components/ui/select';
import { Loaded } from '@/components/ui/states';
import { hasLateJobs } from '@/lib/domain/findings';
import { plural } from '@/lib/domain/format';
import { formatTerm } from '@/lib/domain/query/format';
import { Charts } from './charts';
import { Findings } from './findings';
import { Headline } from './headline';

const ORDERS = 25;

function AddOrders() {
  const { demo, outbox } = useSession();
  const canOperate = useCan('operator');
  const seed = useMutation(
    api.demo.seed.mutationOptions({
      onSuccess: ({ placed }) => toast.success(`Placed ${plural(placed, 'demo order')}.`),
    }),
  );
  if (!demo || !canOperate) return null;
  return (
    <Button busy={seed.isPending} onClick={() => seed.mutate({ outbox, orders: ORDERS })}>
      <Plus /> Add demo orders
    </Button>
  );
}

export function Overview() {
  const outbox = useOutbox();
  const [queue, setQueue] = useQueryState('queue', parseAsString.withDefault(''));
  const status = useStatus(queue);
  const enabled = status.data?.readable === true;
  const queues = useQuery(
    api.queues.list.queryOptions({ input: { outbox, limit: MENU_QUEUES }, enabled, refetchInterval: 30_000 }),
  ).data?.items;
  const matches = useQuery(
    api.queues.list.queryOptions({
      input: { outbox, name: queue, limit: 1 },
      enabled: enabled && queue !== '',
      refetchInterval: LIVE_MS,
    }),
  ).data?.items;
  const names = new Set(['', ...(queues ?? []).map(({ name }) => name), queue]);
  const options = [...names].map((name) => ({ value: name, label: name || 'All queues' }));
  const scope = queue && formatTerm('queue', queue);

  return (
    <Page
      title="Overview"
      actions={
        <>
          <AddOrders />
          <Select aria-label="Queue" className="w-40" value={queue} onChange={setQueue} options={options} />
        </>
      }
    >
      <Loaded query={status}>
        {(current) => {
          if (!current.readable) return <Findings findings={current.findings} />;
          const figures = queue ? matches?.find(({ name }) => name === queue) : current;
          return (
            <>
              <Findings findings={current.findings} queue={queue} />
              {figures && (
                <Headline
                  outbox={outbox}
                  figures={figures}
                  isLate={hasLateJobs(current.findings, queue)}
                  scope={scope}
                />
              )}
              {!figures && matches && <Notice>This outbox has no queue named {queue}.</Notice>}
              <Charts outbox={outbox} queue={queue || undefined} scope={scope} />
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}
