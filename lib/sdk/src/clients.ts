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
  /** False while a statement is on its way. */
  readyForQuery?: boolean;
}

/** Lets the SDK use any other library's connection. */
export interface Adapter {
  /** Whether `run` takes part in an open transaction. Where it does not, `emit` refuses. */
  inTransaction: boolean;
  run(statement: Statement): PromiseLike<Rows>;
}

/** What `fromDrizzle` and the other included adapters give. `Tx` is the library's own type of a transaction. */
export interface LibraryAdapter<Tx = unknown> extends Adapter {
  library: string;
  /** The right way to call a function of the SDK with this library, for error messages. */
  example(caller: string): string;
  /** Whether it is the library's pool or root client, and so no transaction. */
  isRoot: boolean;
  /** Whether all transactions of this root client would share a connection. */
  hasOneConnection?: boolean;
  hasEnded(): boolean;
  /** Whether the transaction may have ended, or end before the next statement, without the library saying so. */
  hidesItsStatus(): boolean;
  /** Opens a transaction on a root client, and commits it unless `work` fails. */
  open(work: (adapter: Adapter, tx: Tx) => Promise<unknown>): PromiseLike<unknown>;
}

/** Anything that can run a statement. `emit` takes it only inside a transaction. */
export type Client = PrismaLike | PgLike | Adapter;

/** Clients are told by their shape, so the SDK imports none. `in` would miss the members of some proxies. */
export function has(client: unknown, method: string): boolean {
  return typeof (client as Record<string, unknown> | null | undefined)?.[method] === 'function';
}

export const isPrisma = (client: Client): client is PrismaLike => has(client, '$queryRawUnsafe');
export const isAdapter = (client: Client): client is Adapter => has(client, 'run') && 'inTransaction' in client;
export const isLibrary = (client: Client): client is LibraryAdapter => isAdapter(client) && has(client, 'open');
/** TypeORM's QueryRunner has the same two methods, and a `manager`. */
export const isPg = (client: Client): client is PgLike =>
  has(client, 'query') && has(client, 'connect') && !('manager' in client);

/** Prisma takes `$connect` off the client that it hands to a transaction. */
export const isPrismaRoot = (client: Client): client is PrismaRoot => isPrisma(client) && has(client, '$connect');
export const isPgPool = (client: Client): boolean => isPg(client) && 'totalCount' in client;

/** A method that gives each library away, and the call that adapts the library. */
const ADAPTERS = [
  ['executeQuery', 'Kysely', 'fromKysely(trx)'],
  ['selectDistinctOn', 'Drizzle', 'fromDrizzle(tx)'],
  ['unsafe', 'postgres.js', 'fromPostgres(tx)'],
  ['createQueryBuilder', 'TypeORM', 'fromTypeOrm(manager)'],
  ['startTransaction', 'TypeORM', 'fromTypeOrm(queryRunner)'],
  ['batchInsert', 'Knex', 'fromKnex(trx)'],
] as const;

/** Refuses a client that the SDK cannot use, and names its adapter if it has one. */
export function refuseUnknown(client: unknown, role: string, otherwise: string): never {
  const [, library, adapter] = ADAPTERS.find(([method]) => has(client, method)) ?? [];
  throw new OutdeckSdkError(
    'BAD_ARGUMENT',
    library ? `${role} comes from ${library}, so wrap it in its adapter: ${adapter}.` : otherwise,
  );
}

export async function run<Row>(client: Client, statement: Statement): Promise<Row[]> {
  if (isPrisma(client)) return (await client.$queryRawUnsafe(statement.text, ...statement.values)) as Row[];
  if (isAdapter(client)) return (await client.run(statement)) as Row[];
  if (isPg(client)) return (await client.query(statement.text, statement.values)).rows as Row[];
  refuseUnknown(
    client,
    'The first argument',
    'The first argument must come from Prisma or pg, or from fromDrizzle, fromPostgres, fromKnex, fromTypeOrm or fromKysely. For another library, write an adapter: { inTransaction, run }.',
  );
}
