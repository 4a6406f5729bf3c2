// Compiled by libraries.test.ts, and never run.
import type { NodePgDatabase } from 'drizzle-orm/node-postgres';
import { integer, pgTable } from 'drizzle-orm/pg-core';
import type { PostgresJsDatabase } from 'drizzle-orm/postgres-js';
import type { Knex } from 'knex';
import type { Kysely, Transaction } from 'kysely';
import { emit, fromDrizzle, fromKnex, fromKysely, fromPostgres, fromTypeOrm, withInbox } from 'outdeck-sdk';
import type postgres from 'postgres';
import type postgres3 from 'postgres-3';
import type { DataSource, EntityManager } from 'typeorm';
import { expectTypeOf } from 'vitest';

const schema = { orders: pgTable('orders', { id: integer() }) };
type Tables = { orders: { id: number } };
const event = { topic: 'orders', payload: {} };

declare const onPg: NodePgDatabase<typeof schema>;
await onPg.transaction((tx) => emit(fromDrizzle(tx), event));
withInbox({ db: fromDrizzle(onPg) }, async (_job, tx) => {
  expectTypeOf(await tx.query.orders.findMany()).toEqualTypeOf<{ id: number | null }[]>();
  await emit(fromDrizzle(tx), event);
  tx.rollback();
});

declare const onPostgres: PostgresJsDatabase<typeof schema>;
await onPostgres.transaction((tx) => emit(fromDrizzle(tx), event));
withInbox({ db: fromDrizzle(onPostgres) }, async (_job, tx) => {
  expectTypeOf(await tx.query.orders.findMany()).toEqualTypeOf<{ id: number | null }[]>();
});

declare const sql: postgres.Sql<{ bigint: bigint }>;
await sql.begin((tx) => emit(fromPostgres(tx), event));
withInbox({ db: fromPostgres(sql) }, async (_job, tx) => {
  expectTypeOf(tx).toEqualTypeOf<postgres.TransactionSql<{ bigint: bigint }>>();
});

declare const sql3: postgres3.Sql;
await sql3.begin((tx) => emit(fromPostgres(tx), event));
withInbox({ db: fromPostgres(sql3) }, async (_job, tx) => {
  expectTypeOf(tx).toEqualTypeOf<postgres3.TransactionSql>();
});

declare const knex: Knex;
await knex.transaction((trx) => emit(fromKnex(trx), event));
withInbox({ db: fromKnex(knex) }, async (_job, trx) => {
  expectTypeOf(trx).toEqualTypeOf<Knex.Transaction>();
});

declare const dataSource: DataSource;
await dataSource.transaction((manager) => emit(fromTypeOrm(manager), event));
await emit(fromTypeOrm(dataSource.createQueryRunner()), event);
withInbox({ db: fromTypeOrm(dataSource) }, async (_job, manager) => {
  expectTypeOf(manager).toEqualTypeOf<EntityManager>();
});

declare const kysely: Kysely<Tables>;
await kysely.transaction().execute((trx) => emit(fromKysely(trx), event));
await emit(fromKysely(await kysely.startTransaction().execute()), event);
withInbox({ db: fromKysely(kysely) }, async (_job, trx) => {
  expectTypeOf(trx).toEqualTypeOf<Transaction<Tables>>();
});

// @ts-expect-error it is another library's client
fromDrizzle(knex);
// @ts-expect-error it lacks its adapter
await onPg.transaction((tx) => emit(tx, event));
