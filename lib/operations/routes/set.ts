import { z } from 'zod';
import type { Actor } from '@/lib/domain/actors';
import { positiveDurationShape } from '@/lib/domain/durations';
import { OutdeckError } from '@/lib/domain/errors';
import { formatDuration, formatList } from '@/lib/domain/format';
import { jobOptionsShape } from '@/lib/domain/jobs';
import { countShape } from '@/lib/domain/messages';
import {
  jobNameShape,
  prefixShape,
  type RouteSettings,
  type RouteTable,
  routeQueuesShape,
  routeShape,
  routeSizeShape,
  seenRouteShape,
} from '@/lib/domain/routes';
import { requireUnchanged, SEEN_HELP } from '@/lib/domain/seen';
import { reasonShape, topicPatternShape } from '@/lib/domain/text';
import { type AuditedChange, recordAudit } from '@/lib/store/audit';
import { databaseNow } from '@/lib/store/clock';
import type { Queryable, Transaction } from '@/lib/store/database';
import { listRoutes, readRouteTable, routeToOwnQueues, saveRoute } from '@/lib/store/routes';
import { lockSettings } from '@/lib/store/settings';
import type { Outbox } from '../outbox';
import { withLanes } from '../relay/lanes';
import { type History, previewHistory, startCatchUps } from './catch-up';
import {
  choiceShape,
  findTakenTopics,
  MAX_SEEN_TOPICS,
  queuesFitting,
  requireChoice,
  withKeptTopics,
} from './own-queues';
import { describeMoves, movePrefixes, type PrefixMove, planPrefixes, prepareMoves } from './prefixes';

export const targetShape = z.object({
  pattern: topicPatternShape,
  reason: reasonShape.optional(),
  seen: seenRouteShape.optional().describe(SEEN_HELP),
});
type Target = z.output<typeof targetShape>;

const STAYS = 'Left out, it stays as it is';
export const changeShape = targetShape.extend({
  queues: routeQueuesShape,
  options: jobOptionsShape.optional().describe('Left out, the options stay as they are'),
  maxBytes: routeSizeShape.nullish().describe(`Bytes, or a size such as 8 MiB. Null for no limit. ${STAYS}`),
  jobName: jobNameShape.nullish().describe(`The name of its jobs. Null for their topic's. ${STAYS}`),
  prefix: prefixShape.nullish().describe(`BullMQ's key prefix for its queues. Null for the outbox's. ${STAYS}`),
  ...choiceShape.shape,
  from: positiveDurationShape.optional().describe('Such as 7d: the newly named queues first get that much history'),
  dryRun: z.boolean().optional().describe('Only say what would happen'),
});
type RouteChange = z.output<typeof changeShape>;

export const outcomeShape = routeShape.extend({
  notes: z.array(z.string()).optional().describe('What else it does: the queues that change their prefix'),
  history: z
    .object({
      since: z.string(),
      queues: z.array(z.object({ queue: z.string(), events: countShape })),
      summary: z.string(),
      warning: z.string().optional().describe('Given where retention keeps less than was asked for'),
    })
    .optional(),
  seen: seenRouteShape.optional().describe('Given by a dry run, to send back with the change'),
});

/** The pattern's route, provided that it is still what the caller saw. */
export function routeAsSeen(routes: RouteTable, { pattern, seen }: Target): RouteSettings | null {
  const route = routes.get(pattern) ?? null;
  const news = route ? `changed meanwhile. It now goes to ${formatList(route.queues)}` : 'deleted meanwhile';
  requireUnchanged(seen?.route, route, `The route ${pattern} was ${news}.`);
  return route;
}

type Note = Pick<AuditedChange, 'reason' | 'detail'>;

export async function storeRoute(tx: Transaction, actor: Actor, pattern: string, route: RouteSettings, note: Note) {
  await saveRoute(tx, pattern, route, await databaseNow(tx));
  await recordAudit(tx, actor, { action: 'route.set', target: pattern, ...note, detail: { ...route, ...note.detail } });
}

export async function removeRoute(tx: Transaction, actor: Actor, pattern: string, route: RouteSettings, note: Note) {
  await saveRoute(tx, pattern, { ...route, queues: [] }, await databaseNow(tx));
  await recordAudit(tx, actor, { action: 'route.delete', target: pattern, ...note, detail: { queues: route.queues } });
}

