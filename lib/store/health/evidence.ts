import sql from 'sql-template-tag';
import { lostTooOftenGroups } from '@/lib/domain/failures';
import type { Incident } from '@/lib/domain/health';
import type { Queryable } from '../database';
import { keyHolds } from '../fragments';

export interface StuckSample {
  id: string;
  key: string | null;
  errorGroup: string | null;
  failedInConsumer: boolean;
  /** How many messages wait behind it, up to MAX_BEHIND. */
  behind: number;
}

export const MAX_BEHIND = 1_000;
const SCANNED = 500;

/** For each queue, a message that holds up its key, found among the first few rows that are in trouble. */
export async function sampleBlockers(db: Queryable, queues: string[]): Promise<Map<string, StuckSample>> {
  if (queues.length === 0) return new Map();
  const inTrouble = sql`queue = named.queue AND hold IN ${keyHolds}`;
  const rows = await db.query<StuckSample & { queue: string }>(sql`
    SELECT named.queue, head.id, head.key, head.error_group AS "errorGroup", head.hold = 'consumer' AS "failedInConsumer",
           (SELECT count(*)::int FROM (
              SELECT FROM outdeck.held WHERE ${inTrouble} AND key = head.key AND position > head.position
              ORDER BY position LIMIT ${MAX_BEHIND}) rows) AS behind
    FROM unnest(${queues}::text[]) named (queue),
    LATERAL (
      SELECT * FROM (
        SELECT id, key, position, hold, error_group, count(*) FILTER (WHERE hold = 'blocked') OVER (PARTITION BY key) AS seen
        FROM (
          (SELECT * FROM outdeck.held WHERE ${inTrouble} ORDER BY key, position LIMIT ${SCANNED})
          -- Failures in consumers that hold no key may fill the first rows.
          UNION (SELECT * FROM outdeck.held WHERE hold = 'failed' ORDER BY id DESC LIMIT ${SCANNED})
        ) firsts WHERE queue = named.queue AND (hold <> 'consumer' OR key IS NOT NULL)
      ) keyed WHERE hold <> 'blocked' ORDER BY seen DESC, hold DESC, position LIMIT 1
    ) head`);
  return new Map(rows.map(({ queue, ...sample }) => [queue, sample]));
}

/** The commonest error of each queue among the latest consumer failures. It is the grouped form, free of values. */
export async function commonConsumerErrors(db: Queryable): Promise<Map<string, string>> {
  const rows = await db.query<{ queue: string; error: string }>(sql`
    SELECT queue, mode() WITHIN GROUP (ORDER BY error_group) AS error
    FROM (SELECT queue, error_group FROM outdeck.held WHERE hold = 'consumer' ORDER BY id DESC LIMIT ${SCANNED}) latest
    WHERE error_group IS NOT NULL GROUP BY queue`);
  return new Map(rows.map(({ queue, error }) => [queue, error]));
}

export interface OldTransaction {
  pid: number;
  user: string | null;
  application: string | null;
  /** Null where Postgres hides another role's session. */
  state: string | null;
  seconds: number | null;
  transactionsSince: number;
}

const OLD_SECONDS = 20;
const OLD_TRANSACTIONS = 50_000;

/**
 * The session that most holds back vacuum here, unless it only waits for another's lock.
 * Its statement is left out, because it may quote secrets.
 */
export async function oldestTransaction(db: Queryable): Promise<OldTransaction | undefined> {
  const [oldest] = await db.query<OldTransaction>(sql`
    SELECT * FROM (
      SELECT pid, usename AS "user", nullif(application_name, '') AS application, state,
             date_part('epoch', now() - xact_start) AS seconds,
             greatest(age(backend_xmin), age(backend_xid)) AS "transactionsSince"
      FROM pg_stat_activity
      WHERE datname = current_database() AND usename IS NOT NULL AND query !~* '^\\s*vacuum'
        AND (backend_xmin IS NOT NULL OR backend_xid IS NOT NULL) AND wait_event_type IS DISTINCT FROM 'Lock'
    ) open
    WHERE coalesce(seconds > ${OLD_SECONDS}, "transactionsSince" > ${OLD_TRANSACTIONS})
    ORDER BY "transactionsSince" DESC, seconds DESC LIMIT 1`);
  return oldest;
}

