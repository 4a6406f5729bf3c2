import { z } from 'zod';
import { demoInputs } from '@/lib/domain/demo';
import { plural } from '@/lib/domain/format';
import { outboxInput } from '../operation';
import { auditDemo, demoOperation } from './supervised';

export const seed = demoOperation('operator')
  .route({ method: 'POST', path: '/outboxes/{outbox}/demo/seed', summary: 'Place demo orders', tags: ['Demo'] })
  .input(z.object({ ...outboxInput, ...demoInputs.seed.shape }))
  .output(z.object({ placed: z.number() }))
  .handler(async ({ input, context }) => {
    const placed = await context.supervisor.seed(input);
    await auditDemo(context, 'seed', plural(placed, 'order'));
    return { placed };
  });
