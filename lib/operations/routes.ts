import { z } from 'zod';
import { OutdeckError } from '@/lib/domain/errors';
import { jobOptionsShape, queueNameProblem } from '@/lib/domain/jobs';
import { queueNameShape, type Route, routeShape } from '@/lib/domain/routes';
import { textShape, topicPatternShape } from '@/lib/domain/text';
import { recordAudit } from '@/lib/store/audit';
import { deleteRoute, listRoutes, resolveTopic, saveRoute } from '@/lib/store/routes';
import { outboxInput, outboxOperation } from './operation';

const list = outboxOperation('viewer')
  .route({ method: 'GET', path: '/outboxes/{outbox}/routes', summary: 'List the routes', tags: ['Routes'] })
  .input(z.object(outboxInput))
  .output(z.object({ items: z.array(routeShape) }))
  .handler(async ({ context: { outbox } }) => ({ items: await listRoutes(outbox.db) }));

const set = outboxOperation('admin')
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

const remove = outboxOperation('admin')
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

const targetShape = z.object({ queue: z.string(), pattern: z.string().nullable(), problem: z.string().nullable() });

const resolve = outboxOperation('viewer')
  .route({
    method: 'GET',
    path: '/outboxes/{outbox}/routes/resolve',
    summary: 'Tell which queues a topic would go to',
    tags: ['Routes'],
  })
  .input(z.object({ ...outboxInput, topic: textShape(255).min(1) }))
  .output(z.object({ items: z.array(targetShape) }))
  .handler(async ({ input, context: { outbox } }) => {
    const targets = await resolveTopic(outbox.db, input.topic);
    return { items: targets.map((target) => ({ ...target, problem: queueNameProblem(target.queue) ?? null })) };
  });

export const routes = { list, set, delete: remove, resolve };
