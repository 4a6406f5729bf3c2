import sql from 'sql-template-tag';
import type { Count, Groups } from '@/lib/domain/messages';
import { formatTerm, textWithoutFields } from '@/lib/domain/query/format';
import { parseQuery } from '@/lib/domain/query/parse';
import { type Query, withCondition } from '@/lib/domain/query/terms';
import { type Cause, type StoredPlace, statusOf } from '@/lib/domain/states';
import { type Cell, censusOf, totalOf } from './counts';
import { allErrorGroups, type ErrorGroup } from './error-groups';
import { byId, isOverdue, placeJoin } from './lookups';
import { findMatches } from './matches';
import { planSearch } from './plan';
import { readMessages, readUnmaskedMessages, withShownErrors } from './rows';
import type { Scope } from './scope';
import { surveyed, surveyMatches } from './survey';

const COUNTED_IN_ALL = 60_000;
const COUNTED_PER_GROUP = 10_000;

/** A group of stuck messages, or a part of one. `id` names its sample. */
export interface GroupPart extends Count {
  cause: Cause;
  queue: string;
  error: string | null;
  firstSeen: Date;
  lastSeen: Date;
  id: string;
}

/** Counts each group up to a bound. Those that pass it share the rest of their queue's exact tally. */
export async function failureParts({ db }: Scope, cells: Cell[], all: ErrorGroup[]): Promise<GroupPart[]> {
  const cellOf = ({ queue, hold }: ErrorGroup): Cell | undefined =>
    cells.find((cell) => cell.queue === queue && cell.place === hold);
  const groups = all.filter((group) => (group.hold === 'failed' || group.hold === 'consumer') && cellOf(group));
  if (groups.length === 0) return [];
  const bound = Math.min(COUNTED_PER_GROUP, Math.ceil(COUNTED_IN_ALL / groups.length));
  const members = sql`SELECT id, since FROM outdeck.held WHERE error_group = ANY(ARRAY[g.label]) AND hold = g.hold AND queue = g.queue`;
  const rows = await db.query<{ count: number; guess: number; id: string; firstSeen: Date; lastSeen: Date }>(sql`
    SELECT newest.count, newest.high AS id, least(newest.first, oldest.since) AS "firstSeen", newest.last AS "lastSeen",
           newest.count::float8 * (newest.high - oldest.id + 1) / (newest.high - newest.low + 1) AS guess
    FROM unnest(${groups.map(({ label }) => label)}::text[], ${groups.map(({ hold }) => hold)}::outdeck.hold[],
                ${groups.map(({ queue }) => queue)}::text[]) WITH ORDINALITY g (label, hold, queue, nth),
    LATERAL (${members} ORDER BY error_group, id LIMIT 1) oldest,
    LATERAL (
      SELECT count(*)::int, min(id) AS low, max(id) AS high, min(since) AS first, max(since) AS last
      FROM (${members} ORDER BY error_group DESC, id DESC LIMIT ${bound}) counted
    ) newest ORDER BY g.nth`);

  const counted = groups.flatMap((group, at) => (rows[at] ? { group, cell: cellOf(group), ...rows[at] } : []));
  return counted.map(({ group: { hold, queue, error }, cell, guess, ...row }) => {
    const part = { ...row, cause: hold as Cause, queue, error, exact: true };
    if (row.count < bound || !cell) return part;
    const siblings = counted.filter((other) => other.cell === cell);
    const large = siblings.filter((other) => other.count >= bound);
    const rest = cell.count - siblings.reduce((sum, { count }) => sum + (count < bound ? count : 0), 0);
    const share = guess / large.reduce((sum, other) => sum + other.guess, 0);
    return { ...part, count: Math.max(bound, Math.round(rest * share)), exact: large.length === 1 };
  });
}

export async function overdueParts({ db, overdueBefore }: Scope, cells: Cell[]): Promise<GroupPart[]> {
  const overdue = cells.filter((cell) => cell.overdue);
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
export async function blockedPart(scope: Scope, { queue, count }: Cell): Promise<GroupPart[]> {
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

const MAX_GROUPS = 100;
const SURVEY_BOUND = 5_000;

interface Parts {
  parts: GroupPart[];
  complete: boolean;
}

/** From tallies and indexes alone, which serves any query that asks only about states, causes and queues. */
async function talliedParts(scope: Scope, stuck: Query): Promise<Parts | undefined> {
  const cells = await censusOf(scope, stuck);
  const errorGroups = cells && (await allErrorGroups(scope));
  if (!cells || !errorGroups) return undefined;
  const parts = [...(await failureParts(scope, cells, errorGroups)), ...(await overdueParts(scope, cells))];
  const blocked = cells.filter(({ place }) => place === 'blocked').sort((a, b) => b.count - a.count);
  for (const cell of blocked.slice(0, MAX_GROUPS + 1)) parts.push(...(await blockedPart(scope, cell)));
  return { parts, complete: true };
}

async function surveyedParts(scope: Scope, stuck: Query): Promise<Parts> {
  const survey = await surveyMatches(scope, stuck, SURVEY_BOUND);
  const { from, count } = surveyed(survey);
  const rows = await scope.db.query<
    Omit<GroupPart, 'cause' | 'exact'> & { place: StoredPlace; overdue: boolean; size: number }
  >(sql`
    SELECT grouped.*, sample.size FROM (
      SELECT p.place, ${isOverdue(scope.overdueBefore)} AS overdue, m.queue,
             CASE WHEN p.place IN ('failed', 'consumer') THEN p.error_group END AS error, ${count} AS count, max(m.id) AS id,
             min(coalesce(p.due_at, p.since)) AS "firstSeen", max(coalesce(p.due_at, p.since)) AS "lastSeen"
      FROM ${from} ${placeJoin} GROUP BY 1, 2, 3, 4
    ) grouped, LATERAL ${byId('messages', 'size', 'grouped.id')} sample`);
  const parts = (await withShownErrors(scope.db, rows, scope.masks)).flatMap(({ place, overdue, size, ...part }) => {
    const { cause } = statusOf(place, overdue);
    return cause ? { ...part, cause, exact: survey.exact } : [];
  });
  return { parts, complete: survey.exact };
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
  const { parts, complete } = (await talliedParts(scope, stuck)) ?? (await surveyedParts(scope, stuck));
  const all = merged(parts);
  const shown = all.slice(0, MAX_GROUPS);
  const samples = await readMessages(
    scope.db,
    shown.map(({ id }) => id),
    scope.masks,
  );
  const narrowing = textWithoutFields(query, 'state', 'cause', 'waiting', 'queue');
  const groups = shown.flatMap(({ id, firstSeen, lastSeen, ...group }) => {
    const sample = samples.find((message) => message.id === id);
    const error = group.error === null ? '' : formatTerm('group', group.error);
    const terms = ['state:stuck', formatTerm('cause', group.cause), formatTerm('queue', group.queue), error, narrowing];
    const times = { firstSeen: firstSeen.toISOString(), lastSeen: lastSeen.toISOString() };
    return sample ? { ...group, ...times, sample, query: terms.filter(Boolean).join(' ') } : [];
  });
  return { groups, complete: complete && all.length <= MAX_GROUPS };
}
