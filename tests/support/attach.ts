import { randomUUID } from 'node:crypto';
import { call } from '@orpc/server';
import { DatabaseSetup, getDisabledLogger, initializeMessageStorage } from 'pg-transactional-outbox';
import { attachments, viewAttachments } from '@/lib/operations/attachments';
import { attachmentFindings } from '@/lib/operations/health/diagnose/attachments';

export function attach(t, table, choices = {}) {
  return call(attachments.cutOver, { outbox: 'default', table, choices, oldRelayStopped: true }, t.as());
}

export const shopTable = `CREATE TABLE "Outbox" (
  id serial PRIMARY KEY, "shopId" text NOT NULL DEFAULT 'mugshop', topic text, message text,
  "createdAt" timestamp(3) NOT NULL DEFAULT (now() AT TIME ZONE 'UTC'), "sentAt" timestamp(3))`;

export const debeziumTable = `CREATE TABLE outboxevent (
  id uuid PRIMARY KEY DEFAULT gen_random_uuid(), aggregatetype varchar(255), aggregateid text, type text, payload json)`;

/** Adds rows to `shopTable` with the payloads {"n": from}… */
export function shopRows(t, count, { from = 1, topic = 'orders', sent = false } = {}) {
  return t.sql(
    `INSERT INTO "Outbox" (topic, message, "sentAt")
     SELECT $1, '{"n":' || n || '}', CASE WHEN $4 THEN now() END FROM generate_series($2::int, $2 + $3 - 1) n`,
    [topic, from, count, sent],
  );
}

const storeMessage = initializeMessageStorage(
  { outboxOrInbox: 'outbox', settings: { dbSchema: 'public', dbTable: 'outbox' } },
  getDisabledLogger(),
);

const body = `json_build_object('key', key, 'n', n)`;

/**
 * The common outbox tables. `insert` writes the rows `(key, n, sent)` of a query, each bound for the queue `orders`,
 * `unsent` counts what has not been marked, and `write`, where given, is how the application writes one event.
 */
export const shapes = {
  'a sentAt timestamp': {
    table: 'outbox',
    create: shopTable,
    insert: (rows) => `INSERT INTO "Outbox" ("shopId", topic, message, "sentAt")
      SELECT key, 'orders', ${body}, CASE WHEN sent THEN now() END FROM (${rows}) r`,
    unsent: `SELECT count(*)::int FROM "Outbox" WHERE "sentAt" IS NULL`,
  },
  'a sent flag and plain text': {
    table: 'events',
    flags: ['--topic', 'orders'],
    create: `CREATE TABLE events ("ID" bigserial PRIMARY KEY, "EVENT" text NOT NULL, "SENT" boolean NOT NULL DEFAULT false)`,
    insert: (rows) => `INSERT INTO events ("EVENT", "SENT") SELECT key || ' ' || n, sent FROM (${rows}) r`,
    unsent: `SELECT count(*)::int FROM events WHERE NOT "SENT"`,
    read: (text) => ({ key: text.split(' ')[0], n: Number(text.split(' ')[1]) }),
  },
  'a status enum': {
    table: 'OutboxEvent',
    create: `CREATE TYPE "Status" AS ENUM ('PENDING', 'PROCESSING', 'PROCESSED', 'FAILED');
      CREATE TABLE "OutboxEvent" (id text PRIMARY KEY DEFAULT 'c' || md5(random()::text), "eventType" text NOT NULL,
        "aggregateId" text, payload jsonb NOT NULL, status "Status" NOT NULL DEFAULT 'PENDING',
        "createdAt" timestamp(3) NOT NULL DEFAULT clock_timestamp(), "processedAt" timestamp(3))`,
    insert: (rows) => `INSERT INTO "OutboxEvent" ("eventType", "aggregateId", payload, status, "processedAt")
      SELECT 'orders', key, ${body}, (CASE WHEN sent THEN 'PROCESSED' ELSE 'PENDING' END)::"Status", CASE WHEN sent THEN now() END
      FROM (${rows}) r`,
    unsent: `SELECT count(*)::int FROM "OutboxEvent" WHERE status <> 'PROCESSED' OR "processedAt" IS NULL`,
  },
  "Debezium's table": {
    table: 'outboxevent',
    flags: ['--from', 'beginning'],
    create: debeziumTable,
    insert: (rows) => `INSERT INTO outboxevent (aggregatetype, aggregateid, type, payload)
      SELECT 'orders', key, 'OrderPlaced', ${body} FROM (${rows}) r WHERE NOT sent`,
    unsent: 'SELECT count(*)::int FROM outdeck.captured',
    async write(client, event) {
      const values = [randomUUID(), event.key, event];
      await client.query(`INSERT INTO outboxevent VALUES ($1, 'orders', $2, 'OrderPlaced', $3)`, values);
      await client.query('DELETE FROM outboxevent WHERE id = $1', [values[0]]);
    },
  },
  "pg-transactional-outbox's table": {
    table: 'outbox',
    create: DatabaseSetup.dropAndCreateTable({ outboxOrInbox: 'outbox', schema: 'public', table: 'outbox' }),
    insert: (rows) => `INSERT INTO outbox (id, aggregate_type, aggregate_id, message_type, payload, processed_at)
      SELECT gen_random_uuid(), 'orders', key, 'order_placed', ${body}, CASE WHEN sent THEN now() END FROM (${rows}) r`,
    unsent: 'SELECT count(*)::int FROM outbox WHERE processed_at IS NULL',
    write: (client, payload) =>
      storeMessage(
        { id: randomUUID(), aggregateType: 'orders', aggregateId: payload.key, messageType: 'order_placed', payload },
        client,
      ),
  },
};

export const attachedFindings = async ({ outbox }) =>
  attachmentFindings(outbox, await viewAttachments(outbox.db, { quotesErrors: true }));
