import { DatabaseSetup } from 'pg-transactional-outbox';
import { raw } from 'sql-template-tag';
import { Database } from '@/lib/store/database';
import { insertMessages } from '@/lib/store/relay/moves';
import { ORDERS } from './pgbench';

/** Shrinks every backlog, for a quick look. */
const SCALE = Number(process.env.OUTDECK_BENCH_SCALE ?? 1);
export const scaled = (count) => Math.ceil(count * SCALE);

export const STANDARD = { count: scaled(200_000), keys: 1_000, queues: 1, bytes: 230 };

export const queuesOf = ({ queues, topic = 'orders' }) =>
  queues === 1 ? [topic] : Array.from({ length: queues }, (_, index) => `${topic}${index}`);

/** An order event of about `bytes`, numbered `n`. Larger ones have more lines, as real ones do. */
function payloadSql(n, bytes) {
  const lines = Math.max(1, Math.round((bytes - 150) / 80));
  return `'{"n":' || ${n} || ',"orderId":' || ${n} % 99991 || ',"shop":"mugshop","status":"PLACED","currency":"EUR","total":42.50,"placedAt":"2027-01-01T10:00:00.000Z","paid":true,"lines":['
    || (SELECT string_agg('{"sku":"' || md5(${n} || ' ' || line) || '","quantity":' || line % 9 || ',"price":12.50,"gift":false}', ',') FROM generate_series(1, ${lines}) line) || ']}'`;
}

/** The rows of a backlog. With `skew`, a few keys and queues get most of the messages. Numbers start past `after`. */
export function rowsSql({
  count,
  keys,
  queues,
  bytes,
  topic = 'orders',
  keyPrefix = 'key',
  skew = false,
  tenants = 0,
  after = 0,
}) {
  const spread = (among) => (skew ? `floor(${among} * power(n * 0.6180339887 % 1, 6))::int` : `n % ${among}`);
  return `SELECT n, ${queues === 1 ? `'${topic}'` : `'${topic}' || ${spread(queues)}`} AS topic,
    ${keys ? `'${keyPrefix}' || ${spread(keys)}` : 'NULL::text'} AS key, ${tenants ? `'tenant' || ${spread(tenants)}` : 'NULL::text'} AS tenant,
    ${payloadSql('n', bytes)} AS payload
    FROM generate_series(${after + 1}, ${after + count}) n`;
}

/** Adds a backlog to Outdeck's tables in one statement. */
export async function fillOutdeck(db, shape) {
  const database = new Database(db.url);
  await database.transaction((tx) =>
    insertMessages(
      tx,
      raw(`SELECT n AS ordinal, outdeck.new_event_id() AS event_id, topic, payload, key, tenant, NULL::jsonb AS headers,
        NULL::jsonb AS job, 1 AS delivery, NULL::bigint AS replay_of, now() AS due_at, NULL AS queue, NULL AS error, NULL AS error_group
        FROM (${rowsSql(shape)}) r`),
    ),
  );
  await database.close();
}

export const outdeckBacklog = (shape, variant = '', before = undefined, after = undefined) => ({
  name: `outdeck ${JSON.stringify(shape)} ${variant}`,
  async prepare(db) {
    await db.outdeck('migrate');
    await before?.(db);
    await fillOutdeck(db, shape);
    await after?.(db);
  },
});

export const handTunedBacklog = (shape) => ({
  name: `hand-tuned ${JSON.stringify(shape)}`,
  prepare: (db) =>
    db.sql(`CREATE TABLE outbox (id bigserial PRIMARY KEY, topic text NOT NULL, key text, payload jsonb NOT NULL,
        created_at timestamptz NOT NULL DEFAULT now(), sent_at timestamptz);
      CREATE INDEX ON outbox (id) WHERE sent_at IS NULL;
      INSERT INTO outbox (topic, key, payload) SELECT topic, key, payload::jsonb FROM (${rowsSql(shape)}) r`),
});

/** An application's database with the hand-tuned relay's table, empty. */
export const plainTable = {
  name: 'plain',
  prepare: (db) =>
    handTunedBacklog({ ...STANDARD, count: 0 })
      .prepare(db)
      .then(() => db.sql(ORDERS)),
};

export const peerTable = {
  name: 'peer',
  prepare: (db) =>
    db.sql(`${DatabaseSetup.dropAndCreateTable({ outboxOrInbox: 'outbox', schema: 'public', table: 'outbox' })};
      CREATE PUBLICATION peer FOR TABLE outbox WITH (publish = 'insert')`),
};
export const peerInsert = (
  rows,
) => `INSERT INTO outbox (id, aggregate_type, aggregate_id, message_type, segment, payload)
  SELECT gen_random_uuid(), 'order', key, topic, key, payload::jsonb FROM (${rows}) r`;
export const openPeerSlot = (db) => db.sql(`SELECT pg_create_logical_replication_slot('peer', 'pgoutput')`);
