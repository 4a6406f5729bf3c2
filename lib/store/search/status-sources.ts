import sql, { type Sql } from 'sql-template-tag';
import {
  type AllowedPlaces,
  allowedPlaces,
  allowedProgress,
  type Query,
  restrictsProgress,
  restrictsStatus,
  termsOn,
} from '@/lib/domain/query/terms';
import type { StoredPlace } from '@/lib/domain/states';
import { excusedQueues } from '../clock';
import { runningNow } from '../outcomes/running';
import { allErrorGroups } from './error-groups';
import { allowedQueues, allowsQueue } from './names';
import type { Scope } from './scope';
import { parseIds, type Source, type Stream, unionOf } from './streams';

/** Indexes by queue and time give no order of ids, so they serve only where they find this few rows. */
const FEW = 1_000;
const NOTHING: Source = { ids: [], streams: [], exact: true };
const ERROR_HOLDS: readonly StoredPlace[] = ['retrying', 'failed', 'blocked', 'consumer', 'discarded'];

/** `pick` selects ids for the queue `w.queue` and the times from `w.low` up to `w.high`. */
async function idsByTime(
  scope: Scope,
  queues: string[],
  wanted: { fresh: boolean; overdue: boolean },
  pick: Sql,
): Promise<bigint[]> {
  const excused = await excusedQueues(scope.db, scope);
  const edges = queues.map((queue) => (excused.has(queue) ? '-infinity' : scope.overdueBefore.toISOString()));
  const lows = wanted.overdue ? edges.map(() => '-infinity') : edges;
  const highs = wanted.fresh ? edges.map(() => 'infinity') : edges;
  const [found] = await scope.db.query<{ ids: string }>(sql`
    SELECT array_to_string(ARRAY(
      SELECT picked.id FROM unnest(${queues}::text[], ${lows}::timestamptz[], ${highs}::timestamptz[]) w (queue, low, high),
        LATERAL (${pick} LIMIT ${FEW + 1}) picked LIMIT ${FEW + 1}
    ), ',') AS ids`);
  return parseIds(found?.ids);
}

async function readySource(scope: Scope, query: Query, allowed: AllowedPlaces): Promise<Source> {
  const wanted = { fresh: allowed.onTime.includes('ready'), overdue: allowed.overdue.includes('ready') };
  if (!wanted.fresh && !wanted.overdue) return NOTHING;
  const stream: Stream = { index: 'ready', values: [] };
  const whole = { ids: [], streams: [stream], exact: wanted.fresh && wanted.overdue };
  const queues = whole.exact && termsOn(query, 'queue').length === 0 ? undefined : await allowedQueues(scope, query);
  if (!queues) return whole;

  const ids = await idsByTime(
    scope,
    queues,
    wanted,
    sql`
    SELECT id FROM outdeck.ready WHERE queue = w.queue AND due_at >= w.low AND due_at < w.high ORDER BY due_at DESC`,
  );
  if (ids.length <= FEW) return { ...NOTHING, ids };
  if (wanted.fresh) return whole;
  // What was committed lately is not overdue, unless it was adopted along with an older due time.
  const [recent] = await scope.db.query<{ id: string | null }>(
    sql`SELECT outdeck.first_id_after(${scope.overdueBefore}) AS id`,
  );
  const ceiling = recent?.id ? BigInt(recent.id) : undefined;
  return ceiling && ids.every((id) => id < ceiling) ? { ...whole, streams: [{ ...stream, ceiling }] } : whole;
}

/** Scheduled and retrying messages. Only those whose time has passed can be overdue, and they are seldom many. */
async function timedSource(scope: Scope, query: Query, allowed: AllowedPlaces): Promise<Source> {
  const holds = (['scheduled', 'retrying'] as const).filter(
    (hold) => allowed.onTime.includes(hold) || allowed.overdue.includes(hold),
  );
  const exact = holds.every((hold) => allowed.onTime.includes(hold) && allowed.overdue.includes(hold));
  const whole = { ids: [], streams: holds.map((hold): Stream => ({ index: 'hold', values: [hold] })), exact };
  const queues =
    holds.length === 0 || holds.some((hold) => allowed.onTime.includes(hold))
      ? undefined
      : await allowedQueues(scope, query);
  if (!queues) return whole;
  const ids = await idsByTime(
    scope,
    queues,
    { fresh: false, overdue: true },
    sql`
    SELECT id FROM outdeck.held WHERE queue = w.queue AND until >= w.low AND until < w.high ORDER BY until`,
  );
  return ids.length <= FEW ? { ids, streams: [], exact: ids.length === 0 } : whole;
}

async function sentSource({ db }: Scope, query: Query): Promise<Source> {
  const allowed = allowedProgress(query);
  const over = (...indexes: Stream['index'][]): Source => ({
    ...NOTHING,
    streams: indexes.map((index) => ({ index, values: [] })),
  });
  if (!restrictsProgress(query)) return allowed.length > 0 ? over('sent') : NOTHING;
  const done = allowed.includes('done') ? (['settled'] as const) : [];
  if (allowed.includes('waiting')) return over(...done, allowed.includes('running') ? 'unsettled' : 'waiting');
  const running = allowed.includes('running')
    ? await db.query<{ id: string }>(sql`SELECT id FROM ${runningNow} jobs`)
    : [];
  return { ...over(...done), ids: running.map(({ id }) => BigInt(id)) };
}

/** Where the messages with the allowed statuses are. Undefined if the query allows them all. */
export async function statusSource(scope: Scope, query: Query): Promise<Source | undefined> {
  const allowed = allowedPlaces(query);
  if (!restrictsStatus(query)) return undefined;
  const streams = allowed.onTime.flatMap((place): Stream[] => {
    return ['queued', 'failed', 'blocked', 'consumer', 'discarded'].includes(place)
      ? [{ index: 'hold', values: [place] }]
      : [];
  });
  return unionOf([
    { ...NOTHING, streams },
    await sentSource(scope, query),
    await readySource(scope, query, allowed),
    await timedSource(scope, query, allowed),
  ]);
}

/** Where the messages with an error are, or those of the named groups. */
export async function errorSource(scope: Scope, query: Query, labels?: readonly string[]): Promise<Source> {
  const allowed = allowedPlaces(query);
  const holds = ERROR_HOLDS.filter((hold) => allowed.onTime.includes(hold) || allowed.overdue.includes(hold));
  const groups = labels && (await allErrorGroups(scope));
  if (!groups) return { ids: [], streams: holds.map((hold) => ({ index: 'hold', values: [hold] })), exact: false };
  const streams = groups
    .filter(({ error, hold, queue }) => labels.includes(error) && holds.includes(hold) && allowsQueue(query, queue))
    .map(({ label, hold, queue }): Stream => ({ index: 'group', values: [label, hold, queue] }));
  return { ids: [], streams, exact: true };
}
