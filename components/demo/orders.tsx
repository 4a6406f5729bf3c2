'use client';

import { ShoppingBag } from 'lucide-react';
import { useState } from 'react';
import { Empty } from '@/components/ui/states';
import { Table, Td, Th, Tr } from '@/components/ui/table';
import { Time } from '@/components/ui/time';
import type { ShopOrder } from '@/lib/domain/demo';
import { Effects, formatCents, OrderStatus, parcelWords } from './order-marks';

export function Orders({ orders, onOpen }: { orders: ShopOrder[]; onOpen(id: number): void }) {
  // Under steady traffic, a row would move away before it could be clicked.
  const [held, setHeld] = useState<ShopOrder[]>();
  if (orders.length === 0) {
    return (
      <Empty icon={ShoppingBag} title="No orders yet">
        Place one, and follow it to its effects.
      </Empty>
    );
  }
  const rows = held?.map((order) => orders.find(({ id }) => id === order.id) ?? order) ?? orders;
  return (
    <Table label="Newest orders" onPointerEnter={() => setHeld(orders)} onPointerLeave={() => setHeld(undefined)}>
      <thead>
        <tr>
          <Th>Order</Th>
          <Th>Status</Th>
          <Th className="max-sm:hidden">Items</Th>
          <Th>Parcel</Th>
          <Th numeric className="max-md:hidden">
            E-mails
          </Th>
          <Th numeric>Refund</Th>
          <Th numeric className="max-xl:hidden">
            Ordered
          </Th>
        </tr>
      </thead>
      <tbody>
        {rows.map((order) => (
          <Tr key={order.id} onClick={() => onOpen(order.id)}>
            <Td mono>
              <button type="button" aria-label={`Follow order ${order.id}`} className="cursor-pointer">
                {order.id}
              </button>
            </Td>
            <Td>
              <OrderStatus status={order.status} />
            </Td>
            <Td className="whitespace-nowrap max-sm:hidden">
              <span className="text-muted">{order.quantity} ×</span> {order.product}
            </Td>
            <Td className="whitespace-nowrap">
              <Effects of={order.parcels.map((parcel) => parcelWords[parcel])} />
            </Td>
            <Td numeric muted={order.emails.length === 0} className="max-md:hidden">
              {order.emails.length}
            </Td>
            <Td numeric>
              <Effects of={order.refunds.map(formatCents)} />
            </Td>
            <Td numeric muted className="max-xl:hidden">
              <Time value={order.createdAt} relative />
            </Td>
          </Tr>
        ))}
      </tbody>
    </Table>
  );
}
