import { z } from 'zod';
import { incidentShape, workerShape } from '@/lib/domain/health';
import { recentIncidents } from '@/lib/store/health/evidence';
import { readWorkers } from '@/lib/store/health/workers';
import { outboxInput, outboxOperation } from '../operation';
import { charts } from './charts';
import { doctor } from './doctor';
import { fleet, outboxes } from './fleet';
import { map } from './map';
import { status } from './status';

const workers = outboxOperation('viewer')
  .route({
    method: 'GET',
    path: '/outboxes/{outbox}/workers',
    summary: 'List workers, and the times that Redis lost jobs',
    tags: ['Health'],
  })
  .input(z.object(outboxInput))
  .output(z.object({ items: z.array(workerShape), incidents: z.array(incidentShape) }))
  .handler(async ({ context: { outbox } }) => ({
    items: await readWorkers(outbox.db),
    incidents: await recentIncidents(outbox.db),
  }));

export const health = { status, charts, doctor, fleet, map, outboxes, workers };
