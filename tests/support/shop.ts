import { onTestFinished } from 'vitest';
import { installShop, openShop } from '@/lib/demo/shop/database';

/** The demo shop's Prisma client on a test's database, as an application that uses the SDK would have it. */
export async function testShop(databaseUrl) {
  const shop = openShop(databaseUrl);
  onTestFinished(() => shop.$disconnect());
  await installShop(shop);
  return shop;
}