export interface PreparedTransaction {
  /** The transaction's name as a SQL literal. */
  gid: string;
  owner: string;
  database: string;
  preparedAt: Date;
  /** How many old ones there are, this one included. */
  count: number;
}

/** A prepared transaction belongs to no session, so `oldestTransaction` misses it, and it survives a restart. */
export async function oldestPreparedTransaction(db: Queryable): Promise<PreparedTransaction | undefined> {
  const [oldest] = await db.query<PreparedTransaction>(sql`
    SELECT quote_literal(gid) AS gid, owner, database, prepared AS "preparedAt", count(*) OVER ()::int AS count
    FROM pg_prepared_xacts
    WHERE database = current_database()
      AND (prepared < now() - ${OLD_SECONDS} * interval '1 s' OR age(transaction) > ${OLD_TRANSACTIONS})
    ORDER BY prepared LIMIT 1`);
  return oldest;
}

/** The latest losses in Redis, newest first. */
export async function recentIncidents(db: Queryable, { leftStuck = false } = {}): Promise<Incident[]> {
  const rows = await db.query<Omit<Incident, 'noticedAt'> & { noticedAt: Date }>(sql`
    SELECT loss.id::text, noticed_at AS "noticedAt", queue, messages, resent
    FROM outdeck.incidents loss WHERE NOT (resent AND ${leftStuck}) ORDER BY loss.id DESC LIMIT 100`);
  return rows.map((row) => ({ ...row, noticedAt: row.noticedAt.toISOString() }));
}

export interface QueueLoss {
  queue: string;
  messages: number;
  noticedAt: Date;
}

/** What each queue lost and is being sent again since a time, largest first. */
export function lossesSince(db: Queryable, since: Date): Promise<QueueLoss[]> {
  return db.query<QueueLoss>(sql`
    SELECT queue, sum(messages)::float8 AS messages, max(noticed_at) AS "noticedAt"
    FROM outdeck.incidents WHERE resent AND noticed_at > ${since} GROUP BY queue ORDER BY 2 DESC, queue`);
}

/** For each queue that still has messages which a loss left stuck, the latest such loss. The largest comes first. */
export async function lossesLeftStuck(db: Queryable): Promise<Incident[]> {
  const losses = await recentIncidents(db, { leftStuck: true });
  if (losses.length === 0) return [];
  const rows = await db.query<{ queue: string }>(sql`
    SELECT DISTINCT named.queue FROM unnest(${losses.map(({ queue }) => queue)}::text[]) named (queue), LATERAL (
      SELECT FROM outdeck.held WHERE error_group = ANY(${lostTooOftenGroups()}::text[]) AND hold = 'failed' AND queue = named.queue
      ORDER BY error_group LIMIT 1) one`);
  return rows
    .flatMap(({ queue }) => losses.find((loss) => loss.queue === queue) ?? [])
    .sort((a, b) => b.messages - a.messages);
}

/** Changes whenever someone acts on the outbox. */
export async function lastAuditId(db: Queryable): Promise<string | null> {
  const [row] = await db.query<{ id: string | null }>(sql`SELECT max(id) AS id FROM outdeck.audit`);
  return row?.id ?? null;
}

interface PostgresSetup {
  version: number;
  encoding: string;
  readOnly: boolean;
  autovacuum: boolean;
  role: string;
  /** Outdeck's tables on which the role lacks a right. */
  forbidden: string[];
  now: Date;
}

export async function readPostgresSetup(db: Queryable): Promise<PostgresSetup> {
  const [setup] = await db.query<PostgresSetup>(sql`
    SELECT current_setting('server_version_num')::int / 10000 AS version, current_setting('server_encoding') AS encoding,
           current_setting('transaction_read_only')::boolean AS "readOnly",
           current_setting('autovacuum')::boolean AS autovacuum, quote_ident(current_user) AS role, now(),
           ARRAY(
             SELECT DISTINCT relname::text FROM pg_class, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) privilege
             WHERE relnamespace = to_regnamespace('outdeck') AND relkind = 'r' AND NOT has_table_privilege(oid, privilege)
           ) AS forbidden`);
  return setup as PostgresSetup;
}
