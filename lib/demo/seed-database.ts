import { OutdeckError } from '@/lib/domain/errors';
import { requireCurrentSchema } from '@/lib/operations/schema';
import { Database } from '@/lib/store/database';
import { forgetSurroundings } from './environment';
import type { DemoHome } from './home';
import { requireRunning } from './running';
import { type SeedOptions, seedOrders } from './seed';
import { installShop, openShop } from './shop/database';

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
