import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Job, Worker } from 'bullmq';
import { eventOf, pruneInbox, withInbox } from 'outdeck-sdk';
import { type ShopQueue, shopQueues } from '@/lib/domain/demo';
import { describeError } from '@/lib/domain/errors';
import { jobIdOf } from '@/lib/domain/jobs';
import { openShop, type Shop, type ShopTransaction } from './database';
import { confirmOrder } from './orders';
import { newsletterDue, orderCancelled, orderPlaced, orderSubmitted, reviewRequested } from './topics';

/** Its mail server turns the first delivery of an order's confirmation away, so an operator's retry gets through. */
export const SLOW_DOMAIN = 'greylist.example.com';
/** A typing mistake, which only an edit of the payload fixes. */
export const MISTYPED_DOMAIN = 'example.invalid';

const subjects: Record<string, string> = {
  [orderPlaced.name]: 'Thank you for your order',
  [orderCancelled.name]: 'Your order is cancelled',
  [reviewRequested.name]: 'How do you like it?',
};

/** Stands for the customer's mail server. No mail leaves the demo. */
function deliver(to: string, job: Job): void {
  if (to.endsWith(MISTYPED_DOMAIN)) throw new Error(`550 5.1.2 No mail server found for ${to}`);
  if (to.endsWith(SLOW_DOMAIN) && job.name === orderPlaced.name && job.id === jobIdOf(eventOf(job).id, '1'))
    throw new Error(`451 4.7.1 Greylisted, try ${to} again later`);
}

/** Slow enough that a mailing takes about two minutes. */
const NEWSLETTER_MS = 30;

async function handleEmail(job: Job, tx: ShopTransaction): Promise<void> {
  if (job.name === newsletterDue.name) return sleep(NEWSLETTER_MS);
  const subject = subjects[job.name];
  if (!subject) throw new Error(`There is no e-mail for the topic "${job.name}".`);
  const { orderId, email } = await orderPlaced.parse(job.data);
  deliver(email, job);
  await tx.email.create({ data: { orderId, to: email, subject } });
}

/** Long enough to cancel an order by hand and see its parcel stay. */
const PICKUP_AFTER_MS = 20_000;

async function handleShipping(job: Job, tx: ShopTransaction): Promise<void> {
  if (job.name === orderCancelled.name) {
    const { orderId } = await orderCancelled.parse(job.data);
    await tx.parcel.updateMany({ where: { orderId, status: 'PACKED' }, data: { status: 'KEPT' } });
    return;
  }
  const { orderId } = await orderPlaced.parse(job.data);
  // The queue is ordered, so the order's cancellation runs after this job, even if this one fails and is retried.
  await tx.parcel.create({ data: { orderId } });
}

/** Ships the packed parcels. It reads each order itself, because a cancellation may not have reached shipping yet. */
async function collectParcels(shop: Shop): Promise<void> {
  await shop.parcel.updateMany({
    where: {
      status: 'PACKED',
      packedAt: { lte: new Date(Date.now() - PICKUP_AFTER_MS) },
      order: { status: 'PLACED' },
    },
    data: { status: 'SHIPPED' },
  });
}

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
