import { z } from 'zod';
import { demoInputs } from '@/lib/domain/demo';
import { outboxInput } from '../operation';
import { auditDemo, demoOperation } from './supervised';

export const intervene = demoOperation('operator')
  .route({
    method: 'POST',
    path: '/outboxes/{outbox}/demo/interventions',
    summary: 'Break or mend a part of the demo',
    tags: ['Demo'],
  })
  .input(z.object({ ...outboxInput, ...demoInputs.intervene.shape }))
  .output(z.object({ done: z.string() }))
  .handler(async ({ input, context }) => {
    const done = await context.supervisor.intervene(input);
    await auditDemo(context, 'intervene', input.action);
    return { done };
  });
