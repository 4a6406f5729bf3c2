import { z } from 'zod';
import { queueNameProblem } from '@/lib/domain/job-identity';
import { textShape } from '@/lib/domain/text';
import { resolveTopic } from '@/lib/store/routes';
import { outboxInput, outboxOperation } from '../operation';

const targetShape = z.object({ queue: z.string(), pattern: z.string().nullable(), problem: z.string().nullable() });

export const resolve = outboxOperation('viewer')
  .route({
    method: 'GET',
    path: '/outboxes/{outbox}/routes/resolve',
    summary: 'Tell which queues a topic would go to',
    tags: ['Routes'],
  })
  .input(z.object({ ...outboxInput, topic: textShape(255).min(1) }))
  .output(z.object({ items: z.array(targetShape) }))
  .handler(async ({ input, context: { outbox } }) => {
    const targets = await resolveTopic(outbox.db, input.topic);
    return { items: targets.map((target) => ({ ...target, problem: queueNameProblem(target.queue) ?? null })) };
  });
