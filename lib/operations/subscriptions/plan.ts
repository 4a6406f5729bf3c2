import { createHash } from 'node:crypto';
import { isOutdeckError } from '@/lib/domain/errors';
import { formatList } from '@/lib/domain/format';
import { describeShortening } from '@/lib/domain/retention';
import type { Change } from '@/lib/domain/subscriptions/changes';
import type { ReadFile } from '@/lib/domain/subscriptions/read';
import { changesBetween, PLAIN_QUEUE, type Subscriptions, toYaml, withFile } from '@/lib/domain/subscriptions/state';
import { listCatchUps } from '@/lib/store/catch-up/records';
import type { Queryable } from '@/lib/store/database';
import { readSubscriptionState } from '@/lib/store/subscriptions';
import type { Outbox } from '../outbox';
import { planChange, type QueueChange, releaseWarning } from '../queues/settings';
import { countShortening } from '../retention/periods';
import {
  type Choice,
  describeTaking,
  findTakenTopics,
  keptBefore,
  MAX_SEEN_TOPICS,
  withKeptTopics,
} from '../routes/own-queues';
import { describeMoves, type PrefixMove, planPrefixes } from '../routes/prefixes';
import { checkQueue } from '../spelling';

export interface Request extends Choice {
  file: ReadFile;
  prune: boolean;
  /** The queues in Redis that the new patterns may fit. */
  queuesInRedis: string[];
}

export interface Plan {
  before: Subscriptions;
  after: Subscriptions;
  changes: Change[];
  takenTopics: string[];
  moves: PrefixMove[];
  /** The changed queues, as `queue set` would be asked to make them. */
  queues: QueueChange[];
  /** By queue, the warning that blocked messages will go on. */
  releases: Map<string, string>;
  /** Differs if the present state, the changes or the kind of their consequences differ. */
  seen: string;
}

export const namesOf = (changes: Change[], kind: Change['kind']): string[] =>
  changes.flatMap((change) => (change.kind === kind && change.name !== null ? change.name : []));

export async function planApply(db: Queryable, outbox: Outbox, request: Request): Promise<Plan> {
  const { file, prune, keep, queuesInRedis } = request;
  const before = await readSubscriptionState(db);
  const after = withFile(before, file.content, prune);
  const added = [...after.routes.keys()].filter((pattern) => !before.routes.has(pattern));
  const takenTopics = await findTakenTopics(db, added, after.routes, queuesInRedis);
  if (keep) {
    // The file lacks the routes that an earlier `keep` made. Applying it again must not remove them.
    takenTopics.push(...keptBefore(before.routes, after.routes));
    after.routes = withKeptTopics(after.routes, takenTopics);
  }
  const moves = await planPrefixes(db, outbox, after.routes).catch((error: unknown) => {
    if (!isOutdeckError(error, 'BAD_INPUT')) throw error;
    const [pattern = ''] = ((error.detail?.patterns ?? []) as string[]).filter((one) => file.content.routes?.has(one));
    throw file.mistakeAt(['routes', pattern, 'prefix'], String(error.detail?.problem));
  });
  const changes = changesBetween(before, after);

  const queues = namesOf(changes, 'queue').map((queue) => {
    const { ordered, onFailure, fair, finishWithinSeconds: finishWithin } = after.queues.get(queue) ?? PLAIN_QUEUE;
    return { queue, ordered, onFailure, fair, finishWithin };
  });
  const releases = new Map<string, string>();
  for (const change of queues) {
    const warning = releaseWarning(change.queue, await planChange(db, change));
    if (warning) releases.set(change.queue, warning);
  }
  const topics = takenTopics.length > MAX_SEEN_TOPICS ? 'many' : takenTopics;
  const facts = JSON.stringify([toYaml(before), changes, topics, moves, [...releases.keys()]]);
  const seen = createHash('sha256').update(facts).digest('hex').slice(0, 16);
  return { before, after, changes, takenTopics, moves, queues, releases, seen };
}

/** For queues that get settings and that no route names. A wrong case is refused, as `queue set` does. */
async function spellingWarnings(db: Queryable, { file }: Request, { after, changes }: Plan): Promise<string[]> {
  const routed = new Set([...after.routes.values()].flatMap(({ queues }) => queues));
  const added = changes.filter(({ action }) => action === 'add');
  const warnings: string[] = [];
  for (const queue of namesOf(added, 'queue').filter((name) => !routed.has(name))) {
    const warning = await checkQueue(db, queue).catch((error: unknown) => {
      if (!isOutdeckError(error, 'BAD_INPUT')) throw error;
      throw file.mistakeAt(['queues', queue], error.message.replace(' Nothing was changed.', ''));
    });
    if (warning) warnings.push(warning);
  }
  return warnings;
}

async function stoppedCatchUps(db: Queryable, { after }: Plan): Promise<string[]> {
  return (await listCatchUps(db))
    .filter(({ queue, pattern, stage }) => stage !== 'sending' && !after.routes.get(pattern)?.queues.includes(queue))
    .map(({ queue, pattern }) => `${queue} has not got all the history of ${pattern}, and this stops the copying.`);
}

/** What follows from a plan. `losses` cannot be undone, so they need a decision. */
export async function consequencesOf({ db }: Outbox, request: Request, plan: Plan) {
  const { before, after, changes, takenTopics, moves, releases } = plan;
  const patterns = changes.flatMap(({ kind, name }) => (kind === 'retention' ? (name ?? '*') : []));
  const shortening = await countShortening(db, before.policy, after.policy, patterns);
  const shortened = shortening ? [describeShortening(shortening)] : [];
  const taken = takenTopics.length > 0;
  const warnings = [
    ...shortened,
    ...releases.values(),
    ...(taken && request.replace ? [describeTaking('The file', takenTopics)] : []),
    ...(taken && request.keep
      ? [`The routes that keep ${formatList(takenTopics)} are not in the file. Add them to it.`]
      : []),
    ...describeMoves(moves),
    ...(await stoppedCatchUps(db, plan)),
    ...(await spellingWarnings(db, request, plan)),
  ];
  return { warnings, losses: [...(shortening?.deleted ? shortened : []), ...releases.values()] };
}
