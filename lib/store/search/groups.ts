import sql from 'sql-template-tag';
import { totalOf } from '@/lib/domain/counts';
import type { Count, Groups } from '@/lib/domain/messages';
import { formatTerm, textWithoutFields } from '@/lib/domain/query/format';
import { parseQuery } from '@/lib/domain/query/parse';
import { type Query, statusFields, withCondition } from '@/lib/domain/query/terms';
import { type Cause, statusOf } from '@/lib/domain/states';
import type { PlaceCount } from '../health/counts';
import { countByPlace } from './counts';
import { allErrorGroups } from './error-groups';
import { countErrorGroups } from './group-counts';
import { isOverdue, messagesWithIds, placeJoin } from './lookups';
import { type GroupKey, withShownLabels } from './masking';
import { findMatches } from './matches';
import { planSearch } from './plan';
import { readMessages, readUnmaskedMessages } from './rows';
import { countIn, sampleMatches } from './sample';
import type { Scope } from './scope';
import { parseIds } from './streams';

const MAX_GROUPS = 100;

/** A group of stuck messages, or a part of one. `id` names its sample. */
interface GroupPart extends Count {
  cause: Cause;
  queue: string;
  error: string | null;
  firstSeen: Date;
  lastSeen: Date;
  id: string;
}

async function overdueParts({ db, overdueBefore }: Scope, counts: PlaceCount[]): Promise<GroupPart[]> {
  const overdue = counts.filter((tally) => tally.overdue);
  if (overdue.length === 0) return [];
  const ready = sql`SELECT id, due_at FROM outdeck.ready WHERE queue = w.queue AND due_at < ${overdueBefore} ORDER BY due_at`;
  const held = sql`SELECT id, until FROM outdeck.held WHERE queue = w.queue AND until < ${overdueBefore} ORDER BY until`;
  const ends = await db.query<Pick<GroupPart, 'queue' | 'id' | 'firstSeen' | 'lastSeen'>>(sql`
    SELECT w.queue, min(id) AS id, min(due_at) AS "firstSeen", max(due_at) AS "lastSeen"
    FROM unnest(${[...new Set(overdue.map(({ queue }) => queue))]}::text[]) w (queue), LATERAL (
      (${ready} LIMIT 1) UNION ALL (${ready} DESC LIMIT 1) UNION ALL (${held} LIMIT 1) UNION ALL (${held} DESC LIMIT 1)
    ) ends GROUP BY w.queue`);
  return ends.map((end) => ({
    ...end,
    ...totalOf(overdue.filter(({ queue }) => queue === end.queue)),
    cause: 'overdue',
    error: null,
  }));
}

/** A queue's blocked messages have no error of their own, so their tally is their group. */
async function blockedPart(scope: Scope, { queue, count }: PlaceCount): Promise<GroupPart[]> {
  const plan = await planSearch(
    scope,
    withCondition(parseQuery('cause:blocked'), { field: 'queue', patterns: [[queue]] }),
  );
  const ends: bigint[] = [];
  for (const order of ['oldest', 'newest'] as const)
    ends.push(...(await findMatches(scope, plan, { order, wanted: 1, bound: Infinity })).ids.slice(0, 1));
  const messages = await readUnmaskedMessages(scope.db, ends);
  return messages.map(({ id, since }, at) => {
    const seen = new Date(since);
    return {
      cause: 'blocked',
      queue,
      error: null,
      count: at === 0 ? count : 0,
      exact: true,
      id,
      firstSeen: seen,
      lastSeen: seen,
    };
  });
}

interface Parts {
  parts: GroupPart[];
  complete: boolean;
}

/** From tallies and indexes alone, which serves any query that asks only about states, causes and queues. */
async function talliedParts(scope: Scope, stuck: Query): Promise<Parts | undefined> {
  const counts = await countByPlace(scope, stuck);
  const errorGroups = counts && (await allErrorGroups(scope));
  if (!counts || !errorGroups) return undefined;
  const failures = (await countErrorGroups(scope, errorGroups, counts)).map(({ hold, ...group }) => ({
    ...group,
    cause: hold as Cause,
  }));
  const parts = [...failures, ...(await overdueParts(scope, counts))];
  const blocked = counts.filter(({ place }) => place === 'blocked').sort((a, b) => b.count - a.count);
  for (const tally of blocked.slice(0, MAX_GROUPS + 1)) parts.push(...(await blockedPart(scope, tally)));
  return { parts, complete: true };
}

async function sampledParts(scope: Scope, stuck: Query): Promise<Parts> {
  const sample = await sampleMatches(scope, stuck);
  const rows = await scope.db.query<
    GroupKey & Pick<GroupPart, 'id' | 'firstSeen' | 'lastSeen'> & { overdue: boolean; ids: string }
  >(sql`
    SELECT p.place AS hold, ${isOverdue(scope.overdueBefore)} AS overdue, m.queue,
           CASE WHEN p.place IN ('failed', 'consumer') THEN p.error_group END AS label,
           string_agg(m.id::text, ',') AS ids, max(m.id) AS id,
           min(coalesce(p.due_at, p.since)) AS "firstSeen", max(coalesce(p.due_at, p.since)) AS "lastSeen"
    FROM ${messagesWithIds(sample.ids)} ${placeJoin} GROUP BY 1, 2, 3, 4`);
  const parts = (await withShownLabels(scope, rows)).flatMap(({ hold, overdue, label, shownLabel, ids, ...part }) => {
    const { cause } = statusOf(hold, overdue);
    return cause ? { ...part, cause, error: shownLabel, ...countIn(sample, parseIds(ids)) } : [];
  });
  return { parts, complete: sample.exact };
}

/** Masking can give several groups one label, and overdue messages lie in two tables. */
function merged(parts: GroupPart[]): GroupPart[] {
  const groups = new Map<string, GroupPart>();
  for (const part of parts) {
    const identity = JSON.stringify([part.cause, part.queue, part.error]);
    const known = groups.get(identity) ?? { ...part, count: 0 };
    groups.set(identity, {
      ...known,
      ...totalOf([known, part]),
      firstSeen: new Date(Math.min(+part.firstSeen, +known.firstSeen)),
      lastSeen: new Date(Math.max(+part.lastSeen, +known.lastSeen)),
    });
  }
  return [...groups.values()].sort((a, b) => b.count - a.count || Number(a.firstSeen) - Number(b.firstSeen));
}

/** The stuck messages that match, by cause, queue and error, the largest group first. */
export async function readGroups(scope: Scope, query: Query): Promise<Groups> {
  const stuck = withCondition(query, { field: 'state', values: ['stuck'] });
  const { parts, complete } = (await talliedParts(scope, stuck)) ?? (await sampledParts(scope, stuck));
  const all = merged(parts);
  const shown = all.slice(0, MAX_GROUPS);
  const samples = await readMessages(
    scope.db,
    shown.map(({ id }) => id),
    scope.masks,
  );
  const narrowing = textWithoutFields(query, ...statusFields, 'queue');
  const groups = shown.flatMap(({ id, firstSeen, lastSeen, ...group }) => {
    const sample = samples.find((message) => message.id === id);
    const error = group.error === null ? '' : formatTerm('group', group.error);
    const terms = ['state:stuck', formatTerm('cause', group.cause), formatTerm('queue', group.queue), error, narrowing];
    const times = { firstSeen: firstSeen.toISOString(), lastSeen: lastSeen.toISOString() };
    return sample ? { ...group, ...times, sample, query: terms.filter(Boolean).join(' ') } : [];
  });
  return { groups, complete: complete && all.length <= MAX_GROUPS };
}
