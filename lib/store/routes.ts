import sql from 'sql-template-tag';
import type { JobOptions } from '@/lib/domain/jobs';
import type { Pattern } from '@/lib/domain/patterns';
import type { Route, RouteSettings, RouteTable } from '@/lib/domain/routes';
import type { Queryable, Transaction } from './database';
import { likeOf } from './search/names';

// A route is one row for each of its queues, and the relay reads a message's job options and size limit from the row
// that its `route_id` names. So a row that is removed is only retired: without a `like_pattern` it matches no topic,
// and the messages that wait keep its settings. Retention deletes the row once none does.

const isActive = { likePattern: { not: null } };

/** All routes, or only the one with this pattern. */
export async function listRoutes(db: Queryable, only?: string): Promise<Route[]> {
  const rows = await db.records(({ route }) =>
    route.findMany({ where: { ...isActive, pattern: only }, orderBy: [{ pattern: 'asc' }, { queue: 'asc' }] }),
  );
  const routes = new Map<string, Route>();
  for (const { pattern, queue, jobOptions, maxBytes, jobName, prefix, updatedAt } of rows) {
    const queues = [...(routes.get(pattern)?.queues ?? []), queue];
    const options = jobOptions as JobOptions;
    const named = { ...(jobName && { jobName }), ...(prefix && { prefix }) };
    routes.set(pattern, { pattern, queues, options, maxBytes, ...named, updatedAt: updatedAt.toISOString() });
  }
  return [...routes.values()];
}

export async function readRouteTable(db: Queryable): Promise<RouteTable> {
  return new Map((await listRoutes(db)).map(({ pattern, updatedAt: _, ...settings }) => [pattern, settings]));
}

/** A queue that stays keeps its row, so messages that wait for it get the new options. No queues deletes the route. */
export function saveRoute(tx: Transaction, pattern: string, settings: RouteSettings, updatedAt: Date): Promise<void> {
  const { queues, options: jobOptions, maxBytes, jobName = null, prefix = null } = settings;
  const data = { likePattern: likeOf(pattern.split('*')), jobOptions, maxBytes, jobName, prefix, updatedAt };
  return tx.records(async ({ route }) => {
    await route.updateMany({
      where: { ...isActive, pattern, queue: { notIn: queues } },
      data: { likePattern: null, updatedAt },
    });
    await route.updateMany({ where: { pattern, queue: { in: queues } }, data });
    await route.createMany({ data: queues.map((queue) => ({ pattern, queue, ...data })), skipDuplicates: true });
  });
}

/** Gives each topic a route to the queue with its own name. A `*` in such a topic stands for itself. */
export function routeToOwnQueues(tx: Transaction, topics: string[], updatedAt: Date): Promise<void> {
  return tx.records(async ({ route }) => {
    for (const topic of topics) {
      const key = { pattern: topic, queue: topic };
      const data = {
        likePattern: likeOf([topic]),
        jobOptions: {},
        maxBytes: null,
        jobName: null,
        prefix: null,
        updatedAt,
      };
      await route.upsert({ where: { pattern_queue: key }, create: { ...key, ...data }, update: data });
    }
  });
}

export function resolveTopic(db: Queryable, topic: string): Promise<{ queue: string; pattern: string | null }[]> {
  return db.query(sql`
    SELECT target.queue, r.pattern FROM outdeck.resolve(${topic}) target LEFT JOIN outdeck.routes r ON r.id = target.route_id
    ORDER BY target.queue`);
}

/** The topics that have messages, at one index descent each. With a prefix, only those that start with it. */
export async function storedTopics(db: Queryable, prefix = ''): Promise<string[]> {
  const rows = await db.query<{ topic: string }>(sql`
    WITH RECURSIVE topics (topic) AS (
      SELECT min(topic) FROM outdeck.messages WHERE topic >= ${prefix}
      UNION ALL
      SELECT (SELECT min(topic) FROM outdeck.messages WHERE topic > topics.topic) FROM topics
      WHERE starts_with(topic, ${prefix})
    ) SELECT topic FROM topics WHERE starts_with(topic, ${prefix})`);
  return rows.map((row) => row.topic);
}

/**
 * The topics that fit the pattern, match no route, and have a queue of their own in use: one that Postgres has
 * messages for, or one of `queuesInRedis`. A queue in Redis that a route feeds is not taken for a topic's own.
 */
export async function topicsOnOwnQueues(db: Queryable, pattern: Pattern, queuesInRedis: string[]): Promise<string[]> {
  const stored = await storedTopics(db, pattern[0]);
  const rows = await db.query<{ name: string }>(sql`
    SELECT name FROM (
      SELECT name FROM unnest(${stored}::text[]) name
      WHERE name = ANY (${queuesInRedis}::text[]) OR name = (SELECT min(queue) FROM outdeck.messages WHERE queue >= name)
      UNION
      SELECT name FROM unnest(${queuesInRedis}::text[]) name
      WHERE NOT EXISTS (SELECT FROM outdeck.routes WHERE queue = name AND like_pattern IS NOT NULL)
    ) used
    WHERE name LIKE ${likeOf(pattern)} AND NOT EXISTS (SELECT FROM outdeck.routes WHERE name LIKE like_pattern)
    ORDER BY name`);
  return rows.map((row) => row.name);
}

/** The day's delay covers a producer whose transaction chose the route and has not committed yet. */
export async function deleteRetiredRoutes(db: Queryable): Promise<void> {
  await db.query(sql`
    DELETE FROM outdeck.routes r
    WHERE like_pattern IS NULL AND updated_at < now() - interval '1 day' AND NOT EXISTS (
      SELECT FROM (
        SELECT id, queue FROM outdeck.ready UNION ALL SELECT id, queue FROM outdeck.held
        UNION ALL SELECT id, queue FROM outdeck.sent WHERE outcome IS NULL
      ) waiting
      WHERE waiting.queue = r.queue AND (SELECT route_id FROM outdeck.messages WHERE id = waiting.id) = r.id)`);
}
