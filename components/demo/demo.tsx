'use client';

import { useMutation, useQuery } from '@tanstack/react-query';
import { FlaskConical, Plus } from 'lucide-react';
import { parseAsInteger, useQueryState } from 'nuqs';
import { api } from '@/components/api/client';
import { Headline } from '@/components/overview/headline';
import { useCan, useOutbox, useSession } from '@/components/shell/session';
import { useStatus } from '@/components/shell/status';
import { Button } from '@/components/ui/button';
import { Code } from '@/components/ui/code';
import { Page, Section } from '@/components/ui/page';
import { Empty, Loaded } from '@/components/ui/states';
import { hasLateJobs } from '@/lib/domain/findings';
import { Breakages } from './breakages';
import { CrashLab } from './crash-lab';
import { OrderDrawer } from './order-drawer';
import { Orders } from './orders';
import { ShopControls } from './shop-controls';

function RunningDemo() {
  const outbox = useOutbox();
  const allowed = useCan('operator');
  const [followed, follow] = useQueryState('order', parseAsInteger);
  const state = useQuery(api.demo.state.queryOptions({ input: { outbox }, refetchInterval: 1_000 }));
  const status = useStatus().data;
  const place = useMutation(api.demo.place.mutationOptions({ onSuccess: ({ id }) => void follow(id) }));
  return (
    <Page
      title="Demo"
      description="A mug shop on this outbox, with real transactions and real BullMQ consumers."
      actions={
        allowed && (
          <Button variant="primary" busy={place.isPending} onClick={() => place.mutate({ outbox })}>
            <Plus /> Place an order
          </Button>
        )
      }
    >
      {status?.readable && <Headline outbox={outbox} figures={status} isLate={hasLateJobs(status.findings)} scope="" />}
      <Loaded query={state}>
        {(demo) => (
          <>
            <div className="grid gap-6 lg:grid-cols-[1fr_23rem]">
              <Section title="The shop" description="Open an order to follow it to its effects, or to cancel it.">
                {allowed && <ShopControls ordersPerSecond={demo.ordersPerSecond} />}
                <Orders orders={demo.orders} onOpen={follow} />
              </Section>
              <Section title="Break things" description="For real, and only what the demo started.">
                <Breakages {...demo} />
              </Section>
            </div>
            <Section
              title="Crash lab"
              description="Choose where a real process dies. Each run gets an empty shop of its own."
            >
              <CrashLab redisIsUp={demo.running.redis} />
            </Section>
          </>
        )}
      </Loaded>
      {followed !== null && <OrderDrawer id={followed} onClose={() => follow(null)} />}
    </Page>
  );
}

export function Demo() {
  if (useSession().demo) return <RunningDemo />;
  return (
    <Page title="Demo">
      <Empty icon={FlaskConical} title="This console is not the demo">
        The shop and the crash lab run only on servers of their own. Start them with <Code>outdeck demo</Code>.
      </Empty>
    </Page>
  );
}
