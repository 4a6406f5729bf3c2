import { Worker } from 'bullmq';
import { apply, migrate, startRelay } from 'outdeck-relay';
import { sql, urls } from './connections';

/** Starts the relay and two plain BullMQ consumers, and gives the function that stops them. */
export async function startBackground() {
  await sql`CREATE TABLE IF NOT EXISTS orders (
    id serial PRIMARY KEY, paid boolean DEFAULT false, reminded boolean DEFAULT false, stage text)`;

  await migrate(urls);
  await apply(urls, {
    routes: { 'order-*': { queues: ['orders'] } },
    queues: { orders: { ordered: true } },
  });
  const relay = await startRelay(urls);

  const options = { connection: { url: urls.redisUrl }, concurrency: 10 };
  const consumers = [
    // The queue is ordered, so `order-placed` never overwrites `order-paid`, whatever the concurrency.
    new Worker('orders', (job) => sql`UPDATE orders SET stage = ${job.name} WHERE id = ${job.data.id}`, options),
    new Worker('payment-reminder', (job) => sql`UPDATE orders SET reminded = true WHERE id = ${job.data.id}`, options),
  ];
  return () => Promise.all([relay.stop(), ...consumers.map((consumer) => consumer.close())]);
}
