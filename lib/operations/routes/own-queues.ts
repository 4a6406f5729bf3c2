import { z } from 'zod';
import { isOutdeckError, OutdeckError } from '@/lib/domain/errors';
import { formatCount, formatList } from '@/lib/domain/format';
import { queueNameProblem } from '@/lib/domain/jobs';
import { fitsPattern } from '@/lib/domain/patterns';
import type { RouteSettings, RouteTable } from '@/lib/domain/routes';
import { needsDecision } from '@/lib/domain/seen';
import { findQueues } from '@/lib/queue/find-queues';
import type { Queryable } from '@/lib/store/database';
import { topicsOnOwnQueues } from '@/lib/store/routes';
import type { Outbox } from '../outbox';

// A topic with no route goes to the queue with its own name. If that queue is in use, a new route must not take the
// topic from it unless the caller says so.

const MAX_KEPT_TOPICS = 1_000;
/** More topics than this have ids in their names. New ones keep coming, so no answer could be about all of them. */
export const MAX_SEEN_TOPICS = 100;

export const choiceShape = z.object({
  keep: z.boolean().optional().describe('Topics that go to their own queues today go on doing so, too'),
  replace: z.boolean().optional().describe('Topics that go to their own queues today stop doing so'),
});
export type Choice = z.infer<typeof choiceShape>;

/**
 * The queues in Redis that may fit these patterns. Look them up before taking locks, so that no lock waits for Redis.
 * Routes can be set without Redis: Postgres's messages are then the only sign that a queue is in use.
 */
export async function queuesFitting({ redis }: Outbox, patterns: string[]): Promise<string[]> {
  if (patterns.length === 0) return [];
  // One scan of Redis serves any number of patterns.
  const pattern = patterns.length === 1 ? patterns.join().split('*') : ['', ''];
  return findQueues(redis, pattern).catch((error: unknown) => {
    if (isOutdeckError(error, 'REDIS_UNAVAILABLE', 'QUEUE_REFUSED')) return [];
    throw error;
  });
}

function reachesOwnQueue(topic: string, routes: RouteTable): boolean {
  const matching = [...routes].filter(([pattern]) => fitsPattern(topic, pattern.split('*')));
  return matching.length === 0 || matching.some(([, { queues }]) => queues.includes(topic));
}

/** The topics that the `added` patterns would take from their own queues, given all the routes as they would be. */
export async function findTakenTopics(
  db: Queryable,
  added: string[],
  routes: RouteTable,
  queuesInRedis: string[],
): Promise<string[]> {
  const topics = new Set<string>();
  for (const pattern of added)
    for (const topic of await topicsOnOwnQueues(db, pattern.split('*'), queuesInRedis)) topics.add(topic);
  return [...topics].filter((topic) => !queueNameProblem(topic) && !reachesOwnQueue(topic, routes));
}

/**
 * The topics that a route keeps on their own queues, and that the routes `after` would take from there. `keep` makes no
 * route with a job name or a prefix, and could not preserve those.
 */
export function keptBefore(before: RouteTable, after: RouteTable): string[] {
  const keeps = (routes: RouteTable, topic: string): boolean => routes.get(topic)?.queues.includes(topic) === true;
  const plain = [...before].flatMap(([topic, { jobName, prefix }]) => (jobName || prefix ? [] : topic));
  return plain.filter((topic) => keeps(before, topic) && !keeps(after, topic) && !reachesOwnQueue(topic, after));
}

/** `subject` begins the sentence, as in "The route order-*". */
export function describeTaking(subject: string, topics: string[]): string {
  const which = topics.length === 1 ? 'its own queue, which is' : 'their own queues, which are';
  return `${subject} would take ${formatList(topics)} from ${which} in use.`;
}

/** `seen` goes into the refusal, for the caller to send back with the answer. */
export function requireChoice(subject: string, topics: string[], { keep, replace }: Choice, seen: unknown): void {
  if (keep && replace) throw new OutdeckError('BAD_INPUT', 'Choose either keep or replace, not both.');
  if (topics.length === 0) return;
  const question = describeTaking(subject, topics);
  const advice = 'Pass --keep to go on sending there too, or --replace to stop. In the API, set "keep" or "replace".';
  if (!(keep || replace)) throw needsDecision(question, advice, seen);
  if (keep && topics.length > MAX_KEPT_TOPICS)
    throw new OutdeckError(
      'BAD_INPUT',
      `${question} At most ${formatCount(MAX_KEPT_TOPICS)} can be kept: use a narrower pattern.`,
    );
}

/** The routes with these topics kept. A topic that is a pattern cannot have a second route, so its queue joins that one. */
export function withKeptTopics(routes: RouteTable, topics: string[]): RouteTable {
  const kept = topics.map((topic): [string, RouteSettings] => {
    const route: RouteSettings = routes.get(topic) ?? { queues: [], options: {}, maxBytes: null };
    if (route.prefix || route.jobName)
      throw new OutdeckError(
        'BAD_INPUT',
        `The queue ${topic} cannot be kept as it is, because it would get the job name and prefix of the route ${topic}. Nothing was changed. Route ${topic} to its own queue, and give the new route a pattern such as ${topic}*.`,
      );
    return [topic, { ...route, queues: [...route.queues, topic] }];
  });
  return new Map([...routes, ...kept]);
}
