import sql, { type Sql } from 'sql-template-tag';
import type { Policy, Retention } from '@/lib/domain/retention';
import type { Stop } from '@/lib/domain/seen';
import { databaseNow, FINITE_TIME } from '../clock';
import type { Queryable, Transaction } from '../database';

export function readPolicy(db: Queryable): Promise<Policy> {
  return db.records(async ({ retention, retentionRule }) => ({
    ...(await retention.findFirstOrThrow({ select: { keepSeconds: true } })),
    rules: await retentionRule.findMany({ select: { pattern: true, keepSeconds: true }, orderBy: { pattern: 'asc' } }),
  }));
}

export async function readHold(db: Queryable): Promise<Stop | null> {
  const where = { heldUntil: { gt: await databaseNow(db) } };
  return db.records(async ({ retention }) => {
    const held = await retention.findFirst({ where, select: { heldBy: true, holdReason: true } });
    if (!held) return null;
    const timed = await retention.findFirst({ where: { heldUntil: FINITE_TIME }, select: { heldUntil: true } });
    return { by: held.heldBy, reason: held.holdReason, until: timed?.heldUntil?.toISOString() ?? null };
  });
}

type HistorySize = Pick<Retention, 'bytes' | 'sent' | 'discarded' | 'oldestAt'>;

async function readHistorySize(db: Queryable): Promise<HistorySize> {
  const tally = (place: string): Sql =>
    sql`(SELECT coalesce(sum(delta), 0) FROM outdeck.tallies WHERE place = ${place})`;
  const [row] = await db.query<{ size: HistorySize }>(sql`
    SELECT json_build_object(
      'bytes', (SELECT sum(pg_total_relation_size(name)) FROM unnest('{outdeck.messages,outdeck.ready,outdeck.held,outdeck.sent,outdeck.steps}'::regclass[]) name),
      'sent', ${tally('sent')}, 'discarded', ${tally('discarded')},
      'oldestAt', (SELECT sent_at FROM outdeck.sent ORDER BY id LIMIT 1)
    ) AS size`);
  return row?.size as HistorySize;
}

export async function readRetention(db: Queryable): Promise<Retention> {
  const { lastPassAt, lastPassDeleted } = await db.records(({ retention }) =>
    retention.findFirstOrThrow({ select: { lastPassAt: true, lastPassDeleted: true } }),
  );
  return {
    ...(await readPolicy(db)),
    hold: await readHold(db),
    lastPass: lastPassAt && { at: lastPassAt.toISOString(), deleted: lastPassDeleted ?? 0 },
    ...(await readHistorySize(db)),
  };
}

/** Sets a pattern's period, or without a pattern the default one. */
export function savePeriod(db: Queryable, pattern: string | undefined, keepSeconds: number): Promise<unknown> {
  return db.records(async ({ retention, retentionRule }) => {
    if (pattern === undefined) return retention.updateMany({ data: { keepSeconds } });
    return retentionRule.upsert({ where: { pattern }, create: { pattern, keepSeconds }, update: { keepSeconds } });
  });
}

export async function deleteRule(db: Queryable, pattern: string): Promise<void> {
  await db.records(({ retentionRule }) => retentionRule.deleteMany({ where: { pattern } }));
}

export async function saveHold(
  tx: Transaction,
  by: string,
  reason: string | undefined,
  until: Date | null,
): Promise<void> {
  const data = { heldUntil: until, heldBy: by, holdReason: reason ?? null };
  await tx.records(({ retention }) => retention.updateMany({ data }));
  if (!until) await tx.query(sql`UPDATE outdeck.retention SET held_until = 'infinity'`);
}

export async function endHold(db: Queryable): Promise<void> {
  await db.records(({ retention }) => retention.updateMany({ data: { heldUntil: null } }));
}

export async function recordPass(db: Queryable, deleted: number): Promise<void> {
  const data = { lastPassAt: await databaseNow(db), lastPassDeleted: deleted };
  await db.records(({ retention }) => retention.updateMany({ data }));
}
