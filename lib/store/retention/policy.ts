import sql from 'sql-template-tag';
import type { Retention } from '@/lib/domain/retention';
import type { Queryable } from '../database';
import { endAfter } from '../fragments';
import { likeOf } from '../search/names';

export async function readRetention(db: Queryable): Promise<Retention> {
  const tally = (place: string) => sql`(SELECT coalesce(sum(delta), 0) FROM outdeck.tallies WHERE place = ${place})`;
  const [row] = await db.query<{ retention: Retention }>(sql`
    SELECT json_build_object(
      'keepSeconds', keep_seconds,
      'rules', ARRAY(SELECT json_build_object('pattern', pattern, 'keepSeconds', r.keep_seconds) FROM outdeck.retention_rules r ORDER BY pattern),
      'hold', CASE WHEN held_until > now() THEN json_build_object('by', held_by, 'reason', hold_reason, 'until', nullif(held_until, 'infinity')) END,
      'lastPass', CASE WHEN last_pass_at IS NOT NULL THEN json_build_object('at', last_pass_at, 'deleted', last_pass_deleted) END,
      'bytes', (SELECT sum(pg_total_relation_size(name)) FROM unnest('{outdeck.messages,outdeck.ready,outdeck.held,outdeck.sent,outdeck.steps}'::regclass[]) name),
      'sent', ${tally('sent')}, 'discarded', ${tally('discarded')},
      'oldestAt', (SELECT sent_at FROM outdeck.sent ORDER BY id LIMIT 1)
    ) AS retention FROM outdeck.retention`);
  return row?.retention as Retention;
}

export async function setKeep(db: Queryable, pattern: string | undefined, seconds: number): Promise<void> {
  await db.query(
    pattern === undefined
      ? sql`UPDATE outdeck.retention SET keep_seconds = ${seconds}`
      : sql`INSERT INTO outdeck.retention_rules VALUES (${pattern}, ${likeOf(pattern.split('*'))}, ${seconds})
            ON CONFLICT (pattern) DO UPDATE SET keep_seconds = excluded.keep_seconds`,
  );
}

export async function deleteRule(db: Queryable, pattern: string): Promise<boolean> {
  return (await db.query(sql`DELETE FROM outdeck.retention_rules WHERE pattern = ${pattern} RETURNING 1`)).length > 0;
}

export async function startHold(
  db: Queryable,
  by: string,
  reason: string | undefined,
  forMs: number | undefined,
): Promise<void> {
  await db.query(
    sql`UPDATE outdeck.retention SET held_until = ${endAfter(forMs)}, held_by = ${by}, hold_reason = ${reason ?? null}`,
  );
}

export async function endHold(db: Queryable): Promise<boolean> {
  return (
    (await db.query(sql`UPDATE outdeck.retention SET held_until = NULL WHERE held_until > now() RETURNING 1`)).length >
    0
  );
}

export async function recordPass(db: Queryable, deleted: number): Promise<void> {
  await db.query(sql`UPDATE outdeck.retention SET last_pass_at = now(), last_pass_deleted = ${deleted}`);
}
