import { z } from 'zod';
import { queueShape } from '@/lib/domain/health';
import { observe } from '../health/observe';
import { outboxInput, outboxOperation } from '../operation';

export const list = outboxOperation('viewer')
  .route({
    method: 'GET',
    path: '/outboxes/{outbox}/queues',
    summary: "List queues, with the outbox's figures beside BullMQ's",
    tags: ['Queues'],
  })
  .input(z.object(outboxInput))
  .output(z.object({ items: z.array(queueShape), redisError: z.string().nullable() }))
  .handler(async ({ context: { outbox } }) => {
    const { queues, redis } = await observe(outbox);
    const items = queues.map((queue) => ({ ...queue, jobs: redis.queues.get(queue.name) ?? null }));
    return { items: items.sort((a, b) => a.name.localeCompare(b.name)), redisError: redis.error?.message ?? null };
  });
