import type { Job } from 'bullmq';
import type { Shop, ShopTransaction } from './database';
import { orderCancelled, orderPlaced } from './topics';

/** Long enough to cancel an order by hand and see its parcel stay. */
const PICKUP_AFTER_MS = 20_000;

export async function handleShipping(job: Job, tx: ShopTransaction): Promise<void> {
  if (job.name === orderCancelled.name) {
    const { orderId } = await orderCancelled.parse(job.data);
    await tx.parcel.updateMany({ where: { orderId, status: 'PACKED' }, data: { status: 'KEPT' } });
    return;
  }
  const { orderId } = await orderPlaced.parse(job.data);
  // A job that failed and is retried can run after the cancellation that followed it.
  const order = await tx.order.findUniqueOrThrow({ where: { id: orderId } });
  await tx.parcel.create({ data: { orderId, status: order.status === 'CANCELLED' ? 'KEPT' : 'PACKED' } });
}

/** The courier's round. It asks the order itself, whose cancellation may still be on its way to shipping. */
export async function collectParcels(shop: Shop): Promise<void> {
  await shop.parcel.updateMany({
    where: {
      status: 'PACKED',
      packedAt: { lte: new Date(Date.now() - PICKUP_AFTER_MS) },
      order: { status: 'PLACED' },
    },
    data: { status: 'SHIPPED' },
  });
}
