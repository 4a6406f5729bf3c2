import { z } from 'zod';
import { OutdeckError } from '@/lib/domain/errors';
import { topicPatternShape } from '@/lib/domain/topic-patterns';
import { recordAudit } from '@/lib/store/audit';
import { deleteRoute } from '@/lib/store/routes';
import { outboxInput, outboxOperation } from '../operation';

export const remove = outboxOperation('admin')
  .route({
    method: 'POST',
    path: '/outboxes/{outbox}/routes/delete',
    summary: 'Delete a route. Messages that wait keep their queues',
    tags: ['Routes'],
  })
  .input(z.object({ ...outboxInput, pattern: topicPatternShape }))
  .output(z.object({ pattern: z.string(), queues: z.array(z.string()) }))
  .handler(({ input: { pattern }, context: { outbox, actor } }) =>
    outbox.db.transaction(async (tx) => {
      const queues = await deleteRoute(tx, pattern);
      if (queues.length === 0) throw new OutdeckError('NOT_FOUND', `There is no route with the pattern "${pattern}".`);
      await recordAudit(tx, actor, { action: 'route.delete', target: pattern, detail: { queues } });
      return { pattern, queues };
    }),
  );
