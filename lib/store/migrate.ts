import { setTimeout as sleep } from 'node:timers/promises';
import sql from 'sql-template-tag';
import { backoffMs } from '@/lib/domain/backoff';
import { type Database, isLockConflict } from './database';
import { type Migration, type MigrationSource, readMigration, type Step, stepStatement } from './migration-steps';
import { explainRefusal, migrationNames, missingMigrations, recordedMigrations } from './migrations';

type OnProgress = (text: string) => void;

const RETRY = { firstMs: 200, maxMs: 3_000 };
const TURN_POLL_MS = 100;

/** The start of every transaction of a migration, in the runner and in the printed script. */
const STEP_LOCK = `SET LOCAL statement_timeout = 0;
SET LOCAL lock_timeout = 0;
SELECT pg_advisory_xact_lock(1869968484, 0);`;

/** Producers queue behind a statement that waits for a table lock, so it may wait only briefly. */
const SHORT_LOCK_TIMEOUT = `SET LOCAL lock_timeout = '250ms';`;

/**
 * Autovacuum gives way only to a session that has waited for deadlock_timeout, which the short timeout never allows.
 * The lock taken here makes it give way, and does not conflict with reads or writes.
 */
const STOP_AUTOVACUUM = `SET LOCAL lock_timeout = '3s';
DO $$ BEGIN
  EXECUTE (SELECT format('LOCK %s IN SHARE UPDATE EXCLUSIVE MODE', string_agg(format('outdeck.%I', tablename), ', '))
           FROM pg_tables WHERE schemaname = 'outdeck');
END $$;`;

const BOOKKEEPING = `DO $$ BEGIN
  -- IF NOT EXISTS would ask for the right to create schemas even where this one was made beforehand.
  IF to_regnamespace('outdeck') IS NULL THEN CREATE SCHEMA outdeck; END IF;
  CREATE TABLE IF NOT EXISTS outdeck.migrations (name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now());
  IF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = 'outdeck.migrations'::regclass AND attname = 'breaking') THEN
    ALTER TABLE outdeck.migrations
      ADD breaking boolean NOT NULL DEFAULT true, ADD next_step integer, ADD resume_after bigint;
  END IF;
END $$;`;

function readMigrations(source: MigrationSource): Promise<Migration[]> {
  return Promise.all(migrationNames.map((name) => readMigration(source, name)));
}

/** psql goes on after an error unless told otherwise, and a migration must not follow one that failed. */
function requireFinished({ name }: Migration): string {
  return `DO $$ BEGIN
IF NOT EXISTS (SELECT FROM outdeck.migrations WHERE name = '${name}' AND next_step IS NULL) THEN
  RAISE 'Migration ${name} did not finish. Run this script again.';
END IF;
END $$;`;
}

/**
 * Every migration as plain SQL that is safe to repeat. Tools send a script as one query, in which Postgres allows
 * neither a concurrent index build nor a loop that commits, so each step is one transaction here.
 */
export function scriptOf(migrations: Migration[]): string {
  const steps = migrations.flatMap((migration, position) =>
    migration.steps.map((_, number) =>
      [...migrations.slice(0, position).slice(-1).map(requireFinished), stepStatement(migration, number, false)].join(
        '\n',
      ),
    ),
  );
  return [BOOKKEEPING, ...steps]
    .map((statements) => ['BEGIN;', STEP_LOCK, SHORT_LOCK_TIMEOUT, statements, 'COMMIT;'].join('\n'))
    .join('\n\n');
}

export async function migrationScript(source: MigrationSource): Promise<string> {
  return scriptOf(await readMigrations(source));
}

async function describeWait(db: Database): Promise<string> {
  const [oldest] = await db.query<{ pid: number | null }>(sql`
    SELECT l.pid FROM pg_locks l
    JOIN pg_class c ON c.oid = l.relation AND c.relnamespace = to_regnamespace('outdeck')
    LEFT JOIN pg_stat_activity a USING (pid)
    WHERE l.granted AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
    ORDER BY l.pid IS NULL DESC, a.xact_start LIMIT 1`);
  const holder = oldest?.pid === null ? 'a prepared transaction' : `the transaction of Postgres process ${oldest?.pid}`;
  return `Waiting for ${oldest ? holder : 'a transaction'} to end. Producers can still commit.`;
}

async function retryOnLocks(
  db: Database,
  onProgress: OnProgress,
  work: (isRetry: boolean) => Promise<unknown>,
): Promise<void> {
  for (let failures = 0; ; failures++) {
    try {
      await work(failures > 0);
      return;
    } catch (error) {
      if (!isLockConflict(error)) throw error;
      if (failures % 10 === 1) onProgress(await describeWait(db));
      await sleep(backoffMs(failures + 1, RETRY));
    }
  }
}

