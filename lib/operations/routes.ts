import { z } from 'zod';
import type { Actor } from '@/lib/domain/actors';
import { isOutdeckError, OutdeckError } from '@/lib/domain/errors';
import { formatCount, formatList } from '@/lib/domain/format';
import { jobOptionsShape, queueNameProblem } from '@/lib/domain/jobs';
import {
  queueNameShape,
  type Route,
  type RouteSettings,
  routeShape,
  type SeenRoute,
  seenRouteShape,
} from '@/lib/domain/routes';
import { needsDecision, requireUnchanged, SEEN_HELP } from '@/lib/domain/seen';
import { sizeShape } from '@/lib/domain/sizes';
import { reasonShape, textShape, topicPatternShape } from '@/lib/domain/text';
import { findQueues } from '@/lib/queue/find-queues';
import { recordAudit } from '@/lib/store/audit';
import { databaseNow } from '@/lib/store/clock';
import type { Transaction } from '@/lib/store/database';
import { listRoutes, resolveTopic, routeToOwnQueues, saveRoute, topicsOnOwnQueues } from '@/lib/store/routes';
import { lockSettings } from '@/lib/store/settings';
import { outboxInput, outboxOperation } from './operation';
import type { Outbox } from './outbox';

const path = '/outboxes/{outbox}/routes';
const tags = ['Routes'];
const MAX_KEPT_TOPICS = 1_000;
/** More topics than this have ids in their names. New ones keep coming, so no answer could be about all of them. */
const MAX_SEEN_TOPICS = 100;

const targetShape = z.object({
  pattern: topicPatternShape,
  reason: reasonShape.optional(),
  seen: seenRouteShape.optional().describe(SEEN_HELP),
});
type Target = z.output<typeof targetShape>;

const changeShape = targetShape.extend({
  queues: z.array(queueNameShape).min(1).max(100),
  options: jobOptionsShape.optional().describe('Left out, the options stay as they are'),
  maxBytes: sizeShape(2 ** 31 - 1)
    .nullable()
    .optional()
    .describe('Bytes, or a size such as 8 MiB. Null for no limit. Left out, the limit stays as it is'),
  keep: z.boolean().optional().describe('Topics that go to their own queues today go on doing so, too'),
  replace: z.boolean().optional().describe('Topics that go to their own queues today stop doing so'),
});
type RouteChange = z.output<typeof changeShape>;

/** Locks the routes and gives the pattern's, provided that it is still what the caller saw. */
async function lockRoute(tx: Transaction, { pattern, seen }: Target): Promise<RouteSettings | null> {
  await lockSettings(tx, 'routes');
  const [found] = await listRoutes(tx, pattern);
  const route = found ? { queues: found.queues, options: found.options, maxBytes: found.maxBytes } : null;
  const news = route ? `changed meanwhile. It now goes to ${formatList(route.queues)}` : 'deleted meanwhile';
  requireUnchanged(seen?.route, route, `The route ${pattern} was ${news}.`);
  return route;
}

/** A topic whose own queue is in use must not lose that queue unless the caller says so. */
function requireChoice({ pattern, keep, replace, seen }: RouteChange, current: Required<SeenRoute>): void {
  const topics = current.takenTopics;
  if (keep && replace) throw new OutdeckError('BAD_INPUT', 'Choose either keep or replace, not both.');
  if (topics.length === 0) return;
  const which = topics.length === 1 ? 'its own queue, which is' : 'their own queues, which are';
  const question = `The route ${pattern} would take ${formatList(topics)} from ${which} in use.`;
  const isNews = topics.some((topic) => seen?.takenTopics?.includes(topic) === false);
  if (isNews || !(keep || replace)) {
    const advice = 'Pass --keep to go on sending there too, or --replace to stop. In the API, set "keep" or "replace".';
    throw needsDecision(question, advice, topics.length > MAX_SEEN_TOPICS ? { route: current.route } : current);
  }
  if (keep && topics.length > MAX_KEPT_TOPICS)
    throw new OutdeckError(
      'BAD_INPUT',
      `${question} At most ${formatCount(MAX_KEPT_TOPICS)} can be kept: use a narrower pattern.`,
    );
}

