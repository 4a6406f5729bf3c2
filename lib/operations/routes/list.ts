import { z } from 'zod';
import { routeShape } from '@/lib/domain/routes';
import { listRoutes } from '@/lib/store/routes';
import { outboxInput, outboxOperation } from '../operation';

export const list = outboxOperation('viewer')
  .route({ method: 'GET', path: '/outboxes/{outbox}/routes', summary: 'List the routes', tags: ['Routes'] })
  .input(z.object(outboxInput))
  .output(z.object({ items: z.array(routeShape) }))
  .handler(async ({ context: { outbox } }) => ({ items: await listRoutes(outbox.db) }));
