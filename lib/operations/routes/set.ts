import { z } from 'zod';
import { jobOptionsShape } from '@/lib/domain/jobs';
import { queueNameShape, type Route, routeShape } from '@/lib/domain/routes';
import { topicPatternShape } from '@/lib/domain/topic-patterns';
import { recordAudit } from '@/lib/store/audit';
import { listRoutes, saveRoute } from '@/lib/store/routes';
import { outboxInput, outboxOperation } from '../operation';

export const set = outboxOperation('admin')
  .route({
    method: 'PUT',
    path: '/outboxes/{outbox}/routes',
    summary: 'Send the topics that match a pattern to these queues',
    tags: ['Routes'],
  })
  .input(
    z.object({
      ...outboxInput,
      pattern: topicPatternShape,
      queues: z.array(queueNameShape).min(1).max(100),
      options: jobOptionsShape.optional().describe('Left out, the options stay as they are'),
      maxBytes: z
        .int32()
        .min(1)
        .nullable()
        .optional()
        .describe('Null for no limit. Left out, the limit stays as it is'),
    }),
  )
  .output(routeShape)
  .handler(({ input: { outbox: _name, ...change }, context: { outbox, actor } }) =>
    outbox.db.transaction(async (tx) => {
      const { pattern, ...detail } = change;
      await saveRoute(tx, change);
      await recordAudit(tx, actor, { action: 'route.set', target: pattern, detail });
      return (await listRoutes(tx)).find((route) => route.pattern === pattern) as Route;
    }),
  );
