import { z } from 'zod';
import { demoInputs } from '@/lib/domain/demo';
import { outboxInput } from '../operation';
import { auditDemo, demoOperation } from './supervised';

export const setOutage = demoOperation('operator')
  .route({
    method: 'PUT',
    path: '/outboxes/{outbox}/demo/outages/{queue}',
    summary: 'Make a demo consumer fail, or work again',
    tags: ['Demo'],
  })
  .input(z.object({ ...outboxInput, ...demoInputs.outage.shape }))
  .output(demoInputs.outage)
  .handler(async ({ input, context }) => {
    await context.supervisor.outage(input);
    await auditDemo(context, input.down ? 'break' : 'mend', input.queue);
    return input;
  });
