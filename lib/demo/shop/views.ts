import type { ShopOrder } from '@/lib/domain/demo';
import type { Shop } from './database';

const NEWEST = 10;
const inOrder = { orderBy: { id: 'asc' } } as const;

/** The newest orders, or the one with this id, each with its effects. */
export async function readOrders(shop: Shop, id?: number): Promise<ShopOrder[]> {
  const orders = await shop.order.findMany({
    where: { id },
    orderBy: { id: 'desc' },
    take: NEWEST,
    include: { product: true, parcels: inOrder, emails: inOrder, refunds: inOrder },
  });
  return orders.map(({ sku, createdAt, product, parcels, emails, refunds, ...order }) => ({
    ...order,
    createdAt: createdAt.toISOString(),
    product: product.name,
    stock: product.stock,
    parcels: parcels.map(({ status }) => status),
    emails: emails.map(({ subject }) => subject),
    refunds: refunds.map(({ cents }) => cents),
  }));
}
