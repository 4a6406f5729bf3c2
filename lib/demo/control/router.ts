import { os } from '@orpc/server';
import { type DemoState, demoInputs, type ShopOrder } from '@/lib/domain/demo';
import { OutdeckError } from '@/lib/domain/errors';
import { intervene } from '../interventions';
import { runExperiment } from '../lab/run';
import { placeRandomOrder, seedOrders } from '../seed';
import { cancelOrder } from '../shop/orders';
import { readOrders } from '../shop/views';
import { type Stack, signInLink } from '../stack';

export interface ControlContext {
  /** Settles when the demo has started. */
  stack: Promise<Stack>;
}

const base = os.$context<ControlContext>();
const started = base.use(async ({ context, next }) => next({ context: { demo: await context.stack } }));

async function requireOrder({ shop }: Stack, id: number): Promise<ShopOrder> {
  const [order] = await readOrders(shop, id);
  if (!order) throw new OutdeckError('NOT_FOUND', `The shop has no order ${id}.`);
  return order;
}

export const controlRouter = {
  ping: base.handler(() => true),

  settings: started.handler(({ context: { demo } }) => demo.settings),

  link: started.handler(({ context: { demo } }) => signInLink(demo)),

  state: started.handler(
    async ({ context: { demo } }): Promise<DemoState> => ({
      running: { worker: demo.worker.pid !== undefined, redis: demo.redis.pid !== undefined },
      ordersPerSecond: demo.traffic.ordersPerSecond,
      outages: (await demo.shop.outage.findMany()).map(({ queue }) => queue),
      orders: await readOrders(demo.shop),
    }),
  ),

  seed: started
    .input(demoInputs.seed)
    .handler(({ input, context: { demo } }) => seedOrders(demo.shop, input.orders, { signal: demo.signal })),

  traffic: started
    .input(demoInputs.traffic)
    .handler(({ input, context: { demo } }) => demo.traffic.set(input.ordersPerSecond)),

  order: started.input(demoInputs.order).handler(({ input, context: { demo } }) => requireOrder(demo, input.id)),

  place: started.handler(async ({ context: { demo } }) => requireOrder(demo, await placeRandomOrder(demo.shop))),

  cancel: started.input(demoInputs.order).handler(async ({ input: { id }, context: { demo } }) => {
    const cancelled = await demo.shop.$transaction((tx) => cancelOrder(tx, id));
    const order = await requireOrder(demo, id);
    if (!cancelled) throw new OutdeckError('CONFLICT', `Order ${id} was cancelled already. Nothing was changed.`);
    return order;
  }),

  outage: started.input(demoInputs.outage).handler(async ({ input: { queue, down }, context: { demo } }) => {
    if (down) await demo.shop.outage.createMany({ data: { queue }, skipDuplicates: true });
    else await demo.shop.outage.deleteMany({ where: { queue } });
  }),

  intervene: started
    .input(demoInputs.intervene)
    .handler(({ input, context: { demo } }) => intervene(demo, input.action)),

  experiment: started.input(demoInputs.experiment).handler(({ input, context: { demo } }) => {
    const { postgres, redis, launcher, signal } = demo;
    return runExperiment(input.name, { postgresUrl: postgres.url, redisUrl: redis.url, launcher, signal });
  }),
};
