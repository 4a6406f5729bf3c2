import { z } from 'zod';
import { durationShape } from '@/lib/domain/durations';
import { queueShape } from '@/lib/domain/health';
import { queueNameShape } from '@/lib/domain/routes';
import { textShape } from '@/lib/domain/text';
import { recordAudit } from '@/lib/store/audit';
import { pauseQueue, resumeQueue, setMaxDepth, waitForTurnInHand } from '@/lib/store/queue-controls';
import { observe } from './health/observe';
import { outboxInput, outboxOperation } from './operation';
import { checkQueue, queueWarning, warningShape } from './spelling';

export const list = outboxOperation('viewer')
  .route({
    method: 'GET',
    path: '/outboxes/{outbox}/queues',
    summary: "List queues, with the outbox's figures beside BullMQ's",
    tags: ['Queues'],
  })
  .input(z.object(outboxInput))
  .output(z.object({ items: z.array(queueShape), redisError: z.string().nullable() }))
  .handler(async ({ context: { outbox } }) => {
    const { queues, redis } = await observe(outbox);
    const items = queues.map((queue) => ({ ...queue, jobs: redis.queues.get(queue.name) ?? null }));
    return { items: items.sort((a, b) => a.name.localeCompare(b.name)), redisError: redis.error?.message ?? null };
  });

const input = z.object({
  ...outboxInput,
  queue: textShape(255).trim().min(1),
  reason: textShape(1_000).trim().optional(),
});
const tags = ['Queues'];

const pause = outboxOperation('operator')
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

const resume = outboxOperation('operator')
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

const limitShape = z.object({
  queue: queueNameShape,
  maxDepth: z.int32().min(1).nullable().describe('Null for no limit'),
});

const limit = outboxOperation('operator')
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

export const queues = { list, pause, resume, limit };
