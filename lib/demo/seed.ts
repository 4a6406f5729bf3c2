import { emit, emitMany } from 'outdeck-sdk';
import { OutdeckError } from '@/lib/domain/errors';
import { requireCurrentSchema } from '@/lib/operations/schema';
import { Database } from '@/lib/store/database';
import { forgetSurroundings } from './environment';
import type { DemoHome } from './home';
import { requireRunning } from './running';
import { randomBasket } from './shop/catalogue';
import { MISTYPED_DOMAIN, SLOW_DOMAIN } from './shop/consumers';
import { installShop, openShop, type Shop } from './shop/database';
import { about, cancelOrder, confirmOrder, details, placeOrder, saveOrder } from './shop/orders';
import { newsletterDue, orderPlaced, reviewRequested } from './shop/topics';

const SHOPPERS = 4;

export interface SeedOptions {
  /** Stops early, between transactions. */
  signal?: AbortSignal | undefined;
  onPlaced?: (soFar: number) => void;
}

export async function placeRandomOrder(shop: Shop, domain?: string): Promise<number> {
  return (await shop.$transaction((tx) => placeOrder(tx, randomBasket(domain)))).id;
}

/** Places orders, each in a transaction of its own, and gives how many were placed. */
export async function seedOrders(shop: Shop, count: number, { signal, onPlaced }: SeedOptions = {}): Promise<number> {
  let begun = 0;
  let placed = 0;
  async function shopper(): Promise<void> {
    while (!signal?.aborted && begun++ < count) {
      await placeRandomOrder(shop);
      placed++;
      onPlaced?.(placed);
    }
  }
  // One shopper at a time keeps a small seed's messages in the order of its orders.
  await Promise.all(Array.from({ length: count > 100 ? SHOPPERS : 1 }, shopper));
  return placed;
}

/** Places an order along with an event that its consumers cannot read, as a careless producer might. */
export function sendPoison(shop: Shop): Promise<number> {
  return shop.$transaction(async (tx) => {
    const order = await placeOrder(tx, randomBasket());
    const payload = { ...details(order), orderId: `#${order.id}` };
    // Naming the topic by a string skips its schema.
    await emit(tx, { topic: orderPlaced.name, payload, ...about(order) });
    return order.id;
  });
}

/** Places an order along with two events that have no queue to go to: the first fails and blocks the second. */
export function sendUnroutable(shop: Shop): Promise<number> {
  return shop.$transaction(async (tx) => {
    const order = await placeOrder(tx, randomBasket());
    const event = { topic: reviewRequested, payload: details(order), ...about(order) };
    await emitMany(tx, [event, { ...event, headers: { reminder: 'true' } }]);
    return order.id;
  });
}

/** Places and cancels an order whose confirmation the mail server turns away, so the cancellation's mail must wait. */
export function holdKey(shop: Shop): Promise<number> {
  return shop.$transaction(async (tx) => {
    const { id } = await saveOrder(tx, randomBasket(SLOW_DOMAIN));
    await confirmOrder(tx, id);
    await cancelOrder(tx, id);
    return id;
  });
}

export const MAILING = { tenant: 'teashop', size: 3_000 };

/** Another tenant puts a whole mailing on the queue that also carries the shop's confirmations. */
export async function sendMailing(shop: Shop): Promise<void> {
  const events = Array.from({ length: MAILING.size }, (_, n) => ({
    topic: newsletterDue,
    payload: { email: `reader-${n + 1}@example.com` },
    tenant: MAILING.tenant,
  }));
  await shop.$transaction((tx) => emitMany(tx, events));
}

/** Orders whose events get stuck, each kind with its own fix: a retry, an edit, a route. */
export async function seedTrouble(shop: Shop): Promise<void> {
  for (const domain of [SLOW_DOMAIN, SLOW_DOMAIN, SLOW_DOMAIN, MISTYPED_DOMAIN]) await placeRandomOrder(shop, domain);
  await sendUnroutable(shop);
}

async function urlOf(target: DemoHome | string): Promise<string> {
  if (typeof target === 'string') {
    if (/^postgres(ql)?:\/\//i.test(target.trim()) && URL.canParse(target)) return target.trim();
    throw new OutdeckError('BAD_INPUT', '--database-url must be a URL such as postgresql://user@localhost:5432/shop.');
  }
  forgetSurroundings();
  const supervisor = await requireRunning(target, ', or name another database with --database-url');
  return (await supervisor.settings()).DATABASE_URL;
}

/** Places orders in the running demo's database, or in the one that a URL names. */
export async function seedDatabase(
  target: DemoHome | string,
  orders: number,
  options: SeedOptions,
): Promise<{ placed: number; database: string }> {
  const db = new Database(await urlOf(target));
  const shop = openShop(db.url);
  try {
    await requireCurrentSchema(db);
    await installShop(shop);
    return { placed: await seedOrders(shop, orders, options), database: db.address };
  } finally {
    await Promise.all([db.close(), shop.$disconnect()]);
  }
}
