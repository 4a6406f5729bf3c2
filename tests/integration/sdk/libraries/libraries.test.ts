import { drizzle } from 'drizzle-orm/node-postgres';
import { execa } from 'execa';
import { emit, fromDrizzle, fromTypeOrm, withInbox } from 'outdeck-sdk';
import { emittedEvents } from 'outdeck-sdk/testing';
import pg from 'pg';
import postgres from 'postgres';
import postgres3 from 'postgres-3';
import { DataSource } from 'typeorm';
import { expect, onTestFinished, test } from 'vitest';
import { openShop } from '@/lib/demo/shop/database';
import { testDatabase } from '../../../support/outbox';
import { testLibraries } from './cases';
import {
  drizzleClient,
  knexClient,
  kyselyClient,
  pgClient,
  postgresClient,
  prismaClient,
  typeOrmClient,
} from './clients';

// tests/deployments/older-libraries.test.ts runs the same cases on Prisma 6 and TypeORM 0.3.
testLibraries({
  'Prisma 7': (url) => prismaClient(openShop(url)),
  pg: pgClient,
  'postgres.js 4': (url) => postgresClient(postgres, url),
  'postgres.js 3': (url) => postgresClient(postgres3, url),
  'Drizzle on pg': (url) => drizzleClient(url),
  'Drizzle on postgres.js 4': (url) => drizzleClient(url, postgres),
  'Drizzle on postgres.js 3': (url) => drizzleClient(url, postgres3),
  Knex: knexClient,
  'TypeORM 1': (url) => typeOrmClient(DataSource, url),
  Kysely: kyselyClient,
});

test("TypeORM's query runner is taken only between its start and its end", async () => {
  const { db, close } = await typeOrmClient(DataSource, await testDatabase());
  onTestFinished(close);
  const event = { topic: 'orders', payload: {} };
  const runner = db.createQueryRunner();
  const adapter = fromTypeOrm(runner);

  await expect(emit(adapter, event)).rejects.toThrow('has not begun');
  await runner.startTransaction();
  await expect(emit(runner, event)).rejects.toThrow('fromTypeOrm(queryRunner)');
  await expect(emit(fromTypeOrm(db.manager), event)).rejects.toThrow('the root TypeORM client');
  const id = await emit(adapter, event);
  await runner.commitTransaction();
  await expect(emit(adapter, event)).rejects.toThrow('has ended');
  expect(await emittedEvents(adapter)).toMatchObject([{ id }]);
  await runner.release();
});

test('the inbox refuses a client whose jobs would share a transaction, and an unknown isolation level', () => {
  const handler = async () => {};
  expect(() => withInbox({ db: fromDrizzle(drizzle(new pg.Client())) }, handler)).toThrow('a single connection');
  const transaction = { isolationLevel: 'constructor' };
  expect(() => withInbox({ db: new pg.Pool(), transaction }, handler)).toThrow('is no isolation level');
});

test("the adapters take each library's own types, and handlers get them back", async () => {
  await execa('tsc', ['-p', 'tests/integration/sdk/types/libraries'], { preferLocal: true });
});
