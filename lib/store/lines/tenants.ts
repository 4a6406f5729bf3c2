import sql, { type Sql } from 'sql-template-tag';
import { lowerBound } from '@/lib/domain/counts';
import type { Tenants, TenantView } from '@/lib/domain/lines';
import type { Count } from '@/lib/domain/messages';
import { MASK } from '@/lib/domain/payloads/mask';
import { formatTerm } from '@/lib/domain/query/format';
import { parseQuery } from '@/lib/domain/query/parse';
import { type Query, withCondition } from '@/lib/domain/query/terms';
import { tenantPauses } from '../clock';
import type { Queryable } from '../database';
import { messagesWithIds, placeJoin } from '../search/lookups';
import { visibleNames } from '../search/masking';
import { findMatches } from '../search/matches';
import { isKnownName } from '../search/names';
import { planSearch } from '../search/plan';
import { countIn, sampleMatches } from '../search/sample';
import type { Scope } from '../search/scope';
import { parseIds } from '../search/streams';

const LARGEST = 10;
const MAX_PAUSED = 50;
const COUNTED_PER_LINE = 5_000;
/** How many messages the search for a tenant's oldest may look at. */
const SEARCHED = 1_000;

export interface PausedTenant {
  tenant: string;
  at: Date;
  until: Date | null;
  by: string;
  reason: string | null;
}

const pauseColumns = sql`tenant, paused_at AS at, paused_until AS until, paused_by AS by, reason`;

/** For each queue that has paused tenants, the one that was paused first, and how many there are. */
export async function readFirstPauses(db: Queryable): Promise<Map<string, PausedTenant & { count: number }>> {
  const rows = await db.query<PausedTenant & { queue: string; count: number }>(sql`
    SELECT DISTINCT ON (queue) queue, ${pauseColumns}, count(*) OVER (PARTITION BY queue)::int AS count
    FROM ${tenantPauses} ORDER BY queue, paused_at`);
  return new Map(rows.map(({ queue, ...first }) => [queue, first]));
}

/** The backlog of each tenant that a sample of the matches meets, largest first. */
async function sampleBacklogs(scope: Scope, due: Query): Promise<{ backlogs: Map<string, Count>; exact: boolean }> {
  const sample = await sampleMatches(scope, due);
  const rows = await scope.db.query<{ tenant: string; ids: string }>(sql`
    SELECT tenant, string_agg(m.id::text, ',') AS ids FROM ${messagesWithIds(sample.ids)} WHERE tenant IS NOT NULL GROUP BY tenant`);
  const counts = rows.map(({ tenant, ids }) => [tenant, countIn(sample, parseIds(ids))] as const);
  counts.sort(([a, x], [b, y]) => y.count - x.count || a.localeCompare(b));
  return { backlogs: new Map(counts), exact: sample.exact };
}

/** The length of the tenant's own line, and since when its oldest due message has waited, there or elsewhere. */
async function readLine(
  scope: Scope,
  queue: string,
  due: Query,
  tenant: string,
): Promise<{ length: number; since: Date | null }> {
  const plan = await planSearch(scope, withCondition(due, { field: 'tenant', patterns: [[tenant]] }));
  const { ids } = await findMatches(scope, plan, { order: 'oldest', wanted: 1, bound: SEARCHED });
  const line = (limit: number): Sql => sql`
    SELECT since FROM outdeck.held WHERE hold = 'queued' AND queue = ${queue} AND line = ${`t${tenant}`}
    ORDER BY line, position LIMIT ${limit}`;
  const [row] = await scope.db.query<{ length: number; since: Date | null }>(sql`
    SELECT (SELECT count(*)::int FROM (${line(COUNTED_PER_LINE)}) counted) AS length,
           least((${line(1)}), (SELECT min(p.due_at) FROM ${messagesWithIds(ids)} ${placeJoin})) AS since`);
  return row ?? { length: 0, since: null };
}

export async function readTenants(scope: Scope, queue: string, reader: string): Promise<Tenants> {
  const due = parseQuery(
    `${formatTerm('queue', queue)} -state:sent,discarded -cause:failed,blocked,consumer -waiting:scheduled,retrying`,
  );
  const { backlogs, exact } = await sampleBacklogs(scope, due);
  const largest = [...backlogs.keys()].slice(0, LARGEST);
  const pauses = await scope.db.query<PausedTenant>(sql`
    SELECT ${pauseColumns} FROM ${tenantPauses} WHERE queue = ${queue}
    ORDER BY tenant = ANY (${largest}::text[]) DESC, paused_at LIMIT ${MAX_PAUSED}`);
  const names = [...new Set([...largest, ...pauses.map(({ tenant }) => tenant)])];
  const visible = await visibleNames(scope, 'tenant', names);

  const items: TenantView[] = [];
  for (const tenant of names) {
    const { length, since } = await readLine(scope, queue, due, tenant);
    const sampled = backlogs.get(tenant) ?? (exact ? { count: 0, exact } : lowerBound(0));
    const backlog = length > sampled.count ? lowerBound(length) : sampled;
    const pause = pauses.find((own) => own.tenant === tenant);
    // With no message left to tell, a name may be a masked value. Whoever paused it knows it, and may resume it.
    const isHidden =
      !visible.includes(tenant) && (pause?.by !== reader || (await isKnownName(scope.db, 'tenant', tenant)));
    const unknownLag = backlog.count > 0 ? null : 0;
    items.push({
      tenant: isHidden ? MASK : tenant,
      backlog,
      lagSeconds: since ? Math.max(0, Number(scope.now) - Number(since)) / 1000 : unknownLag,
      pause: pause ? { by: pause.by, reason: pause.reason, until: pause.until?.toISOString() ?? null } : null,
    });
  }
  items.sort((a, b) => b.backlog.count - a.backlog.count);
  return { items, complete: exact && backlogs.size <= LARGEST && pauses.length < MAX_PAUSED };
}
