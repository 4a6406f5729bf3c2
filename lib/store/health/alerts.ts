import sql from 'sql-template-tag';
import { type Finding, findingId, type Notice } from '@/lib/domain/findings';
import { databaseNow } from '../clock';
import type { Queryable } from '../database';

export interface AlertRow {
  id: string;
  finding: Finding;
  firstSeenAt: Date;
  announced: boolean;
  seenForSeconds: number;
  unseenForSeconds: number;
}

interface NoticeRow {
  id: string;
  channel: string;
  notice: Notice;
  attempts: number;
}

/** A notice that is older than this is given up. */
const keptSince = sql`now() - interval '24 h'`;

/** All of the outbox's alerts, oldest first. */
export function lockAlerts(tx: Queryable, outbox: string): Promise<AlertRow[]> {
  return tx.query<AlertRow>(sql`
    SELECT id, finding, first_seen_at AS "firstSeenAt", announced,
           date_part('epoch', now() - first_seen_at) AS "seenForSeconds",
           date_part('epoch', now() - last_seen_at) AS "unseenForSeconds"
    FROM outdeck.alerts WHERE outbox = ${outbox} ORDER BY first_seen_at FOR UPDATE`);
}

/** An alert stays critical, so that one which goes back and forth is not announced each time. */
export async function recordOpenFindings(tx: Queryable, outbox: string, findings: Finding[]): Promise<void> {
  if (findings.length === 0) return;
  await tx.query(sql`
    INSERT INTO outdeck.alerts AS old (outbox, finding_id, finding, first_seen_at, last_seen_at)
    SELECT ${outbox}, seen.*, now(), now()
    FROM unnest(${findings.map(findingId)}::text[], ${findings.map((finding) => JSON.stringify(finding))}::jsonb[]) seen
    ON CONFLICT (outbox, finding_id) DO UPDATE SET last_seen_at = now(),
      finding = CASE WHEN old.finding ->> 'severity' = 'critical' AND excluded.finding ->> 'severity' <> 'critical'
                THEN old.finding ELSE excluded.finding END`);
}

export interface AlertChanges {
  announced: string[];
  /** Alerts whose finding cannot be checked now. Their absence counts from when it can. */
  hidden: string[];
  closed: string[];
  notices: Notice[];
}

/** Applies the changes to alerts, by id, and queues each notice for each channel. */
export async function saveAlertChanges(tx: Queryable, changes: AlertChanges, channels: string[]): Promise<void> {
  const { announced, hidden, closed, notices } = changes;
  if (announced.length + hidden.length + closed.length === 0) return;
  const now = await databaseNow(tx);
  await tx.records(async ({ alert, alertNotice }) => {
    await alert.updateMany({ where: { id: { in: announced } }, data: { announced: true } });
    await alert.updateMany({ where: { id: { in: hidden } }, data: { lastSeenAt: now } });
    await alert.deleteMany({ where: { id: { in: closed } } });
    await alertNotice.createMany({
      data: notices.flatMap((notice) =>
        channels.map((channel) => ({ channel, notice, createdAt: now, nextAttemptAt: now })),
      ),
    });
  });
}

/** Records an alert that was announced while this database was down, so that it resolves like any other. */
export async function adoptAlert(db: Queryable, { alertId, outbox, finding, openedAt }: Notice): Promise<void> {
  const key = { outbox, findingId: findingId(finding) };
  const update = { id: alertId, announced: true };
  const create = { ...key, ...update, finding, firstSeenAt: openedAt, lastSeenAt: await databaseNow(db) };
  await db.records((prisma) => prisma.alert.upsert({ where: { outbox_findingId: key }, create, update }));
}

/** Takes a channel's next notice for a while. A resolution waits until its opening has been delivered. */
export async function claimNotice(db: Queryable, channel: string, forMs: number): Promise<NoticeRow | undefined> {
  const [claimed] = await db.query<NoticeRow>(sql`
    WITH expired AS (DELETE FROM outdeck.alert_notices WHERE created_at < ${keptSince}),
    next AS (
      SELECT id FROM outdeck.alert_notices due
      WHERE channel = ${channel} AND next_attempt_at <= now() AND created_at >= ${keptSince} AND NOT EXISTS (
        SELECT FROM outdeck.alert_notices earlier
        WHERE channel = due.channel AND id < due.id AND notice ->> 'alertId' = due.notice ->> 'alertId')
      ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED
    )
    UPDATE outdeck.alert_notices claimed SET attempts = attempts + 1, next_attempt_at = now() + ${forMs} * interval '1 ms'
    FROM next WHERE claimed.id = next.id RETURNING claimed.id, channel, notice, attempts`);
  return claimed;
}

export async function noticeDelivered(db: Queryable, id: string): Promise<void> {
  await db.records((prisma) => prisma.alertNotice.deleteMany({ where: { id: BigInt(id) } }));
}

export async function noticeFailed(db: Queryable, id: string, error: string, retryMs: number): Promise<void> {
  const data = { error, nextAttemptAt: new Date(Number(await databaseNow(db)) + retryMs) };
  await db.records((prisma) => prisma.alertNotice.updateMany({ where: { id: BigInt(id) }, data }));
}

interface Undelivered {
  count: number;
  error: string | null;
}

export async function undeliveredNotices(db: Queryable): Promise<Undelivered> {
  const [undelivered] = await db.query<Undelivered>(sql`
    SELECT count(error)::int, max(error) AS error FROM outdeck.alert_notices WHERE created_at >= ${keptSince}`);
  return undelivered as Undelivered;
}
