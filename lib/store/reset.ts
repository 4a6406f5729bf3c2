import sql, { raw } from 'sql-template-tag';
import type { Queryable, Transaction } from './database';
import { MAX_ID } from './fragments';
import { foldTallies } from './health/counts';
import { type Lane, laneColumns } from './relay/lanes';

/** The tables that a reset empties, beside `runs`, `lanes` and `tallies`. */
const TABLES = [
  'messages',
  'ready',
  'held',
  'sent',
  'steps',
  'idempotency_keys',
  'captured',
  'rollups',
  'incidents',
  'running',
  'finishes',
  'run_messages',
  'catch_ups',
];
const JOBS_PER_PAGE = 5_000;
/** TRUNCATE waits for every open transaction that has emitted or read, and is slower than DELETE on a few rows. */
const TRUNCATE_FROM_BYTES = 16_000_000;

/**
 * Stops the relay, the sweep and all runs until the transaction ends, and gives the lanes that there were. Producers
 * go on. The lock timeout is shorter than deadlock_timeout, so in a conflict it is the caller that steps back.
 */
export async function deleteLanesAndRuns(tx: Transaction): Promise<Lane[]> {
  await tx.script(`
    SET LOCAL lock_timeout = '500ms';
    LOCK TABLE outdeck.lanes, outdeck.sent IN EXCLUSIVE MODE;
    DELETE FROM outdeck.runs`);
  const lanes = await tx.query<Lane>(sql`DELETE FROM outdeck.lanes l RETURNING ${laneColumns}`);
  // A queue's own prefix is configuration.
  await tx.query(sql`
    INSERT INTO outdeck.lanes (queue, prefix)
    SELECT * FROM json_to_recordset(${JSON.stringify(lanes)}) lane (queue text, prefix text) WHERE prefix IS NOT NULL`);
  return lanes;
}

interface MessageJob {
  id: string;
  jobId: string;
  key: string | null;
}

/** The job that each of a queue's messages has or would have, newest first. */
export async function* jobsOfQueue(db: Queryable, queue: string): AsyncGenerator<MessageJob[]> {
  for (let before: string | undefined = String(MAX_ID); before !== undefined; ) {
    const jobs: MessageJob[] = await db.query(sql`
      SELECT id, event_id || '-' || delivery AS "jobId", key FROM outdeck.messages
      WHERE queue = ${queue} AND id < ${before} ORDER BY id DESC LIMIT ${JOBS_PER_PAGE}`);
    yield jobs;
    before = jobs[JOBS_PER_PAGE - 1]?.id;
  }
}

/** The inbox belongs to the application. It counts only if it is in this database and this role may empty it. */
async function emptyInbox(tx: Transaction): Promise<number> {
  const found = await tx.query(sql`
    SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname = 'outdeck_inbox' AND relname = 'events'
      AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'DELETE')`);
  if (found.length === 0) return 0;
  const [row] = await tx.query<{ count: number }>(
    sql`WITH deleted AS (DELETE FROM outdeck_inbox.events RETURNING 1) SELECT count(*)::int FROM deleted`,
  );
  return row?.count ?? 0;
}

interface Emptied {
  messages: number;
  idempotencyKeys: number;
  inboxRows: number;
}

/** Sequences are left alone, so no id is ever used twice. */
export async function emptyTables(tx: Transaction): Promise<Emptied> {
  const [counts] = await tx.query<Omit<Emptied, 'inboxRows'> & { isLarge: boolean }>(sql`
    SELECT (SELECT count(*) FROM outdeck.messages)::int AS messages,
           (SELECT count(*) FROM outdeck.idempotency_keys)::int AS "idempotencyKeys",
           pg_relation_size('outdeck.messages') > ${TRUNCATE_FROM_BYTES} AS "isLarge"`);
  const { isLarge, ...emptied } = counts as NonNullable<typeof counts>;
  // One statement, so that an event which commits meanwhile goes whole or stays whole.
  const deletions = TABLES.map((table) => `${table} AS (DELETE FROM outdeck.${table})`);
  if (isLarge) await tx.script(`TRUNCATE ${[...TABLES, 'tallies'].map((table) => `outdeck.${table}`).join()}`);
  else await tx.query(sql`WITH ${raw(deletions.join())} SELECT`);
  await foldTallies(tx);
  await tx.query(sql`UPDATE outdeck.queues SET failing_since = NULL, error = NULL, throttled_until = NULL`);
  return { ...emptied, inboxRows: await emptyInbox(tx) };
}
