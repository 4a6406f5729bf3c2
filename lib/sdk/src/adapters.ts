import { type Adapter, has, isPg, isPgPool, type LibraryAdapter, type PgLike, run } from './clients.js';
import { OutdeckSdkError } from './errors.js';
import type { Rows, SqlValue } from './statement.js';
import { endedTransactions, hidesItsStatus, pgSaysNoTransaction, refuseEnded } from './transactions.js';

// Each adapter takes a library's transaction, for `emit` and `cancel`, or its root client, for `withInbox`. It reads
// the object by its shape, so the SDK imports no library and works with whichever release the application has.

/** How statements reach a driver, and what the driver knows about its transaction. */
type Connection = Pick<LibraryAdapter, 'run' | 'hasEnded' | 'hidesItsStatus'>;

function adapt<Tx>(source: object, parts: Omit<LibraryAdapter<Tx>, 'inTransaction'>): LibraryAdapter<Tx> {
  const hasEnded = (): boolean => endedTransactions.has(source) || parts.hasEnded();
  return {
    ...parts,
    hasEnded,
    get inTransaction() {
      return !parts.isRoot && !hasEnded();
    },
  };
}

function refuse(adapter: string, expected: string): never {
  throw new OutdeckSdkError('BAD_ARGUMENT', `${adapter} takes ${expected}, and was given something else.`);
}

/**
 * Drizzle and TypeORM send a statement some ticks after the call, when their ROLLBACK may have overtaken it. So their
 * adapters go straight to the pg client below, which sends at once and knows whether its transaction is open.
 */
function pgConnection(client: PgLike): Connection {
  return {
    run: (statement) => run(client, statement),
    hasEnded: () => pgSaysNoTransaction(client),
    hidesItsStatus: () => hidesItsStatus(client),
  };
}

interface PostgresLike {
  unsafe(text: string, values: SqlValue[], options: { prepare: boolean }): PromiseLike<readonly object[]>;
}

/** The `transform` option of postgres.js renames columns. The SDK's column names are single lower-case words. */
function lowerCased(row: object): object {
  return Object.fromEntries(Object.entries(row).map(([name, value]) => [name.toLowerCase(), value]));
}

function postgresConnection(sql: PostgresLike): Connection {
  return {
    async run({ text, values }) {
      try {
        // A client with `prepare: false`, as PgBouncer may need, overrules this option.
        return Array.from(await sql.unsafe(text, values, { prepare: true }), lowerCased);
      } catch (error) {
        const { code } = error as { code?: string };
        if (code === 'UNSAFE_TRANSACTION' || code === 'TRANSACTION_ROLLED_BACK') refuseEnded('The SDK');
        throw error;
      }
    },
    hasEnded: () => false,
    // Since release 4, which added `rollback`, postgres.js refuses a late statement itself. Release 3 commits it.
    hidesItsStatus: () => !has(sql, 'rollback'),
  };
}

type PostgresTransaction<Sql> = Sql extends { begin(options: string, work: (tx: infer Tx) => never): unknown }
  ? Tx
  : Sql;

/** Adapts postgres.js: `sql.begin((tx) => emit(fromPostgres(tx), event))`. */
export function fromPostgres<Sql extends PostgresLike>(sql: Sql): LibraryAdapter<PostgresTransaction<Sql>> {
  if (!has(sql, 'unsafe')) refuse('fromPostgres', 'the `sql` of postgres.js, or that of its transaction');
  const root = sql as unknown as { begin(work: (tx: PostgresLike) => unknown): Promise<unknown> };
  return adapt(sql, {
    ...postgresConnection(sql),
    library: 'postgres.js',
    example: (caller) => `sql.begin((tx) => ${caller}(fromPostgres(tx), …))`,
    isRoot: has(sql, 'end'),
    open: (work) => root.begin((tx) => work(fromPostgres(tx), tx as PostgresTransaction<Sql>)),
  });
}

interface DrizzleLike<Tx> {
  readonly _: { readonly session: object };
  transaction(work: (tx: Tx) => Promise<unknown>): Promise<unknown>;
}

/** Adapts Drizzle on pg or postgres.js: `db.transaction((tx) => emit(fromDrizzle(tx), event))`. */
export function fromDrizzle<Tx>(db: DrizzleLike<Tx>): LibraryAdapter<Tx> {
  const { client } = (db?._?.session ?? {}) as { client: PgLike };
  if (!isPg(client) && !has(client, 'unsafe'))
    refuse('fromDrizzle', 'a database or a transaction from drizzle-orm/node-postgres or drizzle-orm/postgres-js');
  return adapt(db, {
    ...(isPg(client) ? pgConnection(client) : postgresConnection(client)),
    library: 'Drizzle',
    example: (caller) => `db.transaction((tx) => ${caller}(fromDrizzle(tx), …))`,
    isRoot: !has(db, 'rollback'),
    hasOneConnection: isPg(client) && !isPgPool(client),
    open: (work) => db.transaction((tx) => work(fromDrizzle(tx as DrizzleLike<unknown>), tx)),
  });
}