/** `queuesInRedis` are those that fit the pattern. They are looked up beforehand, so that no lock waits for Redis. */
async function setRoute(tx: Transaction, actor: Actor, change: RouteChange, queuesInRedis: string[]): Promise<Route> {
  const { pattern, reason } = change;
  const before = await lockRoute(tx, change);
  const onOwnQueues = before ? [] : await topicsOnOwnQueues(tx, pattern.split('*'), queuesInRedis);
  const takenTopics = onOwnQueues.filter((topic) => !queueNameProblem(topic) && !change.queues.includes(topic));
  requireChoice(change, { route: before, takenTopics });

  const kept = change.keep ? takenTopics : [];
  const after: RouteSettings = {
    // A topic that is the pattern itself cannot have a second route, so its queue joins this one.
    queues: kept.includes(pattern) ? [...change.queues, pattern] : change.queues,
    options: change.options ?? before?.options ?? {},
    maxBytes: change.maxBytes === undefined ? (before?.maxBytes ?? null) : change.maxBytes,
  };
  const now = await databaseNow(tx);
  await saveRoute(tx, pattern, after, now);
  await routeToOwnQueues(
    tx,
    kept.filter((topic) => topic !== pattern),
    now,
  );
  const choice = takenTopics.length > 0 && { [change.keep ? 'kept' : 'replaced']: formatList(takenTopics) };
  await recordAudit(tx, actor, { action: 'route.set', target: pattern, reason, detail: { ...after, ...choice } });
  return (await listRoutes(tx, pattern))[0] as Route;
}

/** Gives the queues that the route had. */
async function deleteRoute(tx: Transaction, actor: Actor, target: Target): Promise<string[]> {
  const { pattern, reason } = target;
  const route = await lockRoute(tx, target);
  if (!route) throw new OutdeckError('NOT_FOUND', `There is no route with the pattern "${pattern}".`);
  await saveRoute(tx, pattern, { ...route, queues: [] }, await databaseNow(tx));
  await recordAudit(tx, actor, { action: 'route.delete', target: pattern, reason, detail: { queues: route.queues } });
  return route.queues;
}

/** Routes can be set without Redis. Postgres's messages are then the only sign that a queue is in use. */
function queuesFitting({ redis }: Outbox, pattern: string): Promise<string[]> {
  return findQueues(redis, pattern.split('*')).catch((error: unknown) => {
    if (isOutdeckError(error, 'REDIS_UNAVAILABLE', 'QUEUE_REFUSED')) return [];
    throw error;
  });
}

const list = outboxOperation('viewer')
  .route({ method: 'GET', path, summary: 'List the routes', tags })
  .input(z.object(outboxInput))
  .output(z.object({ items: z.array(routeShape) }))
  .handler(async ({ context: { outbox } }) => ({ items: await listRoutes(outbox.db) }));

const set = outboxOperation('admin')
  .route({ method: 'PUT', path, summary: 'Send the topics that match a pattern to these queues', tags })
  .input(changeShape.extend(outboxInput))
  .output(routeShape)
  .handler(async ({ input, context: { outbox, actor } }) => {
    const queuesInRedis = await queuesFitting(outbox, input.pattern);
    return outbox.db.transaction((tx) => setRoute(tx, actor, input, queuesInRedis));
  });

const remove = outboxOperation('admin')
  .route({
    method: 'POST',
    path: `${path}/delete`,
    summary: 'Delete a route. Messages that wait keep their queues, job options and size limit',
    tags,
  })
  .input(targetShape.extend(outboxInput))
  .output(z.object({ pattern: z.string(), queues: z.array(z.string()) }))
  .handler(async ({ input, context: { outbox, actor } }) => ({
    pattern: input.pattern,
    queues: await outbox.db.transaction((tx) => deleteRoute(tx, actor, input)),
  }));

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

export const routes = { list, set, delete: remove, resolve };
