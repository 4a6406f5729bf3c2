import { z } from 'zod';
import { demoInputs, orderShape } from '@/lib/domain/demo';
import { outboxInput } from '../operation';
import { demoOperation } from './supervised';

export const order = demoOperation('viewer')
  .route({
    method: 'GET',
    path: '/outboxes/{outbox}/demo/orders/{id}',
    summary: 'Read a demo order and its effects',
    tags: ['Demo'],
  })
  .input(z.object({ ...outboxInput, ...demoInputs.order.shape }))
  .output(orderShape)
  .handler(({ input, context }) => context.supervisor.order(input));
