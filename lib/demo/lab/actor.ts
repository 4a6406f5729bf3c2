import { once } from 'node:events';
import { type Job, Queue, Worker } from 'bullmq';
import type { ShopQueue } from '@/lib/domain/demo';
import type { Basket } from '../shop/catalogue';
import { processorFor } from '../shop/consumers';
import { openShop, type Shop } from '../shop/database';
import { cancelOrder, placeOrder, saveOrder } from '../shop/orders';
import { orderSubmitted } from '../shop/topics';

export const basket: Basket = { sku: 'enamel-mug', quantity: 2, email: 'customer@example.com' };

interface Stage {
  shop: Shop;
  connection: { url: string };
}

/** No handler runs and nothing is flushed, as in a power cut. */
function die(): Promise<never> {
  process.kill(process.pid, 'SIGKILL');
  return new Promise(() => {});
}

function publish({ connection }: Stage, orderId: number): Promise<Job> {
  return new Queue('orders', { connection }).add(orderSubmitted.name, { orderId });
}

/** Runs one job with the shop's own processor. Locks are short, so that a dead consumer's job soon comes back. */
async function consumeOne({ shop, connection }: Stage, queue: ShopQueue, afterCommit?: () => unknown): Promise<void> {
  const process = processorFor(shop, queue);
  const worker = new Worker(
    queue,
    async (job) => {
      const result = await process(job);
      await afterCommit?.();
      return result;
    },
    afterCommit ? { connection, lockDuration: 500, skipStalledCheck: true } : { connection, stalledInterval: 250 },
  );
  await once(worker, 'completed');
  await worker.close();
}

/** What a process of the crash lab does before it dies or ends. */
const scripts = {
  async 'save-die-publish'(stage: Stage) {
    const order = await stage.shop.$transaction((tx) => saveOrder(tx, basket));
    await die();
    await publish(stage, order.id);
  },
  'save-publish-die': (stage: Stage) =>
    stage.shop.$transaction(async (tx) => {
      await publish(stage, (await saveOrder(tx, basket)).id);
      await die();
    }),
  'place-die': ({ shop }: Stage) => shop.$transaction((tx) => placeOrder(tx, basket).then(die)),
  'cancel-die': ({ shop }: Stage) => shop.$transaction((tx) => cancelOrder(tx, 1).then(die)),
  'place-commit-die': ({ shop }: Stage) => shop.$transaction((tx) => placeOrder(tx, basket)).then(die),
  'refund-commit-die': (stage: Stage) => consumeOne(stage, 'refunds', die),
  refund: (stage: Stage) => consumeOne(stage, 'refunds'),
  confirm: (stage: Stage) => consumeOne(stage, 'orders'),
};
export type Script = keyof typeof scripts;

export async function act(script: Script, databaseUrl: string, redisUrl: string): Promise<void> {
  const shop = openShop(databaseUrl);
  await scripts[script]({ shop, connection: { url: redisUrl } });
  await shop.$disconnect();
}
