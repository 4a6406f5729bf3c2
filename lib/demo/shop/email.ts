import type { Job } from 'bullmq';
import { eventOf } from 'outdeck-sdk';
import { jobIdOf } from '@/lib/domain/job-identity';
import type { ShopTransaction } from './database';
import { orderCancelled, orderPlaced, reviewRequested } from './topics';

/** Its mail server turns an event's first delivery away, so an operator's retry gets through. */
export const SLOW_DOMAIN = 'greylist.example.com';
/** A typing mistake, which only an edit of the payload mends. */
export const MISTYPED_DOMAIN = 'example.invalid';

const subjects: Record<string, string> = {
  [orderPlaced.name]: 'Thank you for your order',
  [orderCancelled.name]: 'Your order is cancelled',
  [reviewRequested.name]: 'How do you like it?',
};

/** Stands for the customer's mail server. No mail leaves the demo. */
function deliver(to: string, job: Job): void {
  if (to.endsWith(MISTYPED_DOMAIN)) throw new Error(`550 5.1.2 No mail server found for ${to}`);
  if (to.endsWith(SLOW_DOMAIN) && job.id === jobIdOf(eventOf(job).id, '1'))
    throw new Error(`451 4.7.1 Greylisted, try ${to} again later`);
}

export async function handleEmail(job: Job, tx: ShopTransaction): Promise<void> {
  const subject = subjects[job.name];
  if (!subject) throw new Error(`There is no e-mail for the topic "${job.name}".`);
  const { orderId, email } = await orderPlaced.parse(job.data);
  deliver(email, job);
  await tx.email.create({ data: { orderId, to: email, subject } });
}
