import { type Client, isPgPool, isPrismaRoot, type PgLike, type PrismaLike, type PrismaRoot } from './clients.js';
import { OutdeckSdkError } from './errors.js';
import { claimEvent } from './inbox-table.js';
import type { JobLike } from './job.js';

interface PgPool extends PgLike {
  totalCount: number;
  connect(): Promise<
    PgLike & {
      release(destroy?: boolean): void;
      on(event: 'error', listener: () => void): unknown;
      off(event: 'error', listener: () => void): unknown;
    }
  >;
}

interface Transacting {
  $transaction<Result>(work: (tx: PrismaLike) => Promise<Result>, options?: object): Promise<Result>;
}

/** What a database hands to a transaction: Prisma's `tx`, or a client of the pool. */
export type TransactionOf<Db> = Db extends { $transaction(work: (tx: infer Tx) => never): unknown }
  ? Tx
  : Db extends { connect(callback: (error: never, client: infer PoolClient, done: never) => void): void }
    ? NonNullable<PoolClient>
    : never;

export interface InboxOptions<Db> {
  /** The consumer's own database: a Prisma client or a pg pool. */
  db: Db;
  /** Each consumer has its own memory of events. By default, the queue's name. */
  consumer?: string;
  /** Passed to Prisma's `$transaction`, which by default allows the work 5 seconds. */
  transaction?: { timeout?: number; maxWait?: number; isolationLevel?: string };
}

/** The result of a job whose event had already taken effect. */
export interface Skipped {
  skipped: true;
}

async function inPoolTransaction<Result>(pool: PgPool, work: (tx: Client) => Promise<Result>): Promise<Result> {
  const client = await pool.connect();
  // A dropped connection also fails the next query. Without a listener it would end the process.
  const ignore = (): void => {};
  client.on('error', ignore);
  let broken = false;
  try {
    await client.query('BEGIN');
    const result = await work(client);
    // Postgres answers ROLLBACK, and no error, where the work caught a failed statement and went on.
    if ((await client.query('COMMIT')).command !== 'COMMIT')
      throw new Error('The transaction is aborted, because one of its statements failed. Nothing was committed.');
    return result;
  } catch (error) {
    await client.query('ROLLBACK').catch(() => {
      broken = true;
    });
    throw error;
  } finally {
    client.off('error', ignore);
    client.release(broken);
  }
}

function inPrismaTransaction<Result>(
  prisma: Transacting,
  work: (tx: Client) => Promise<Result>,
  options?: object,
): Promise<Result> {
  return prisma.$transaction(async (tx) => {
    const result = await work(tx);
    // Prisma reports success even if Postgres rolled an aborted transaction back. One more statement shows the abort.
    await tx.$queryRawUnsafe('SELECT');
    return result;
  }, options);
}

/** Wraps a BullMQ processor so that what it writes through `tx` takes effect once per event. */
export function withInbox<Db extends PrismaRoot | PgPool, Job extends JobLike, Result>(
  { db, consumer, transaction }: InboxOptions<Db>,
  handler: (job: Job, tx: TransactionOf<Db>, token?: string, signal?: AbortSignal) => Promise<Result>,
): (job: Job, token?: string, signal?: AbortSignal) => Promise<Result | Skipped> {
  if (!isPrismaRoot(db) && !isPgPool(db)) {
    throw new OutdeckSdkError(
      'BAD_ARGUMENT',
      'withInbox opens a transaction for each job, so `db` must be a Prisma client or a pg pool. With another library, call claimEvent in a transaction of your own.',
    );
  }
  return (job, token, signal) => {
    const work = async (tx: Client): Promise<Result | Skipped> =>
      (await claimEvent(tx, job, consumer)) ? handler(job, tx as TransactionOf<Db>, token, signal) : { skipped: true };
    return isPrismaRoot(db)
      ? inPrismaTransaction(db as unknown as Transacting, work, transaction)
      : inPoolTransaction(db as PgPool, work);
  };
}