interface KnexLike<Trx> {
  isTransaction?: boolean | undefined;
  isCompleted?(): boolean;
  raw(text: string, values: SqlValue[]): PromiseLike<unknown>;
  transaction(work: (trx: Trx) => Promise<unknown>): PromiseLike<unknown>;
}

/** Adapts Knex: `knex.transaction((trx) => emit(fromKnex(trx), event))`. */
export function fromKnex<Trx>(knex: KnexLike<Trx>): LibraryAdapter<Trx> {
  if (!has(knex, 'raw') || !has(knex, 'transaction')) refuse('fromKnex', 'a Knex instance or its transaction');
  return adapt(knex, {
    library: 'Knex',
    example: (caller) => `knex.transaction((trx) => ${caller}(fromKnex(trx), …))`,
    isRoot: !knex.isTransaction,
    hasEnded: () => knex.isCompleted?.() ?? false,
    // Knex refuses a statement from the moment that it sends COMMIT or ROLLBACK.
    hidesItsStatus: () => false,
    run: async ({ strings, values }) => ((await knex.raw(strings.join('?'), values)) as { rows: Rows }).rows,
    open: (work) => knex.transaction((trx) => work(fromKnex(trx as KnexLike<unknown>), trx)),
  });
}

interface TypeOrmManager {
  readonly queryRunner?: { readonly isTransactionActive: boolean; readonly isReleased: boolean } | undefined;
  query(text: string, values: SqlValue[]): Promise<unknown>;
  transaction(work: (manager: this) => Promise<unknown>): Promise<unknown>;
}

/**
 * Adapts TypeORM's EntityManager, QueryRunner or DataSource:
 * `dataSource.transaction((manager) => emit(fromTypeOrm(manager), event))`.
 */
export function fromTypeOrm<Manager extends TypeOrmManager>(
  source: { readonly manager: Manager } | Manager,
): LibraryAdapter<Manager> {
  const manager = (source as { manager?: Manager })?.manager ?? (source as Manager);
  if (!has(manager, 'createQueryBuilder')) refuse('fromTypeOrm', 'an EntityManager, a QueryRunner or a DataSource');
  const runner = manager.queryRunner;
  const connection = (): Connection | undefined => {
    const client = (runner as { databaseConnection?: PgLike } | undefined)?.databaseConnection;
    return client && runner?.isTransactionActive && !runner.isReleased ? pgConnection(client) : undefined;
  };
  return adapt(manager, {
    library: 'TypeORM',
    example: (caller) => `dataSource.transaction((manager) => ${caller}(fromTypeOrm(manager), …))`,
    isRoot: !runner,
    hasEnded: () => connection()?.hasEnded() ?? true,
    hidesItsStatus: () => connection()?.hidesItsStatus() ?? false,
    run: (statement) =>
      connection()?.run(statement) ?? (manager.query(statement.text, statement.values) as Promise<Rows>),
    open: (work) => manager.transaction((tx) => work(fromTypeOrm(tx), tx)),
  });
}

interface KyselyLike<Trx> {
  readonly isTransaction: boolean;
  executeQuery(query: never): Promise<{ rows: Rows }>;
  transaction(): { execute(work: (trx: Trx) => Promise<unknown>): Promise<unknown> };
}

/** Adapts Kysely: `db.transaction().execute((trx) => emit(fromKysely(trx), event))`. */
export function fromKysely<Trx>(db: KyselyLike<Trx>): LibraryAdapter<Trx> {
  if (!has(db, 'executeQuery')) refuse('fromKysely', 'a Kysely instance or its transaction');
  const execute: Adapter['run'] = async ({ text, values }) => {
    // What Kysely's CompiledQuery.raw builds.
    const query = { kind: 'RawNode', sqlFragments: [text], parameters: [] };
    const compiled = { sql: text, parameters: values, query, queryId: { queryId: 'outdeck' } };
    const { rows } = await db.executeQuery(compiled as never).catch((error: Error) => {
      if (/^Transaction is already (commit|rolled back)/.test(error.message)) refuseEnded('The SDK');
      throw error;
    });
    return rows;
  };
  return adapt(db, {
    library: 'Kysely',
    example: (caller) => `db.transaction().execute((trx) => ${caller}(fromKysely(trx), …))`,
    isRoot: !db.isTransaction,
    hasEnded: () => false,
    // Older releases of Kysely go on running the statements of a `trx` after its end.
    hidesItsStatus: () => true,
    run: execute,
    open: (work) => db.transaction().execute((trx) => work(fromKysely(trx as KyselyLike<unknown>), trx)),
  });
}
