import { z } from 'zod';
import { demoInputs, orderShape } from '@/lib/domain/demo';
import { outboxInput } from '../operation';
import { auditDemo, demoOperation } from './supervised';

export const cancel = demoOperation('operator')
  .route({
    method: 'POST',
    path: '/outboxes/{outbox}/demo/orders/{id}/cancel',
    summary: 'Cancel a demo order',
    tags: ['Demo'],
  })
  .input(z.object({ ...outboxInput, ...demoInputs.order.shape }))
  .output(orderShape)
  .handler(async ({ input, context }) => {
    const order = await context.supervisor.cancel(input);
    await auditDemo(context, 'cancel', `order ${order.id}`);
    return order;
  });