function commit(db: Database, onProgress: OnProgress, statement: string): Promise<void> {
  return retryOnLocks(db, onProgress, (isRetry) =>
    db.transaction((tx) =>
      tx.script([STEP_LOCK, isRetry ? STOP_AUTOVACUUM : '', SHORT_LOCK_TIMEOUT, statement].join('\n')),
    ),
  );
}

/** Runs a statement that Postgres refuses inside a transaction, free of the role's timeouts where that is possible. */
async function runOutsideTransaction(db: Database, statement: string): Promise<void> {
  const client = await db.pool.connect();
  try {
    const { rows } = await client.query<{ pid: number }>('SELECT pg_backend_pid() AS pid');
    // A pooler reports a process id of its own at sign-in. Behind one, SET would change another client's session.
    const isDirect = 'processID' in client && client.processID === rows[0]?.pid;
    if (isDirect) await client.query('SET statement_timeout = 0; SET lock_timeout = 0');
    await client.query(statement);
  } finally {
    client.release(true);
  }
}

async function changeIndex(db: Database, step: Extract<Step, { index: string }>): Promise<void> {
  const [found] = await db.query<{ indisvalid: boolean }>(
    sql`SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass(${step.index})`,
  );
  if (step.kind === 'create-index' && found?.indisvalid) return;
  if (found) await runOutsideTransaction(db, `DROP INDEX CONCURRENTLY IF EXISTS ${step.index}`);
  if (step.kind === 'create-index') await runOutsideTransaction(db, step.body);
}

/** The step that a migration has reached, or null when it is finished. */
async function nextStep(db: Database, name: string): Promise<number | null> {
  const record = (await recordedMigrations(db)).find((recorded) => recorded.name === name);
  return record ? (record.next_step ?? null) : 0;
}

async function apply(db: Database, migration: Migration, online: boolean, onProgress: OnProgress): Promise<void> {
  const { name, steps } = migration;
  let announced: number | undefined;
  for (let number = await nextStep(db, name); number !== null; number = await nextStep(db, name)) {
    const step = steps[number] as Step;
    if (online && number !== announced) onProgress(`${db.address}: ${name}, step ${number + 1} of ${steps.length}`);
    announced = number;
    if (online && 'index' in step) await retryOnLocks(db, onProgress, () => changeIndex(db, step));
    await commit(db, onProgress, stepStatement(migration, number, online));
  }
}

/**
 * Lets one runner work at a time. The lock belongs to an idle transaction, because a session's lock is lost in a pooler.
 * Others poll for it: a statement that waited would hold a snapshot, which a concurrent index build waits for in turn.
 */
async function asOnlyRunner<Result>(
  db: Database,
  onProgress: OnProgress,
  work: () => Promise<Result>,
): Promise<Result> {
  for (let polls = 0; ; polls++) {
    const done = await db.transaction(async (tx) => {
      const [lock] = await tx.script<{ taken: boolean }>(`
        SELECT set_config(name, '0', true) FROM pg_settings
        WHERE name IN ('idle_in_transaction_session_timeout', 'transaction_timeout');
        SELECT pg_try_advisory_xact_lock(1869968484, -1) AS taken`);
      return lock?.taken ? { result: await work() } : undefined;
    });
    if (done) return done.result;
    if (polls === 10) onProgress(`${db.address}: waiting for another outdeck migrate to finish`);
    await sleep(TURN_POLL_MS);
  }
}

/** Applies those of `migrations` that are missing while producers go on committing, and names them. */
export function applyMigrations(
  db: Database,
  migrations: Migration[],
  onProgress: OnProgress = () => {},
): Promise<string[]> {
  return asOnlyRunner(db, onProgress, async () => {
    const recorded = await recordedMigrations(db);
    const missing = missingMigrations(
      recorded,
      migrations.map(({ name }) => name),
    );
    await commit(db, onProgress, BOOKKEEPING);
    // A new schema has no producers to spare, and a concurrent index build would wait for the application's transactions.
    const online = recorded.length > 0;
    for (const migration of migrations) {
      if (missing.includes(migration.name)) await apply(db, migration, online, onProgress);
    }
    return missing;
  });
}

export async function migrate(db: Database, source: MigrationSource, onProgress?: OnProgress): Promise<string[]> {
  return applyMigrations(db, await readMigrations(source), onProgress).catch((error: unknown) => {
    throw explainRefusal(
      error,
      'Migrate as a role that may create a schema in this database, or that owns the schema outdeck.',
    );
  });
}
