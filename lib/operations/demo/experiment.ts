import { z } from 'zod';
import { demoInputs, experimentShape } from '@/lib/domain/demo';
import { outboxInput } from '../operation';
import { demoOperation } from './supervised';

export const experiment = demoOperation('operator')
  .route({
    method: 'POST',
    path: '/outboxes/{outbox}/demo/experiments/{name}',
    summary: 'Run an experiment of the crash lab',
    tags: ['Demo'],
  })
  .input(z.object({ ...outboxInput, ...demoInputs.experiment.shape }))
  .output(experimentShape)
  .handler(async ({ input, context }) => ({ frames: await context.supervisor.experiment(input) }));
