import { call } from '@orpc/server';
import type { OperationContext } from '@/lib/operations/operation';
import type { Fleet } from '@/lib/operations/outbox';
import { queues } from '@/lib/operations/queues';
import { routes } from '@/lib/operations/routes';
import { migrateFleet } from '@/lib/operations/schema';
import { packageRoot } from '@/lib/runtime/package-root';
import { installShop, type Shop } from './shop/database';
import { queueSettings, subscriptions } from './shop/topics';

export const OUTBOX = 'default';

/** The last argument of oRPC's `call`. */
export function asDemo(fleet: Fleet): { context: OperationContext } {
  return { context: { fleet, actor: { kind: 'system', name: 'demo', role: 'admin' } } };
}

/** Migrates and installs the shop. A shop with no orders yet also gets its routes; later they are the user's. */
export async function prepareOutbox(fleet: Fleet, shop: Shop): Promise<{ isNew: boolean }> {
  await migrateFleet(fleet, packageRoot);
  await installShop(shop);
  if (await shop.order.findFirst()) return { isNew: false };
  for (const [pattern, names] of Object.entries(subscriptions))
    await call(routes.set, { outbox: OUTBOX, pattern, queues: names }, asDemo(fleet));
  return { isNew: true };
}

export async function setUpQueues(fleet: Fleet): Promise<void> {
  for (const [queue, settings] of Object.entries(queueSettings))
    await call(queues.set, { outbox: OUTBOX, queue, ...settings }, asDemo(fleet));
}
