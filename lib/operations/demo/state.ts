import { z } from 'zod';
import { demoStateShape } from '@/lib/domain/demo';
import { outboxInput } from '../operation';
import { demoOperation } from './supervised';

export const state = demoOperation('viewer')
  .route({
    method: 'GET',
    path: '/outboxes/{outbox}/demo',
    summary: 'Read what runs in the demo, and its newest orders',
    tags: ['Demo'],
  })
  .input(z.object(outboxInput))
  .output(demoStateShape)
  .handler(({ context }) => context.supervisor.state());
