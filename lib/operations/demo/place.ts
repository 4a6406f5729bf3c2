import { z } from 'zod';
import { orderShape } from '@/lib/domain/demo';
import { outboxInput } from '../operation';
import { auditDemo, demoOperation } from './supervised';

export const place = demoOperation('operator')
  .route({ method: 'POST', path: '/outboxes/{outbox}/demo/orders', summary: 'Place one demo order', tags: ['Demo'] })
  .input(z.object(outboxInput))
  .output(orderShape)
  .handler(async ({ context }) => {
    const order = await context.supervisor.place();
    await auditDemo(context, 'place', `order ${order.id}`);
    return order;
  });
