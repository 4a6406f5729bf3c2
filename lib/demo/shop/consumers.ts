import { once } from 'node:events';
import { type Job, Worker } from 'bullmq';
import { pruneInbox, withInbox } from 'outdeck-sdk';
import { type ShopQueue, shopQueues } from '@/lib/domain/demo';
import { describeError } from '@/lib/domain/errors';
import { openShop, type Shop, type ShopTransaction } from './database';
import { handleEmail } from './email';
import { confirmOrder } from './orders';
import { collectParcels, handleShipping } from './shipping';
import { orderCancelled, orderSubmitted } from './topics';

const COURIER_EVERY_MS = 5_000;

const handlers: Record<ShopQueue, (job: Job, tx: ShopTransaction) => Promise<void>> = {
  orders: async (job, tx) => confirmOrder(tx, (await orderSubmitted.parse(job.data)).orderId),
  shipping: handleShipping,
  email: handleEmail,
  async refunds(job, tx) {
    const { orderId, cents } = await orderCancelled.parse(job.data);
    await tx.refund.create({ data: { orderId, cents } });
  },
};

/** A queue's BullMQ processor. Through the inbox, each event takes effect once. */
export function processorFor(shop: Shop, queue: ShopQueue): (job: Job) => Promise<unknown> {
  return withInbox({ db: shop }, async (job: Job, tx) => {
    if (await tx.outage.findUnique({ where: { queue } })) throw new Error(`503 The ${queue} service is unavailable`);
    await handlers[queue](job, tx);
  });
}

/** The shop's background process: a BullMQ worker for each queue, and the courier. */
export async function runConsumers(databaseUrl: string, redisUrl: string, stop: AbortSignal): Promise<void> {
  const shop = openShop(databaseUrl);
  const complain = (error: unknown): void => console.error(describeError(error));
  await pruneInbox(shop, { retentionDays: 7 });
  const workers = shopQueues.map((queue) =>
    new Worker(queue, processorFor(shop, queue), {
      connection: { url: redisUrl, retryStrategy: () => 1_000 },
      runRetryDelay: 1_000,
    }).on('error', complain),
  );
  const courier = setInterval(() => collectParcels(shop).catch(complain), COURIER_EVERY_MS);
  await Promise.all(workers.map((worker) => worker.waitUntilReady()));
  console.log('The shop is open.');

  if (!stop.aborted) await once(stop, 'abort');
  clearInterval(courier);
  // A job that is cut short runs again at the next start, and the inbox makes that harmless.
  await Promise.all(workers.map((worker) => worker.close(true)));
  await shop.$disconnect();
}
