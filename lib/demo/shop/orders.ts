import { emit, type PayloadOf } from 'outdeck-sdk';
import type { ShopOrder } from '@/lib/domain/demo';
import type { Order } from '../generated/client';
import type { Basket } from './catalogue';
import type { Shop, ShopTransaction } from './database';
import { orderCancelled, orderPlaced, orderSubmitted, TENANT } from './topics';

/** With the order as key, its events reach each queue in the order in which they happened. */
export function about(order: Order): { key: number; tenant: string } {
  return { key: order.id, tenant: TENANT };
}

export function details({ id, email, sku, quantity, cents }: Order): PayloadOf<typeof orderPlaced> {
  return { orderId: id, email, sku, quantity, cents };
}

export async function saveOrder(tx: ShopTransaction, { sku, quantity, email }: Basket): Promise<Order> {
  const product = await tx.product.update({ where: { sku }, data: { stock: { decrement: quantity } } });
  if (product.stock < 0) throw new Error(`${product.name} is sold out.`);
  return tx.order.create({ data: { sku, quantity, email, cents: product.cents * quantity } });
}

/** Saves the order as PROCESSING, with a message for the order queue. */
export async function placeOrder(tx: ShopTransaction, basket: Basket): Promise<Order> {
  const order = await saveOrder(tx, basket);
  await emit(tx, { topic: orderSubmitted, payload: { orderId: order.id }, ...about(order) });
  return order;
}

/** The order worker's part. An order that was cancelled meanwhile stays cancelled. */
export async function confirmOrder(tx: ShopTransaction, id: number): Promise<void> {
  const [order] = await tx.order.updateManyAndReturn({
    where: { id, status: 'PROCESSING' },
    data: { status: 'PLACED' },
  });
  if (order) await emit(tx, { topic: orderPlaced, payload: details(order), ...about(order) });
}

/** Gives false where there is no such order to cancel. */
export async function cancelOrder(tx: ShopTransaction, id: number): Promise<boolean> {
  const [order] = await tx.order.updateManyAndReturn({
    where: { id, status: { not: 'CANCELLED' } },
    data: { status: 'CANCELLED' },
  });
  if (!order) return false;
  await tx.product.update({ where: { sku: order.sku }, data: { stock: { increment: order.quantity } } });
  await emit(tx, { topic: orderCancelled, payload: details(order), ...about(order) });
  return true;
}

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
