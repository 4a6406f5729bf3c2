import { defineTopic } from 'outdeck-sdk';
import { z } from 'zod';
import type { ShopQueue } from '@/lib/domain/demo';

export const TENANT = 'mugshop';

const order = z.object({ orderId: z.int(), email: z.email(), sku: z.string(), quantity: z.int(), cents: z.int() });

export const orderSubmitted = defineTopic('order-submitted', order.pick({ orderId: true }));
export const orderPlaced = defineTopic('order-placed', order);
export const orderCancelled = defineTopic('order-cancelled', order);

/** Another tenant sends these through the shop's e-mail queue. */
export const newsletterDue = defineTopic('newsletter-due', order.pick({ email: true }));

/** Has no route, and a colon is not allowed in a queue's name. Routed to `email`, it is delivered. */
export const reviewRequested = defineTopic('review:requested', order);

/** The queues that subscribe to each topic. */
export const subscriptions: Record<string, ShopQueue[]> = {
  [orderSubmitted.name]: ['orders'],
  [orderPlaced.name]: ['shipping', 'email'],
  [orderCancelled.name]: ['refunds', 'shipping', 'email'],
  [newsletterDue.name]: ['email'],
};

/** A cancellation must not overtake its order, and a newsletter must not delay a confirmation. */
export const queueSettings = { shipping: { ordered: true }, email: { ordered: true, fair: true } };