interface Plan {
  seen: z.infer<typeof seenRouteShape>;
  after: RouteSettings;
  takenTopics: string[];
  moves: PrefixMove[];
  history: History | undefined;
}

function historyOf({ pattern, queues, from }: RouteChange, before: RouteSettings | null): History | undefined {
  if (from === undefined) return undefined;
  const added = [...new Set(queues)].filter((queue) => !before?.queues.includes(queue));
  if (added.length > 0) return { pattern, queues: added, from };
  throw new OutdeckError(
    'BAD_INPUT',
    `The route ${pattern} goes to ${formatList(queues)} already, and only a newly named queue can get history first. Nothing was changed. To send old events again, use outdeck replay.`,
  );
}

const givenOr = <Value>(given: Value | null | undefined, present: Value | null | undefined): Value | undefined =>
  (given === undefined ? present : given) ?? undefined;

async function planRoute(db: Queryable, outbox: Outbox, change: RouteChange, queuesInRedis: string[]): Promise<Plan> {
  const { pattern } = change;
  const routes = await readRouteTable(db);
  const before = routeAsSeen(routes, change);
  routes.set(pattern, {
    queues: change.queues,
    options: change.options ?? before?.options ?? {},
    maxBytes: givenOr(change.maxBytes, before?.maxBytes) ?? null,
    jobName: givenOr(change.jobName, before?.jobName),
    prefix: givenOr(change.prefix, before?.prefix),
  });
  const takenTopics = await findTakenTopics(db, before ? [] : [pattern], routes, queuesInRedis);
  const seen = takenTopics.length > MAX_SEEN_TOPICS ? { route: before } : { route: before, takenTopics };
  // An answer about other topics is no answer.
  const isNews = takenTopics.some((topic) => change.seen?.takenTopics?.includes(topic) === false);
  requireChoice(`The route ${pattern}`, takenTopics, isNews ? {} : change, seen);
  const wanted = withKeptTopics(routes, change.keep ? takenTopics : []);
  const moves = await planPrefixes(db, outbox, wanted);
  return { seen, after: wanted.get(pattern) as RouteSettings, takenTopics, moves, history: historyOf(change, before) };
}

const lanesOf = ({ moves, history }: Plan): string[] => [
  ...moves.map(({ queue }) => queue),
  ...(history?.queues ?? []),
];

async function savePlan(tx: Transaction, actor: Actor, change: RouteChange, plan: Plan): Promise<void> {
  const { pattern, reason, keep } = change;
  const { after, takenTopics, history } = plan;
  const detail = {
    ...(takenTopics.length > 0 && { [keep ? 'kept' : 'replaced']: formatList(takenTopics) }),
    ...(history && { history: `${formatDuration(history.from)} for ${formatList(history.queues)}` }),
  };
  await storeRoute(tx, actor, pattern, after, { reason, detail });
  const kept = keep ? takenTopics.filter((topic) => topic !== pattern) : [];
  await routeToOwnQueues(tx, kept, await databaseNow(tx));
  if (history) await startCatchUps(tx, history);
}

export async function setRoute(
  outbox: Outbox,
  actor: Actor,
  change: RouteChange,
): Promise<z.input<typeof outcomeShape>> {
  const { db } = outbox;
  const { pattern } = change;
  const queuesInRedis = await queuesFitting(outbox, [pattern]);
  // Lanes are locked before settings, so a first plan must tell which are needed.
  const first = await planRoute(db, outbox, change, queuesInRedis);
  const notes = describeMoves(first.moves);
  const effects = {
    ...(notes.length > 0 && { notes }),
    ...(first.history && { history: await previewHistory(db, first.history) }),
  };
  if (change.dryRun)
    return { pattern, ...first.after, updatedAt: (await databaseNow(db)).toISOString(), ...effects, seen: first.seen };

  await prepareMoves(outbox, first.moves);
  return withLanes(outbox, lanesOf(first), async (held) => {
    await lockSettings(held.tx, 'routes');
    const plan = await planRoute(held.tx, outbox, change, queuesInRedis);
    requireUnchanged(lanesOf(first), lanesOf(plan), 'The routes were changed meanwhile.');
    await savePlan(held.tx, actor, change, plan);
    const [saved] = await listRoutes(held.tx, pattern);
    await movePrefixes(outbox, held, plan.moves);
    return { ...(saved as z.infer<typeof routeShape>), ...effects };
  });
}
