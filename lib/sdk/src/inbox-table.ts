import { type Client, run } from './clients.js';
import { explainMissing, OutdeckSdkError } from './errors.js';
import { eventOf, isOutdeckJob, type JobLike } from './job.js';
import { type Statement, sql } from './statement.js';
import { requireTransaction } from './transactions.js';

const PRUNE_BATCH = 5_000;
/** Covers a job that waits long in its queue, and a prune of the outbox that runs late. */
const MARGIN_DAYS = 30;

// A schema of its own keeps the table out of the sight of `prisma migrate`.
const install = sql`DO $$ BEGIN
  PERFORM pg_advisory_xact_lock(hashtext('outdeck_inbox'));
  IF to_regclass('outdeck_inbox.events') IS NOT NULL THEN RETURN; END IF;
  CREATE SCHEMA IF NOT EXISTS outdeck_inbox;
  CREATE TABLE IF NOT EXISTS outdeck_inbox.events (
    event_id uuid NOT NULL,
    seen_at timestamptz NOT NULL DEFAULT now(),
    repeats integer NOT NULL DEFAULT 0,
    consumer text COLLATE "C" NOT NULL,
    reprocess text COLLATE "C" NOT NULL,
    PRIMARY KEY (consumer, event_id, reprocess)
  );
  CREATE INDEX IF NOT EXISTS events_seen_at_idx ON outdeck_inbox.events (seen_at);
END $$`;

/** What `installInbox` runs, for a migration tool of your own. */
export const inboxSql: string = `${install.text};\n`;

/** Creates the inbox's table unless it exists. Safe to call at every start, also from many processes at once. */
export async function installInbox(db: Client): Promise<void> {
  await run(db, install);
}

function query<Row>(db: Client, statement: Statement): Promise<Row[]> {
  return run<Row>(db, statement).catch((error: unknown) => {
    throw explainMissing(error, 'This database has no inbox yet. Call `await installInbox(db)` when you start.');
  });
}

export interface ClaimOptions {
  /** Each consumer has its own memory of events. By default, the queue's name. */
  consumer?: string | undefined;
  /** Also takes jobs from `queue.add`, and makes each such job take effect once. By default they fail. */
  allowPlainJobs?: boolean | undefined;
}

/**
 * A job from `queue.add` has no event id, so it is recorded under a hash of its queue, id and time. The time tells it
 * from a later job with the same id: a `jobId` is free again once its job is removed, and counters restart in a new Redis.
 */
async function recordPlainJob(tx: Client, job: JobLike, consumer: string): Promise<boolean> {
  const identity = JSON.stringify([job.queueName, job.id, job.timestamp]);
  // The job is no event's cause, and an event that this transaction claimed before it no longer is.
  const added = await query(
    tx,
    sql`INSERT INTO outdeck_inbox.events (consumer, event_id, reprocess)
        VALUES (${consumer}::text, left(encode(sha256(convert_to(${identity}::text, 'UTF8')), 'hex'), 32)::uuid, '')
        ON CONFLICT DO NOTHING RETURNING set_config('outdeck.caused_by', '', true) AS cause`,
  );
  return added.length > 0;
}

/** `claimEvent`, for a caller that has opened the transaction itself. */
export async function recordJob(tx: Client, job: JobLike, options: ClaimOptions): Promise<boolean> {
  const { consumer = job.queueName, allowPlainJobs } = options;
  if (allowPlainJobs && !isOutdeckJob(job)) return recordPlainJob(tx, job, consumer);
  const { id, reprocess } = eventOf(job);
  // A repeat renews the row, because a replay can itself be replayed for another retention period.
  // The settings last for the transaction, and `outdeck.enqueue` reads them as the cause of the events emitted there.
  const record = (replay: string): Promise<{ repeats: number }[]> =>
    query(
      tx,
      sql`INSERT INTO outdeck_inbox.events AS seen (consumer, event_id, reprocess)
          VALUES (${consumer}::text, ${id}::text::uuid, ${replay}::text)
          ON CONFLICT (consumer, event_id, reprocess) DO UPDATE SET seen_at = now(), repeats = seen.repeats + 1
          RETURNING repeats, CASE WHEN repeats = 0 THEN set_config('outdeck.caused_by', event_id::text, true)
            || set_config('outdeck.caused_in', ${job.queueName ?? ''}::text, true) END AS cause`,
    );
  const plain = await record('');
  const [row] = reprocess ? await record(reprocess) : plain;
  return row?.repeats === 0;
}

/**
 * Records the job's event in your transaction, and tells whether the work is still to be done.
 * A concurrent repeat waits here until the first transaction has committed or rolled back.
 */
export async function claimEvent(tx: Client, job: JobLike, consumer: string | ClaimOptions = {}): Promise<boolean> {
  await requireTransaction(tx, 'claimEvent');
  return recordJob(tx, job, typeof consumer === 'string' ? { consumer } : consumer);
}

/**
 * Forgets the events that can no longer be replayed, in small batches, and gives their number.
 * `retentionDays` is the outbox's longest retention. Rows are kept 30 days longer than that.
 */
export async function pruneInbox(db: Client, options: { retentionDays: number }): Promise<number> {
  const days = options?.retentionDays;
  if (!Number.isFinite(days) || days < 0) {
    throw new OutdeckSdkError(
      'BAD_ARGUMENT',
      `pruneInbox needs the outbox's longest retention, such as { retentionDays: 7 }.`,
    );
  }
  const batch = sql`
    WITH old AS (
      SELECT ctid FROM outdeck_inbox.events
      WHERE seen_at < now() - ${String(days + MARGIN_DAYS)}::text::float8 * interval '1 day'
      ORDER BY seen_at LIMIT ${String(PRUNE_BATCH)}::text::integer FOR UPDATE SKIP LOCKED
    ), removed AS (
      DELETE FROM outdeck_inbox.events WHERE ctid = ANY (ARRAY(SELECT ctid FROM old)) RETURNING 1
    )
    SELECT count(*)::integer AS count FROM removed`;
  for (let total = 0; ; ) {
    const count = (await query<{ count: number }>(db, batch))[0]?.count ?? 0;
    total += count;
    if (count < PRUNE_BATCH) return total;
  }
}
