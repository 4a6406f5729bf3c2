import { OutdeckSdkError } from './errors.js';
import type { Rows, SqlValue, Statement } from './statement.js';

/** A Prisma client, or the `tx` of its interactive transaction. */
export interface PrismaLike {
  $queryRawUnsafe(text: string, ...values: SqlValue[]): PromiseLike<unknown>;
}

export interface PrismaRoot extends PrismaLike {
  $connect(): unknown;
}

/** A `pg` client or pool. */
export interface PgLike {
  query(text: string, values?: SqlValue[]): Promise<{ rows: Rows; command?: string }>;
  getTransactionStatus?(): string | null;
}

/** Lets the SDK use any other library's connection. */
export interface Adapter {
  /** Whether `run` takes part in an open transaction. Where it does not, `emit` refuses. */
  inTransaction: boolean;
  run(statement: Statement): PromiseLike<Rows>;
}

/** Anything that can run a statement. `emit` takes it only inside a transaction. */
export type Client = PrismaLike | PgLike | Adapter;

/** Clients are told by their shape, so the SDK imports none. `in` would miss the members of some proxies. */
function has(client: unknown, method: string): boolean {
  return typeof (client as Record<string, unknown> | null | undefined)?.[method] === 'function';
}

const isPrisma = (client: Client): client is PrismaLike => has(client, '$queryRawUnsafe');
const isAdapter = (client: Client): client is Adapter => has(client, 'run') && 'inTransaction' in client;
const isPg = (client: Client): client is PgLike => has(client, 'query') && has(client, 'connect');

/** Prisma takes `$connect` off the client that it hands to a transaction. */
export const isPrismaRoot = (client: Client): client is PrismaRoot => isPrisma(client) && has(client, '$connect');
export const isPgPool = (client: Client): boolean => isPg(client) && 'totalCount' in client;

export async function run<Row>(client: Client, statement: Statement): Promise<Row[]> {
  if (isPrisma(client)) return (await client.$queryRawUnsafe(statement.text, ...statement.values)) as Row[];
  if (isAdapter(client)) return (await client.run(statement)) as Row[];
  if (isPg(client)) return (await client.query(statement.text, statement.values)).rows as Row[];
  throw new OutdeckSdkError(
    'BAD_ARGUMENT',
    'The first argument must come from Prisma or pg. Wrap a Kysely transaction in fromKysely(trx), and any other in an adapter: { inTransaction, run }.',
  );
}

async function pgIsInTransaction(client: PgLike): Promise<boolean> {
  if (client.getTransactionStatus) return ['T', 'E'].includes(client.getTransactionStatus() ?? 'I');
  // Older releases of pg do not keep the status, so Postgres is asked: it allows savepoints only in a transaction.
  try {
    await client.query('SAVEPOINT outdeck; RELEASE outdeck');
    return true;
  } catch (error) {
    if ((error as { code?: string }).code === '25P01') return false;
    throw error;
  }
}

/** Refuses a client on which the statement would commit by itself, apart from the caller's other writes. */
export async function requireTransaction(client: Client, caller: string): Promise<void> {
  const refuse = (found: string, fix: string): never => {
    throw new OutdeckSdkError(
      'NOT_IN_TRANSACTION',
      `${caller} was given ${found}, so its write would not commit together with your data. Nothing was written. ${fix}`,
    );
  };
  if (isPrisma(client)) {
    if (!isPrismaRoot(client)) return;
    refuse('the root Prisma client', `Pass the transaction: prisma.$transaction(async (tx) => ${caller}(tx, …)).`);
  } else if (isAdapter(client)) {
    if (!client.inTransaction) refuse('a connection that is not in a transaction', 'Pass the transaction object.');
  } else if (isPgPool(client)) {
    refuse('a pg pool', `Take a client with pool.connect(), await client.query('BEGIN') and pass that client.`);
  } else if (isPg(client) && !(await pgIsInTransaction(client))) {
    refuse('a pg client that is not in a transaction', `Await client.query('BEGIN') first.`);
  }
}
