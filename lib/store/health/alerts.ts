import sql, { raw, type Sql } from 'sql-template-tag';
import type { Notice } from '@/lib/domain/alerts';
import { type Finding, findingId } from '@/lib/domain/findings';
import type { Queryable } from '../database';

export interface AlertRow {
  id: string;
  finding: Finding;
  firstSeenAt: Date;
  announced: boolean;
  /** It was a warning until now, and is critical. */
  hasWorsened: boolean;
  seenForSeconds: number;
  unseenForSeconds: number;
}

interface NoticeRow {
  id: string;
  channel: string;
  notice: Notice;
  attempts: number;
}

const NOTICE_KEPT = sql`interval '24 h'`;

/** Notes that these findings are open now, and gives all of the outbox's alerts, locked. */
export async function sightFindings(tx: Queryable, outbox: string, findings: Finding[]): Promise<AlertRow[]> {
  const isCritical = (finding: string): Sql => raw(`${finding} ->> 'severity' = 'critical'`);
  const warnings = await tx.query<{ id: string }>(sql`
    SELECT id FROM outdeck.alerts WHERE outbox = ${outbox} AND NOT ${isCritical('finding')} FOR UPDATE`);
  if (findings.length > 0) {
    // An alert stays critical, so that one which wavers is not announced each time.
    await tx.query(sql`
      INSERT INTO outdeck.alerts AS old (outbox, finding_id, finding, first_seen_at, last_seen_at)
      SELECT ${outbox}, seen.*, now(), now()
      FROM unnest(${findings.map(findingId)}::text[], ${findings.map((finding) => JSON.stringify(finding))}::jsonb[]) seen
      ON CONFLICT (outbox, finding_id) DO UPDATE SET last_seen_at = now(),
        finding = CASE WHEN ${isCritical('old.finding')} AND NOT ${isCritical('excluded.finding')}
                  THEN old.finding ELSE excluded.finding END`);
  }
  return tx.query<AlertRow>(sql`
    SELECT id, finding, first_seen_at AS "firstSeenAt", announced,
           id = ANY (${warnings.map(({ id }) => id)}::uuid[]) AND ${isCritical('finding')} AS "hasWorsened",
           date_part('epoch', now() - first_seen_at) AS "seenForSeconds",
           date_part('epoch', now() - last_seen_at) AS "unseenForSeconds"
    FROM outdeck.alerts WHERE outbox = ${outbox} ORDER BY first_seen_at FOR UPDATE`);
}

export async function markAnnounced(tx: Queryable, id: string): Promise<void> {
  await tx.query(sql`UPDATE outdeck.alerts SET announced = true WHERE id = ${id}`);
}

/** Records an alert that was announced while this database was away, so that it resolves like any other. */
export async function adoptAlert(db: Queryable, { alertId, outbox, finding, openedAt }: Notice): Promise<void> {
  await db.query(sql`
    INSERT INTO outdeck.alerts (id, outbox, finding_id, finding, first_seen_at, last_seen_at, announced)
    VALUES (${alertId}, ${outbox}, ${findingId(finding)}, ${JSON.stringify(finding)}, ${openedAt}, now(), true)
    ON CONFLICT (outbox, finding_id) DO UPDATE SET id = excluded.id, announced = true`);
}

/** For a finding that cannot be seen now: its absence counts from when it can. */
export async function keepAlert(tx: Queryable, id: string): Promise<void> {
  await tx.query(sql`UPDATE outdeck.alerts SET last_seen_at = now() WHERE id = ${id}`);
}

export async function forgetAlert(tx: Queryable, id: string): Promise<void> {
  await tx.query(sql`DELETE FROM outdeck.alerts WHERE id = ${id}`);
}

export async function addNotice(tx: Queryable, channels: string[], notice: Notice): Promise<void> {
  await tx.query(sql`
    INSERT INTO outdeck.alert_notices (channel, notice) SELECT unnest(${channels}::text[]), ${JSON.stringify(notice)}::jsonb`);
}

/** Takes a channel's next notice for a while. A resolution waits until its opening has been delivered. */
export async function claimNotice(db: Queryable, channel: string, forMs: number): Promise<NoticeRow | undefined> {
  const [claimed] = await db.query<NoticeRow>(sql`
    WITH expired AS (DELETE FROM outdeck.alert_notices WHERE created_at < now() - ${NOTICE_KEPT}),
    next AS (
      SELECT id FROM outdeck.alert_notices due
      WHERE channel = ${channel} AND next_attempt_at <= now() AND created_at >= now() - ${NOTICE_KEPT} AND NOT EXISTS (
        SELECT FROM outdeck.alert_notices earlier
        WHERE channel = due.channel AND id < due.id AND notice ->> 'alertId' = due.notice ->> 'alertId')
      ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED
    )
    UPDATE outdeck.alert_notices claimed SET attempts = attempts + 1, next_attempt_at = now() + ${forMs} * interval '1 ms'
    FROM next WHERE claimed.id = next.id RETURNING claimed.id, channel, notice, attempts`);
  return claimed;
}

export async function noticeDelivered(db: Queryable, id: string): Promise<void> {
  await db.query(sql`DELETE FROM outdeck.alert_notices WHERE id = ${id}`);
}

export async function noticeFailed(db: Queryable, id: string, error: string, retryMs: number): Promise<void> {
  await db.query(sql`
    UPDATE outdeck.alert_notices SET error = ${error}, next_attempt_at = now() + ${retryMs} * interval '1 ms' WHERE id = ${id}`);
}

export async function undeliveredNotices(db: Queryable): Promise<{ count: number; error: string | null }> {
  const [row] = await db.query<{ count: number; error: string | null }>(sql`
    SELECT count(*)::int AS count, max(error) AS error FROM outdeck.alert_notices
    WHERE error IS NOT NULL AND created_at >= now() - ${NOTICE_KEPT}`);
  return row ?? { count: 0, error: null };
}
