import { z } from 'zod';
import { causes, states } from './states';

export const shopQueues = ['orders', 'shipping', 'email', 'refunds'] as const;
export type ShopQueue = (typeof shopQueues)[number];

export const MAX_SEED_ORDERS = 10_000;
const MAX_ORDERS_PER_SECOND = 100;

const orderIdShape = z.coerce
  .number<number>()
  .int()
  .min(1)
  .max(2 ** 31 - 1);

export const orderShape = z.object({
  id: z.number(),
  createdAt: z.string(),
  status: z.enum(['PROCESSING', 'PLACED', 'CANCELLED']),
  product: z.string(),
  stock: z.number().describe('What is left of the product'),
  quantity: z.number(),
  cents: z.number(),
  email: z.string(),
  parcels: z.array(z.enum(['PACKED', 'SHIPPED', 'KEPT'])),
  emails: z.array(z.string()).describe('The subject of each e-mail sent'),
  refunds: z.array(z.number()).describe('The cents of each refund'),
});
export type ShopOrder = z.infer<typeof orderShape>;

export const demoStateShape = z.object({
  running: z.object({ worker: z.boolean(), redis: z.boolean() }),
  ordersPerSecond: z.number(),
  outages: z.array(z.string()).describe('The queues whose consumers fail'),
  orders: z.array(orderShape).describe('The newest orders'),
});
export type DemoState = z.infer<typeof demoStateShape>;

const interventions = [
  'kill-worker',
  'start-worker',
  'stop-redis',
  'start-redis',
  'flush-redis',
  'send-poison',
  'send-unroutable',
  'hold-key',
  'flood-tenant',
] as const;
export type Intervention = (typeof interventions)[number];

/** The crash lab's experiments, each named for the point at which a process dies. */
export const experimentNames = [
  'before-publish',
  'after-publish',
  'placing-before-commit',
  'cancelling-before-commit',
  'after-commit',
  'relay-before-mark',
  'consumer-after-commit',
] as const;
export type ExperimentName = (typeof experimentNames)[number];

const frameShape = z.object({
  caption: z.string(),
  killed: z.object({ process: z.string(), pid: z.number(), signal: z.string() }).nullable(),
  stock: z.number(),
  orders: z.array(orderShape),
  outbox: z.array(
    z.object({
      id: z.string(),
      topic: z.string(),
      queue: z.string(),
      state: z.enum(states),
      cause: z.enum(causes).nullable(),
    }),
  ),
  jobs: z.array(
    z.object({
      id: z.string(),
      queue: z.string(),
      name: z.string(),
      state: z.string(),
      runs: z.number(),
      skipped: z.boolean().describe('Its last run was skipped by the inbox'),
    }),
  ),
});
/** Orders, outbox and queues, as read at one moment of an experiment. */
export type Frame = z.infer<typeof frameShape>;

export const experimentShape = z.object({ frames: z.array(frameShape) });

export const demoInputs = {
  seed: z.object({ orders: z.int().min(1).max(MAX_SEED_ORDERS).default(50) }),
  traffic: z.object({ ordersPerSecond: z.int().min(0).max(MAX_ORDERS_PER_SECOND) }),
  order: z.object({ id: orderIdShape }),
  outage: z.object({ queue: z.enum(shopQueues), down: z.boolean() }),
  intervene: z.object({ action: z.enum(interventions) }),
  experiment: z.object({ name: z.enum(experimentNames) }),
};
