import { z } from 'zod';
import { queueNameShape } from '@/lib/domain/routes';
import { recordAudit } from '@/lib/store/audit';
import { setMaxDepth } from '@/lib/store/queue-controls';
import { outboxInput, outboxOperation } from '../operation';
import { checkQueue, warningShape } from '../spelling';

const limitShape = z.object({
  queue: queueNameShape,
  maxDepth: z.int32().min(1).nullable().describe('Null for no limit'),
});

export const limit = outboxOperation('operator')
  .route({
    method: 'PUT',
    path: '/outboxes/{outbox}/queues/{queue}/limit',
    summary: 'Hold messages in Postgres while this many jobs wait in the queue',
    tags: ['Queues'],
  })
  .input(limitShape.extend(outboxInput))
  .output(limitShape.extend({ warning: warningShape }))
  .handler(({ input: { queue, maxDepth }, context: { outbox, actor } }) =>
    outbox.db.transaction(async (tx) => {
      const warning = maxDepth === null ? undefined : await checkQueue(tx, queue);
      await setMaxDepth(tx, queue, maxDepth);
      await recordAudit(tx, actor, { action: 'queue.limit', target: queue, detail: { maxDepth } });
      return { queue, maxDepth, warning };
    }),
  );
