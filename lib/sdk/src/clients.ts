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

export const isPrisma = (client: Client): client is PrismaLike => has(client, '$queryRawUnsafe');
export const isAdapter = (client: Client): client is Adapter => has(client, 'run') && 'inTransaction' in client;
export const isPg = (client: Client): client is PgLike => has(client, 'query') && has(client, 'connect');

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
