import sql from 'sql-template-tag';
import type { Groups } from '@/lib/domain/messages';
import { formatTerm, textWithoutFields } from '@/lib/domain/query/format';
import { type Standing, standings } from '@/lib/domain/query/standings';
import { type Query, withCondition } from '@/lib/domain/query/terms';
import { censusOf, totalOf } from './counts';
import { allErrorGroups } from './error-groups';
import { blockedPart, failureParts, type GroupPart, overdueParts } from './group-counts';
import { byId, placeJoin, standingAt } from './lookups';
import { withShownErrors } from './payloads';
import { readMessages } from './rows';
import type { Scope } from './scope';
import { surveyed, surveyMatches } from './survey';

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
  const blocked = cells.filter(({ standing }) => standing === 'blocked').sort((a, b) => b.count - a.count);
  for (const cell of blocked.slice(0, MAX_GROUPS + 1)) parts.push(...(await blockedPart(scope, cell)));
  return { parts, complete: true };
}

async function surveyedParts(scope: Scope, stuck: Query): Promise<Parts> {
  const survey = await surveyMatches(scope, stuck, SURVEY_BOUND);
  const { from, count } = surveyed(survey);
  const rows = await scope.db.query<Omit<GroupPart, 'cause' | 'exact'> & { standing: Standing; size: number }>(sql`
    SELECT grouped.*, sample.size FROM (
      SELECT ${standingAt(scope.overdueBefore)} AS standing, m.queue,
             CASE WHEN p.place IN ('failed', 'consumer') THEN p.error_group END AS error, ${count} AS count, max(m.id) AS id,
             min(coalesce(p.due_at, p.since)) AS "firstSeen", max(coalesce(p.due_at, p.since)) AS "lastSeen"
      FROM ${from} ${placeJoin} GROUP BY 1, 2, 3
    ) grouped, LATERAL ${byId('messages', 'size', 'grouped.id')} sample`);
  const parts = (await withShownErrors(scope.db, rows, scope.masks)).flatMap(({ standing, size, ...part }) => {
    const { cause } = standings[standing];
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
