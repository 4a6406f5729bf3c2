import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { PrismaPg } from '@prisma/adapter-pg';
import { Queue, Worker } from 'bullmq';
import { eq } from 'drizzle-orm';
import { integer, pgTable } from 'drizzle-orm/pg-core';
import * as relay from 'outdeck-relay';
import * as sdk from 'outdeck-sdk';
import { jobFor } from 'outdeck-sdk/testing';
import postgres from 'postgres';
import { Webhook } from 'standardwebhooks';
import { DataSource, EntitySchema } from 'typeorm';
import { onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { blocksOf } from '../../support/markdown';
import { generateClient } from '../../support/prisma-client';
import { drizzleClient, knexClient, kyselyClient, postgresClient } from '../sdk/libraries/clients';

// The reader's application, as the TypeScript blocks assume it: the quick start's shop with order 1, on every library.

const ORDERS = `
  CREATE TABLE "Order" (id serial PRIMARY KEY, cents integer NOT NULL, cancelled boolean NOT NULL DEFAULT false,
    "paidCents" integer NOT NULL DEFAULT 0, "refundedCents" integer NOT NULL DEFAULT 0);
  INSERT INTO "Order" (cents) VALUES (1400)`;
const payload = { orderId: 1, cents: 100, at: '2027-01-01T00:00:00.000Z' };

export function generateShop(folder) {
  const { text } = blocksOf('docs/quick-start.md').find(({ language }) => language === 'prisma');
  return generateClient(folder, text.replace('../generated', 'generated'));
}

function signedNotice() {
  const [secret, body, now] = [`whsec_${btoa('a secret for the manual')}`, '{"type":"finding.opened"}', new Date()];
  const headers = {
    'webhook-id': '1',
    'webhook-timestamp': String(Math.floor(now / 1000)),
    'webhook-signature': new Webhook(secret).sign('1', now, body),
  };
  return { Webhook, secret, body, headers };
}

/** The names that a block may use without defining them. */
async function namesFor(t, PrismaClient) {
  const url = t.env.DATABASE_URL;
  const prisma = new PrismaClient({ adapter: new PrismaPg({ connectionString: url }) });
  const columns = { id: { type: Number, primary: true }, paidCents: { type: Number } };
  const Order = new EntitySchema({ name: 'Order', tableName: 'Order', columns });
  const dataSource = await new DataSource({ type: 'postgres', url, entities: [Order] }).initialize();
  const clients = {
    db: drizzleClient(url),
    sql: postgresClient(postgres, url),
    knex: knexClient(url),
    kysely: kyselyClient(url, []),
  };
  onTestFinished(() =>
    Promise.all([prisma.$disconnect(), dataSource.destroy(), ...Object.values(clients).map(({ close }) => close())]),
  );
  return {
    ...sdk,
    ...relay,
    ...signedNotice(),
    ...Object.fromEntries(Object.entries(clients).map(([name, { db }]) => [name, db])),
    ...{ assert, z, Queue, Worker, prisma, dataSource, Order, eq, pool: t.pool },
    orders: pgTable('Order', { id: integer().primaryKey(), paidCents: integer() }),
    databaseUrl: url,
    redisUrl: t.env.REDIS_URL,
    connection: { url: t.env.REDIS_URL },
    tenant: 'mugshop',
    order: { id: 1, cents: 1400 },
    job: jobFor({ id: randomUUID(), topic: 'order-paid', payload, headers: {} }),
  };
}

/** Gives a function that runs a block. Later blocks see the constants of earlier ones. */
export async function openApplication(t, folder, PrismaClient) {
  await t.sql(ORDERS);
  await sdk.installInbox(t.pool);
  const names = await namesFor(t, PrismaClient);
  for (const [name, value] of Object.entries(names)) vi.stubGlobal(name, value);
  onTestFinished(() => vi.unstubAllGlobals());
  const kit = await relay.startTestKit({ databaseUrl: names.databaseUrl, redisUrl: names.redisUrl });
  onTestFinished(kit.stop);
  const started = vi.spyOn(Worker.prototype, 'run').mock.contexts;

  return async (text) => {
    const constants = [...text.matchAll(/^const (\w+)/gm)].map(([, name]) => name);
    const file = join(folder, `${randomUUID()}.ts`);
    await writeFile(file, `${text}\nexport const defined = { ${constants} };`);
    const { defined } = await names.prisma.$transaction(
      (tx) => {
        vi.stubGlobal('tx', tx);
        return import(file);
      },
      { maxWait: 60_000, timeout: 100_000 },
    );
    for (const [name, value] of Object.entries(defined)) {
      if (!(name in names) && name !== 'tx') vi.stubGlobal(name, value);
      if (value?.stop ?? value?.close) onTestFinished(() => (value.stop ?? value.close).call(value));
    }
    // A handler counts as run only once it has completed a job.
    for (const worker of started.splice(0)) {
      onTestFinished(() => worker.close());
      await kit.consumed({ id: await t.enqueue(worker.name, payload) }, { timeoutMs: 45_000 });
    }
  };
}
