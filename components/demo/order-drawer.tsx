'use client';

import { useMutation, useQuery } from '@tanstack/react-query';
import Link from 'next/link';
import { toast } from 'sonner';
import { api } from '@/components/api/client';
import { StateBadge } from '@/components/messages/detail/state-badge';
import { useCan, useOutbox } from '@/components/shell/session';
import { Button } from '@/components/ui/button';
import { Drawer } from '@/components/ui/drawer';
import { Fact, Facts } from '@/components/ui/facts';
import { Section } from '@/components/ui/page';
import { Loaded } from '@/components/ui/states';
import { Table, Td, Th, Tr } from '@/components/ui/table';
import { Time } from '@/components/ui/time';
import { formatCount } from '@/lib/domain/format';
import { outboxPath } from '@/lib/domain/links';
import { Effects, formatCents, OrderStatus, parcelWords } from './order-marks';

const FOLLOW_MS = 700;

function OrderMessages({ id }: { id: number }) {
  const outbox = useOutbox();
  const q = `tenant:mugshop key:${id}`;
  const messages = useQuery(
    api.messages.list.queryOptions({ input: { outbox, q, order: 'oldest' }, refetchInterval: FOLLOW_MS }),
  );
  return (
    <Section title="Its messages" description="Each was written in the transaction that changed the order.">
      <Loaded query={messages}>
        {({ items }) => (
          <Table label="Messages of the order">
            <thead>
              <tr>
                <Th>Topic</Th>
                <Th>Queue</Th>
                <Th>State</Th>
                <Th numeric className="max-sm:hidden">
                  Committed
                </Th>
              </tr>
            </thead>
            <tbody>
              {items.map((message) => (
                <Tr key={message.id}>
                  <Td mono>
                    <Link className="link" href={outboxPath(outbox, 'messages', { q, message: message.id })}>
                      {message.topic}
                    </Link>
                  </Td>
                  <Td mono>{message.queue}</Td>
                  <Td>
                    <StateBadge message={message} />
                  </Td>
                  <Td numeric muted className="max-sm:hidden">
                    <Time value={message.createdAt} relative />
                  </Td>
                </Tr>
              ))}
            </tbody>
          </Table>
        )}
      </Loaded>
    </Section>
  );
}

/** Follows one order through its messages to its effects. */
export function OrderDrawer({ id, onClose }: { id: number; onClose(): void }) {
  const outbox = useOutbox();
  const order = useQuery(api.demo.order.queryOptions({ input: { outbox, id }, refetchInterval: FOLLOW_MS }));
  const cancel = useMutation(
    api.demo.cancel.mutationOptions({ onSuccess: () => toast.success(`Cancelled order ${id}`) }),
  );
  const footer = useCan('operator') && order.data && order.data.status !== 'CANCELLED' && (
    <>
      <Button busy={cancel.isPending} onClick={() => cancel.mutate({ outbox, id })}>
        Cancel the order
      </Button>
      <span className="text-muted text-xs">The courier collects a parcel 20 seconds after it is packed.</span>
    </>
  );
  return (
    <Drawer title={`Order ${id}`} onClose={onClose} footer={footer}>
      <Loaded query={order}>
        {({ status, quantity, product, cents, email, stock, parcels, emails, refunds }) => (
          <>
            <Facts>
              <Fact label="Status">
                <OrderStatus status={status} />
              </Fact>
              <Fact label="Items">
                {quantity} × {product}, {formatCents(cents)}
              </Fact>
              <Fact label="In stock">{formatCount(stock)}</Fact>
              <Fact label="Customer">{email}</Fact>
            </Facts>
            <OrderMessages id={id} />
            <Section title="Its effects" description="Each consumer writes through an inbox, so each happens once.">
              <Facts>
                <Fact label="Parcel">
                  <Effects of={parcels.map((parcel) => parcelWords[parcel])} none="None" />
                </Fact>
                <Fact label="E-mails">
                  <Effects of={emails.map((subject) => `“${subject}”`)} none="None" />
                </Fact>
                <Fact label="Refund">
                  <Effects of={refunds.map(formatCents)} none="None" />
                </Fact>
              </Facts>
            </Section>
          </>
        )}
      </Loaded>
    </Drawer>
  );
}
