import { z } from 'zod';
import { durationShape } from '@/lib/domain/durations';
import { textShape } from '@/lib/domain/text';
import { recordAudit } from '@/lib/store/audit';
import { pauseQueue, resumeQueue, waitForTurnInHand } from '@/lib/store/queue-controls';
import { outboxInput, outboxOperation } from '../operation';
import { checkQueue, queueWarning, warningShape } from '../spelling';

const input = z.object({
  ...outboxInput,
  queue: textShape(255).trim().min(1),
  reason: textShape(1_000).trim().optional(),
});
const tags = ['Queues'];

export const pause = outboxOperation('operator')
  .route({ method: 'POST', path: '/outboxes/{outbox}/queues/{queue}/pause', summary: 'Stop relaying to a queue', tags })
  .input(input.extend({ for: durationShape.optional().describe('Such as 30m. Left out, the pause has no end') }))
  .output(z.object({ queue: z.string(), until: z.string().nullable(), warning: warningShape }))
  .handler(async ({ input: { queue, reason, for: forMs }, context: { outbox, actor } }) => {
    const warning = await checkQueue(outbox.db, queue);
    const until = await outbox.db.transaction(async (tx) => {
      const end = await pauseQueue(tx, queue, { by: actor.name, reason, forMs });
      await recordAudit(tx, actor, { action: 'queue.pause', target: queue, reason, detail: { until: end } });
      return end;
    });
    await waitForTurnInHand(outbox.db, queue);
    return { queue, until: until?.toISOString() ?? null, warning };
  });

export const resume = outboxOperation('operator')
  .route({
    method: 'POST',
    path: '/outboxes/{outbox}/queues/{queue}/resume',
    summary: 'Relay to a paused queue again',
    tags,
  })
  .input(input)
  .output(z.object({ queue: z.string(), wasPaused: z.boolean(), warning: warningShape }))
  .handler(({ input: { queue, reason }, context: { outbox, actor } }) =>
    outbox.db.transaction(async (tx) => {
      const wasPaused = await resumeQueue(tx, queue);
      if (wasPaused) await recordAudit(tx, actor, { action: 'queue.resume', target: queue, reason });
      return { queue, wasPaused, warning: wasPaused ? undefined : await queueWarning(tx, queue) };
    }),
  );
