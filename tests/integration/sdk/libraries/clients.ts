import { sql as drizzleSql } from 'drizzle-orm';
import { drizzle as drizzleOnPg } from 'drizzle-orm/node-postgres';
import { drizzle as drizzleOnPostgres } from 'drizzle-orm/postgres-js';
import knex from 'knex';
import { CamelCasePlugin, Kysely, sql as kyselySql, PostgresDialect } from 'kysely';
import { fromDrizzle, fromKnex, fromKysely, fromPostgres, fromTypeOrm } from 'outdeck-sdk';
import pg from 'pg';

// Each function connects as an application would, with the library's options that rename or convert results, and gives
// what the shared cases need: the root client, its adapter, and how to open a transaction and run a statement in one.

const newPool = (url) => new pg.Pool({ connectionString: url }).on('error', () => {});

export function prismaClient(db) {
  return {
    db,
    adapt: (client) => client,
    transaction: (work) => db.$transaction(work),
    execute: (tx, text) => tx.$queryRawUnsafe(text),
    close: () => db.$disconnect(),
    fix: 'prisma.$transaction(',
    // Prisma refuses with a message of its own.
    ended: /Transaction already closed|Transaction not found/,
  };
}

export function pgClient(url) {
  const db = newPool(url);
  async function transaction(work) {
    const client = await db.connect();
    await client.query('BEGIN');
    try {
      const result = await work(client);
      await client.query('COMMIT');
      return result;
    } catch (error) {
      await client.query('ROLLBACK');
      throw error;
    } finally {
      client.release();
    }
  }
  return {
    db,
    adapt: (client) => client,
    transaction,
    execute: async (tx, text) => (await tx.query(text)).rows,
    close: () => db.end(),
    fix: 'pool.connect()',
    ended: /not in a transaction/,
  };
}

export function postgresClient(postgres, url) {
  const db = postgres(url, { transform: postgres.pascal, onnotice() {} });
  return {
    db,
    adapt: fromPostgres,
    transaction: (work) => db.begin(work),
    nested: (tx, work) => tx.savepoint(work),
    execute: (tx, text) => tx.unsafe(text),
    close: () => db.end(),
    fix: 'fromPostgres(tx)',
  };
}

/** On postgres.js if that is given, and otherwise on pg. */
export function drizzleClient(url, postgres) {
  const db = postgres ? drizzleOnPostgres(postgres(url, { onnotice() {} })) : drizzleOnPg(newPool(url));
  return {
    db,
    adapt: fromDrizzle,
    transaction: (work) => db.transaction(work),
    nested: (tx, work) => tx.transaction(work),
    execute: (tx, text) => tx.execute(drizzleSql.raw(text)).then((result) => result.rows ?? result),
    close: () => db.$client.end(),
    fix: 'fromDrizzle(tx)',
  };
}

export function knexClient(url) {
  const db = knex({ client: 'pg', connection: url });
  return {
    db,
    adapt: fromKnex,
    transaction: (work) => db.transaction(work),
    nested: (trx, work) => trx.transaction(work),
    execute: async (trx, text) => (await trx.raw(text)).rows,
    close: () => db.destroy(),
    fix: 'fromKnex(trx)',
  };
}

export async function typeOrmClient(DataSource, url) {
  const db = await new DataSource({ type: 'postgres', url, driver: pg }).initialize();
  return {
    db,
    adapt: fromTypeOrm,
    transaction: (work) => db.transaction(work),
    nested: (manager, work) => manager.transaction(work),
    execute: (manager, text) => manager.query(text),
    close: () => db.destroy(),
    fix: 'fromTypeOrm(manager)',
  };
}

export function kyselyClient(url, plugins = [new CamelCasePlugin()]) {
  const db = new Kysely({ dialect: new PostgresDialect({ pool: newPool(url) }), plugins });
  return {
    db,
    adapt: fromKysely,
    transaction: (work) => db.transaction().execute(work),
    execute: async (trx, text) => (await kyselySql.raw(text).execute(trx)).rows,
    close: () => db.destroy(),
    fix: 'fromKysely(trx)',
  };
}
