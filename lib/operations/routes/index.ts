import { z } from 'zod';
import { catchUpShape } from '@/lib/domain/catch-up';
import { OutdeckError } from '@/lib/domain/errors';
import { queueNameProblem } from '@/lib/domain/jobs';
import { routeShape } from '@/lib/domain/routes';
import { textShape } from '@/lib/domain/text';
import { listCatchUps } from '@/lib/store/catch-up/records';
import { listRoutes, readRouteTable, resolveTopic } from '@/lib/store/routes';
import { lockSettings } from '@/lib/store/settings';
import { outboxInput, outboxOperation } from '../operation';
import { dropLeftoverPrefixes } from './prefixes';
import { changeShape, outcomeShape, removeRoute, routeAsSeen, setRoute, targetShape } from './set';

const path = '/outboxes/{outbox}/routes';
const tags = ['Routes'];

const list = outboxOperation('viewer')
  .route({ method: 'GET', path, summary: 'List the routes', tags })
  .input(z.object(outboxInput))
  .output(z.object({ items: z.array(routeShape) }))
  .handler(async ({ context: { outbox } }) => ({ items: await listRoutes(outbox.db) }));

const set = outboxOperation('admin')
  .route({ method: 'PUT', path, summary: 'Send the topics that match a pattern to these queues', tags })
  .input(changeShape.extend(outboxInput))
  .output(outcomeShape)
  .handler(({ input, context: { outbox, actor } }) => setRoute(outbox, actor, input));

const remove = outboxOperation('admin')
  .route({
    method: 'POST',
    path: `${path}/delete`,
    summary: 'Delete a route. Messages that wait keep their queues, job options and size limit',
    tags,
  })
  .input(targetShape.extend(outboxInput))
  .output(z.object({ pattern: z.string(), queues: z.array(z.string()) }))
  .handler(async ({ input, context: { outbox, actor } }) => {
    const { pattern, reason } = input;
    const { queues, prefix } = await outbox.db.transaction(async (tx) => {
      await lockSettings(tx, 'routes');
      const route = routeAsSeen(await readRouteTable(tx), input);
      if (!route) throw new OutdeckError('NOT_FOUND', `There is no route with the pattern "${pattern}".`);
      await removeRoute(tx, actor, pattern, route, { reason });
      return route;
    });
    if (prefix) await dropLeftoverPrefixes(outbox);
    return { pattern, queues };
  });

const destinationShape = z.object({
  queue: z.string(),
  pattern: z.string().nullable(),
  problem: z.string().nullable(),
});

const resolve = outboxOperation('viewer')
  .route({ method: 'GET', path: `${path}/resolve`, summary: 'Tell which queues a topic would go to', tags })
  .input(z.object({ ...outboxInput, topic: textShape(255).min(1) }))
  .output(z.object({ items: z.array(destinationShape) }))
  .handler(async ({ input, context: { outbox } }) => {
    const targets = await resolveTopic(outbox.db, input.topic);
    return { items: targets.map((target) => ({ ...target, problem: queueNameProblem(target.queue) ?? null })) };
  });

const catchUps = outboxOperation('viewer')
  .route({ method: 'GET', path: `${path}/catch-ups`, summary: 'List the queues that are getting history', tags })
  .input(z.object(outboxInput))
  .output(z.object({ items: z.array(catchUpShape) }))
  .handler(async ({ context: { outbox } }) => ({ items: await listCatchUps(outbox.db) }));

export const routes = { list, set, delete: remove, resolve, catchUps };
