import { z } from 'zod';
import { demoInputs } from '@/lib/domain/demo';
import { plural } from '@/lib/domain/format';
import { outboxInput } from '../operation';
import { auditDemo, demoOperation } from './supervised';

export const setTraffic = demoOperation('operator')
  .route({
    method: 'PUT',
    path: '/outboxes/{outbox}/demo/traffic',
    summary: 'Start, change or stop steady demo traffic',
    tags: ['Demo'],
  })
  .input(z.object({ ...outboxInput, ...demoInputs.traffic.shape }))
  .output(demoInputs.traffic)
  .handler(async ({ input, context }) => {
    await context.supervisor.traffic(input);
    await auditDemo(context, 'traffic', `${plural(input.ordersPerSecond, 'order')} a second`);
    return input;
  });
