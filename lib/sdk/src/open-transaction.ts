import {
  type Client,
  isLibrary,
  isPgPool,
  isPrismaRoot,
  type LibraryAdapter,
  type PgLike,
  type PrismaLike,
  type PrismaRoot,
  refuseUnknown,
  run,
} from './clients.js';
import { OutdeckSdkError } from './errors.js';
import { checkExtensions } from './prisma-extensions.js';
import { type Statement, sql } from './statement.js';
import { endedTransactions } from './transactions.js';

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

/** A client that can open transactions. */
export type Database = PrismaRoot | PgPool | LibraryAdapter;

/** What a database hands to a transaction: its library's own transaction, or a client of the pool. */
export type TransactionOf<Db> =
  Db extends LibraryAdapter<infer Tx>
    ? Tx
    : Db extends { $transaction(work: (tx: infer Tx) => never): unknown }
      ? Tx
      : Db extends { connect(callback: (error: never, client: infer PoolClient, done: never) => void): void }
        ? NonNullable<PoolClient>
        : never;

export interface TransactionOptions {
  /** Such as 'Serializable' or 'repeatable read'. */
  isolationLevel?: string;
  /** Prisma only. By default it allows the work 5 seconds. */
  timeout?: number;
  /** Prisma only. */
  maxWait?: number;
}

/** Gets one transaction twice: as the SDK uses it, and as its library gave it. */
type Work<Result> = (client: Client, tx: unknown) => Promise<Result>;
type InTransaction = <Result>(work: Work<Result>) => Promise<Result>;

/** A pool lends one client object to many transactions. This gives one that takes no statement once `work` is over. */
async function lending<Result>(client: PgLike, work: Work<Result>): Promise<Result> {
  let isOver = false;
  const late = 'The inbox handler has returned, and its transaction has ended. Await each statement in the handler.';
  const query: PgLike['query'] = (...args) =>
    isOver ? Promise.reject(new OutdeckSdkError('NOT_IN_TRANSACTION', late)) : client.query(...args);
  const lent = new Proxy(client, { get: (target, name) => (name === 'query' ? query : Reflect.get(target, name)) });
  return work(lent, lent).finally(() => {
    isOver = true;
  });
}

async function inPoolTransaction<Result>(pool: PgPool, work: Work<Result>): Promise<Result> {
  const client = await pool.connect();
  // A dropped connection also fails the next query. Without a listener it would end the process.
  const ignore = (): void => {};
  client.on('error', ignore);
  let broken = false;
  try {
    await client.query('BEGIN');
    const result = await lending(client, work);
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

/** Most libraries report success even if Postgres rolled an aborted transaction back. One more statement shows it. */
const showAbort = sql`SELECT`;

function inPrismaTransaction<Result>(prisma: Transacting, work: Work<Result>, options?: object): Promise<Result> {
  return prisma.$transaction(async (tx) => {
    await checkExtensions(tx, 'withInbox');
    const result = await work(tx, tx);
    await run(tx, showAbort);
    return result;
  }, options);
}

async function inLibraryTransaction<Result>(db: LibraryAdapter, work: Work<Result>): Promise<Result> {
  const results: Result[] = [];
  let working: Promise<unknown> | undefined;
  await db.open((client, tx) => {
    working = work(client, tx)
      .then(async (result) => {
        await run(client, showAbort);
        results.push(result);
      })
      .finally(() => endedTransactions.add(tx as object));
    return working;
  });
  // Knex reports success as soon as the work calls `trx.rollback()`. The work then fails at its next statement.
  await working;
  return results[0] as Result;
}

function refuse(problem: string): never {
  throw new OutdeckSdkError('BAD_ARGUMENT', problem);
}

const ISOLATION = new Map([
  ['readuncommitted', sql`SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED`],
  ['readcommitted', sql`SET TRANSACTION ISOLATION LEVEL READ COMMITTED`],
  ['repeatableread', sql`SET TRANSACTION ISOLATION LEVEL REPEATABLE READ`],
  ['serializable', sql`SET TRANSACTION ISOLATION LEVEL SERIALIZABLE`],
]);

/** Takes the level as any of the libraries spells it. */
function isolating(level: string): Statement {
  return (
    ISOLATION.get(String(level).toLowerCase().replace(/[ _]/g, '')) ??
    refuse(`"${level}" is no isolation level. Use "read committed", "repeatable read" or "serializable".`)
  );
}

function opener(db: Database, prismaOptions: object): InTransaction {
  if (isPrismaRoot(db)) return (work) => inPrismaTransaction(db as unknown as Transacting, work, prismaOptions);
  if (isPgPool(db)) return (work) => inPoolTransaction(db as PgPool, work);
  if (isLibrary(db) && db.isRoot && !db.hasOneConnection) return (work) => inLibraryTransaction(db, work);
  if (isLibrary(db)) {
    const found = db.isRoot ? 'has a single connection, which jobs would share' : 'is a transaction';
    refuse(
      `withInbox opens a transaction for each job, and \`db\` ${found}. Adapt a ${db.library} client with a pool.`,
    );
  }
  refuseUnknown(
    db,
    '`db`',
    'withInbox opens a transaction for each job, so `db` must be a Prisma client or a pg pool, or a root client in an adapter such as fromDrizzle(db). With another library, call claimEvent in a transaction of your own.',
  );
}

/** Checks `db` and the options now, and gives a function that runs work in a transaction of its own. */
export function transactionsOn(db: Database, options: TransactionOptions = {}): InTransaction {
  const { isolationLevel, ...prismaOptions } = options;
  const open = opener(db, prismaOptions);
  if (isolationLevel === undefined) return open;
  const isolate = isolating(isolationLevel);
  return (work) =>
    open(async (client, tx) => {
      await run(client, isolate);
      return work(client, tx);
    });
}
