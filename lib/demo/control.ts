import { createHash, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { ORPCError, os, type RouterClient } from '@orpc/server';
import { RPCHandler } from '@orpc/server/node';
import { type DemoState, demoInputs, type ShopOrder } from '@/lib/domain/demo';
import { describeError, errorStatuses, isOutdeckError, OutdeckError } from '@/lib/domain/errors';
import type { Supervisor } from '@/lib/operations/demo-supervisor';
import { newSecret } from './home';
import { intervene } from './interventions';
import { runExperiment } from './lab/run';
import { placeRandomOrder, seedOrders } from './seed';
import { cancelOrder, readOrders } from './shop/orders';
import { type Stack, signInLink } from './stack';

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

const controlRouter = {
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

/** Fails to compile if the router and its client's type drift apart. @public */
export type Served<Client extends Supervisor = RouterClient<typeof controlRouter>> = Client;

export interface ControlServer {
  /** Holds the token, so it is a secret. */
  url: string;
  close(): void;
}

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

function toWire(error: unknown): unknown {
  if (error instanceof ORPCError) return error;
  const code = isOutdeckError(error) ? error.code : 'SETUP_FAILED';
  return new ORPCError(code, { status: errorStatuses[code], message: describeError(error) });
}

/** The supervisor's private channel: on loopback, and closed to whoever lacks this run's token. */
export async function serveControl(context: ControlContext): Promise<ControlServer> {
  const token = newSecret();
  const handler = new RPCHandler(controlRouter, {
    interceptors: [({ next }) => next().catch((error: unknown) => Promise.reject(toWire(error)))],
  });
  const server = createServer(async (request, response) => {
    const allowed = timingSafeEqual(digest(request.headers.authorization ?? ''), digest(`Bearer ${token}`));
    if (!allowed) return response.writeHead(401).end();
    const { matched } = await handler.handle(request, response, { context });
    return matched || response.writeHead(404).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://demo:${token}@127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections(),
  };
}
