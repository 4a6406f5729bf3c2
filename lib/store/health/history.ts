import sql, { type Sql } from 'sql-template-tag';
import type { Queryable } from '../database';

export interface HistoryStep {
  /** Counted from the chart's start. */
  index: number;
  arrived: number;
  sent: number;
  oldestDueAt: Date | null;
  peakLagSeconds: number | null;
  /** Messages by latency bucket. */
  latency: number[];
}

export interface Period {
  since: Date;
  until: Date;
}

/** A row moves to each step once it is this old. The last tier's age is when it expires. */
const TIERS = [
  { step: 10, afterSeconds: 40 },
  { step: 300, afterSeconds: 3_900 },
  { step: 3_600, afterSeconds: 90_000 },
];
export const STORED_STEPS = [0, ...TIERS.map(({ step }) => step)];
const expired = sql`now() - interval '8 days'`;
const FOLDED_AT_ONCE = 20_000;
/** A longer silence than this ends a period of presence. */
export const PRESENCE_GAP_SECONDS = 12;

/** Sums the rows of `source` by its column `slot` and the given others, adding latencies bucket by bucket. */
function summed(source: Sql, keys: Sql): Sql {
  return sql`
    SELECT ${keys}, sum(arrived) AS arrived, sum(sent) AS sent, min(oldest_due_at) AS oldest_due_at,
           max(peak) AS peak, array_agg(messages::int ORDER BY bucket) FILTER (WHERE bucket > 0) AS latency
    FROM (
      SELECT ${keys}, bucket, sum(messages) AS messages,
             sum(arrived) FILTER (WHERE bucket = 0) AS arrived, sum(sent) FILTER (WHERE bucket = 0) AS sent,
             min(oldest_due_at) AS oldest_due_at,
             max(coalesce(peak_lag_seconds, date_part('epoch', at - oldest_due_at))) FILTER (WHERE bucket = 0) AS peak
      FROM ${source}, LATERAL (SELECT messages, n - 1 AS bucket FROM unnest(0 || latency) WITH ORDINALITY each (messages, n)) b
      GROUP BY ${keys}, bucket
    ) buckets GROUP BY ${keys}`;
}

/** What was relayed in each step since `start`, from folded and unfolded rows alike. */
export function readHistory(db: Queryable, start: Date, stepSeconds: number, queue?: string): Promise<HistoryStep[]> {
  const rows = sql`(
    SELECT *, floor(date_part('epoch', at - ${start}::timestamptz) / ${stepSeconds})::int AS index FROM outdeck.rollups
    WHERE step_seconds = ANY (${STORED_STEPS}::int[]) AND at >= ${start}
      AND (${queue ?? null}::text IS NULL OR queue = ${queue ?? null})
  ) rows`;
  return db.query<HistoryStep>(sql`
    SELECT index, arrived::float8, sent::float8, oldest_due_at AS "oldestDueAt", peak AS "peakLagSeconds",
           coalesce(latency, '{}') AS latency
    FROM (${summed(rows, sql`index`)}) steps`);
}

export async function recentLatency(db: Queryable, seconds: number): Promise<number[]> {
  const rows = await db.query<{ messages: number }>(sql`
    SELECT sum(messages)::float8 AS messages FROM outdeck.rollups, unnest(latency) WITH ORDINALITY each (messages, bucket)
    WHERE step_seconds = 0 AND at >= now() - ${seconds} * interval '1 s' GROUP BY bucket ORDER BY bucket`);
  return rows.map(({ messages }) => messages);
}

/**
 * Moves a table's aged rows into wider steps and drops the expired. `insertSums` adds up the rows of `taken` by their
 * column `slot`. Says whether more is left to fold.
 */
export async function foldTiers(db: Queryable, table: Sql, insertSums: (step: number) => Sql): Promise<boolean> {
  let more = false;
  for (const [tier, { step, afterSeconds }] of TIERS.entries()) {
    const slotOf = (time: Sql): Sql => sql`date_bin(${step} * interval '1 s', ${time}, 'epoch')`;
    const [folded] = await db.query<{ rows: number }>(sql`
      WITH aged AS (
        SELECT id FROM ${table}
        WHERE step_seconds = ${STORED_STEPS[tier]} AND at < ${slotOf(sql`now() - ${afterSeconds} * interval '1 s'`)}
        ORDER BY at LIMIT ${FOLDED_AT_ONCE} FOR UPDATE SKIP LOCKED
      ),
      taken AS (DELETE FROM ${table} WHERE id = ANY (ARRAY(SELECT id FROM aged)) RETURNING *, ${slotOf(sql`at`)} AS slot),
      added AS (${insertSums(step)})
      SELECT count(*)::int AS rows FROM taken`);
    more ||= folded?.rows === FOLDED_AT_ONCE;
  }
  await db.query(sql`DELETE FROM ${table} WHERE step_seconds = ${STORED_STEPS.at(-1)} AND at < ${expired}`);
  return more;
}

/** Folds the relay's history, and forgets workers that are long gone. Says whether more is left to fold. */
export async function foldRollups(db: Queryable): Promise<boolean> {
  await db.query(sql`
    WITH absent AS (DELETE FROM outdeck.presence WHERE until < ${expired} AND id < (SELECT max(id) FROM outdeck.presence))
    DELETE FROM outdeck.workers WHERE seen_at < ${expired}`);
  return foldTiers(
    db,
    sql`outdeck.rollups`,
    (step) => sql`
      INSERT INTO outdeck.rollups (at, step_seconds, queue, arrived, sent, oldest_due_at, peak_lag_seconds, latency)
      SELECT slot, ${step}, queue, arrived, sent, oldest_due_at, peak, latency FROM (${summed(sql`taken`, sql`slot, queue`)}) sums`,
  );
}

/** Extends the current period in which some worker runs, or begins one. */
export async function recordPresence(db: Queryable): Promise<void> {
  await db.query(sql`
    WITH extended AS (
      UPDATE outdeck.presence SET until = greatest(until, now())
      WHERE id = (SELECT max(id) FROM outdeck.presence) AND until > now() - ${PRESENCE_GAP_SECONDS} * interval '1 s'
      RETURNING id
    )
    INSERT INTO outdeck.presence (since) SELECT now() WHERE NOT EXISTS (SELECT FROM extended)`);
}

/** The periods with a worker since `start`, oldest first, after an empty one that marks the outbox's creation. */
export function readPresence(db: Queryable, start: Date): Promise<Period[]> {
  return db.query<Period>(sql`
    SELECT min(applied_at) AS since, min(applied_at) AS until FROM outdeck.migrations
    UNION ALL SELECT since, until FROM outdeck.presence WHERE until >= ${start}
    ORDER BY since`);
}

/** Since when workers have run without a gap. Undefined if none runs now. */
export async function readPresentSince(db: Queryable, now: Date): Promise<Date | undefined> {
  const periods = await readPresence(db, new Date(Number(now) - PRESENCE_GAP_SECONDS * 1000));
  // One of the periods only marks the outbox's creation.
  return periods.length > 1 ? periods.at(-1)?.since : undefined;
}
