import { z } from 'zod';
import { type Finding, findingKinds } from '@/lib/domain/findings';
import { queueNameProblem } from '@/lib/domain/jobs';
import { type Flow, MAX_MAPPED, type MappedQueue, mapShape, type OutboxMap, troubleKinds } from '@/lib/domain/map';
import type { Route } from '@/lib/domain/routes';
import { inspectQueues, type QueueReport } from '@/lib/queue/health-queues';
import { listRoutes } from '@/lib/store/routes';
import { searching } from '@/lib/store/search/scope';
import { readTopicFlows } from '@/lib/store/search/topic-flows';
import { outboxInput, outboxOperation } from '../operation';
import type { Outbox } from '../outbox';
import { diagnose } from './diagnose';
import { RATE_SECONDS, totalFigures } from './figures';
import { type Observation, observe } from './observe';
import { groupedLast, namesIn } from './queue-groups';
import { shared } from './sharing';

function isConsumed(name: string, jobs: QueueReport | undefined, findings: Finding[]): boolean | null {
  if (queueNameProblem(name)) return false;
  if (!jobs) return null;
  if (jobs.consumers) return true;
  // A consumer's sign of life outlasts it by about a minute.
  if (findings.some(({ code }) => code === 'no-consumer' || code === 'wrong-prefix')) return false;
  return jobs.listening || jobs.active > 0;
}

/** A health check asks Redis only about the queues in use, and only about so many. The map asks about the rest. */
async function mapQueues(
  outbox: Outbox,
  seen: Observation,
  names: string[],
  findings: Finding[],
): Promise<MappedQueue[]> {
  const unasked = seen.redis.error ? [] : names.filter((name) => !seen.redis.queues.has(name));
  const reports = new Map([...seen.redis.queues, ...(await inspectQueues(outbox.redis, unasked.slice(0, MAX_MAPPED)))]);
  const figures = new Map(seen.queues.map((queue) => [queue.name, queue]));
  return names.map((name) => {
    const own = findings.filter(({ subject }) => subject === name);
    return {
      ...(figures.get(name) ?? { ...totalFigures([]), completedPerSecond: 0 }),
      name,
      jobs: reports.get(name) ?? null,
      consumed: isConsumed(name, reports.get(name), own),
      trouble: own.flatMap(({ code, severity, message }) => {
        const kind = troubleKinds[code];
        return kind ? { ...kind, code, severity, message } : [];
      }),
    };
  });
}

/** The ways that no topic takes: routes that match nothing yet, and queues that no route leads to any more. */
function unusedFlows(used: Flow[], routes: Route[], queues: string[]): Flow[] {
  const taken = new Set(used.map(({ route, queue }) => JSON.stringify([route, queue])));
  const routed = routes
    .flatMap(({ pattern, queues }) => queues.map((queue) => ({ route: pattern, queue })))
    .filter(({ route, queue }) => !taken.has(JSON.stringify([route, queue])));
  const reached = new Set([...used, ...routed].map(({ queue }) => queue));
  const alone = queues.filter((queue) => !reached.has(queue)).map((queue) => ({ route: null, queue }));
  return [...routed, ...alone].map((way) => ({ ...way, topic: null, perSecond: 0, estimated: false }));
}

async function readMap(outbox: Outbox): Promise<OutboxMap> {
  const seen = await observe(outbox);
  const findings = diagnose(seen);
  const routes = await listRoutes(outbox.db);
  const known = groupedLast(seen.queues, seen.queueGroups).map(({ name }) => name);
  const grouped = namesIn(seen.queueGroups);
  // A topic is often named like its route or its queue.
  const preferred = [...routes.map(({ pattern }) => pattern), ...known.filter((name) => !grouped.has(name))];
  const stored = await searching(outbox.db, [], (scope) =>
    readTopicFlows(scope, { seconds: RATE_SECONDS, limit: MAX_MAPPED, preferred }),
  );

  // Where topics are left out, a queue without a flow may belong to one of them. Then only troubled ones are added.
  const troubled = findings.flatMap(({ code, subject }) => (troubleKinds[code] && subject) || []);
  const others = (stored.complete ? known : [...new Set(troubled)]).slice(0, MAX_MAPPED);
  const all = [...stored.flows, ...unusedFlows(stored.flows, routes, others)];
  const queues = await mapQueues(outbox, seen, [...new Set(all.map(({ queue }) => queue))], findings);
  const unconsumed = new Set(queues.filter(({ consumed }) => consumed === false).map(({ name }) => name));
  const mayBeConsumed = new Set(all.filter(({ queue }) => !unconsumed.has(queue)).map(({ topic }) => topic));
  const lastSeen = new Map(stored.flows.map(({ topic, lastAt }) => [topic, lastAt.toISOString()]));
  return {
    flows: all,
    topics: [...lastSeen].map(([name, lastAt]) => ({ name, lastAt, unconsumed: !mayBeConsumed.has(name) })),
    queues,
    outages: findings.filter(({ code }) => findingKinds[code].isOutage),
    complete: stored.complete && known.length <= MAX_MAPPED,
  };
}

export const map = outboxOperation('viewer')
  .route({
    method: 'GET',
    path: '/outboxes/{outbox}/map',
    summary: 'Topics, routes, queues and consumers, with rates and trouble',
    tags: ['Health'],
  })
  .input(z.object(outboxInput))
  .output(mapShape)
  .handler(({ context: { outbox } }) => shared(outbox, 'map', () => readMap(outbox)));
