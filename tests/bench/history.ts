import { join } from 'node:path';
import { raw } from 'sql-template-tag';
import { Database } from '@/lib/store/database';
import { migrate } from '@/lib/store/migrate';

const root = join(import.meta.dirname, '../..');
const SPAN_SECONDS = 6 * 86_400;
const TABLES = ['messages', 'sent', 'ready', 'held'];

/** Message `n` of `total`. Rare values have 100 rows each and lie at the start, as far from a first page as can be. */
const columnsOf = (total) => ({
  topic: `CASE WHEN n <= 1000 AND n % 10 = 0 THEN 'refund-issued'
          ELSE (ARRAY['order-placed', 'order-paid', 'order-shipped', 'mail-receipt', 'stock-moved'])[1 + n % 5] END`,
  queue: `CASE WHEN n <= 1000 AND n % 10 = 1 THEN 'legacy'
          ELSE (ARRAY['fulfilment', 'fulfilment', 'analytics', 'emails', 'analytics'])[1 + n % 5] END`,
  at: `(SELECT at FROM built) - (${total} - n) * ${SPAN_SECONDS / total} * interval '1 s'`,
});

const eventId = (n) => `lpad(to_hex(${n}), 32, '0')::uuid`;
/** The first message of message `n`'s chain: chains of four, then one of 10,000. */
const chainStart = 'CASE WHEN n < 10000 THEN greatest(1, n - n % 4) WHEN n < 20000 THEN 10000 END';

/** The newest `unfinished` of the history are unsettled, and the first few of those run. */
function fillStatements({ sent, pending, stuck, unfinished = 0 }) {
  const total = sent + stuck + pending;
  const { topic, queue, at } = columnsOf(total);
  const series = (from, to) => `generate_series(${from}::bigint, ${to}) n`;
  // The stuck lie scattered through the history, and the pending after it.
  const isStuck = `(n * 7919) % ${sent + stuck} < ${stuck}`;
  const messages = (from, to) => `
    INSERT INTO outdeck.messages (id, event_id, created_at, size, topic, queue, key, tenant, payload, caused_by, root_event_id)
    SELECT n, ${eventId('n')}, ${at}, 230, ${topic}, ${queue}, 'order-' || n / 4,
           CASE WHEN n <= 1000 AND n % 10 = 2 THEN 'tiny' ELSE 'shop-' || n % 47 END,
           '{"orderId":' || n / 4 || ',"email":"customer@example.com","total":12.50,"note":"${'x'.repeat(155)}"}',
           CASE WHEN ${chainStart} < n THEN ${eventId('n - 1')} END, ${eventId(`nullif(${chainStart}, n)`)}
    FROM ${series(from, to)}`;
  const error = `CASE WHEN n % 11 = 0 THEN NULL WHEN n < 300 THEN 'Unknown currency' WHEN n % 7 = 0 THEN 'No stock'
                 ELSE 'Timed out after ' || %s || ' ms' END`;
  return [
    messages(1, total),
    `INSERT INTO outdeck.sent SELECT n, ${at}, n / 1000, CASE WHEN n <= ${sent + stuck - unfinished} THEN 'completed'::outdeck.outcome END, ${queue}, n FROM ${series(1, sent + stuck)} WHERE NOT ${isStuck}`,
    `INSERT INTO outdeck.ready SELECT n, ${at}, 0, ${queue}, n FROM ${series(sent + stuck + 1, total)}`,
    `INSERT INTO outdeck.held (id, since, hold, attempts, queue, key, position, error, error_group)
     SELECT n, ${at}, (CASE WHEN n % 11 = 0 THEN 'blocked' WHEN n % 3 = 0 THEN 'failed' ELSE 'consumer' END)::outdeck.hold, 3,
            ${queue}, 'order-' || n / 4, n, ${error.replace('%s', 'n % 900')}, ${error.replace('%s', "'<n>'")}
     FROM ${series(1, sent + stuck)} WHERE ${isStuck}`,
    `INSERT INTO outdeck.running SELECT n, now(), ${queue} FROM ${series(sent + stuck - unfinished + 1, sent + stuck)} LIMIT 100`,
    // A week of history for each queue, in the steps that folding leaves.
    `INSERT INTO outdeck.finishes (at, step_seconds, completed, failed, removed, timed, relay_ms, waiting_ms, running_ms,
       oldest_sent_at, peak_lag_seconds, queue)
     SELECT at, step, 100, 1, 0, 100, 500, 2000, 9000, at, 1, queue
     FROM (VALUES (10, 390), (300, 300), (3600, 192)) tier (step, steps), generate_series(1, steps) nth,
       LATERAL (SELECT now() - nth * step * interval '1 s' AS at) moment, (SELECT DISTINCT ${queue} AS queue FROM ${series(1, 100)}) queues`,
    `INSERT INTO outdeck.audit (actor, actor_kind, action, target)
     SELECT 'operator@example.com', 'person', 'queue.pause', 'emails' FROM ${series(1, Math.ceil(total / 100))}`,
    `INSERT INTO outdeck.lanes (queue) SELECT DISTINCT ${queue} FROM ${series(1, 100)}`,
    `SELECT setval('outdeck.messages_id_seq', ${total})`,
  ];
}

/** Runs statements on two connections. */
async function runAll(db, statements) {
  const left = [...statements];
  const work = async () => {
    while (left.length > 0) await db.query(raw(left.shift()));
  };
  await Promise.all([work(), work()]);
}

/** Builds an outbox of the given size by set-based SQL, unless this server has it already, and gives its URL. */
export async function buildHistory(serverUrl, counts) {
  const name = `history_${counts.sent}_${counts.pending}_${counts.stuck}`;
  const url = serverUrl.replace(/postgres$/, name);
  const admin = new Database(serverUrl);
  const db = new Database(url);
  try {
    if (
      (
        await admin.query(
          raw(`SELECT FROM pg_database WHERE datname = '${name}' AND shobj_description(oid, 'pg_database') = 'built'`),
        )
      ).length > 0
    )
      return url;
    await admin.query(raw(`DROP DATABASE IF EXISTS ${name}`));
    await admin.query(raw(`CREATE DATABASE ${name}`));
    await migrate(db, root);
    await db.query(raw('CREATE TABLE built AS SELECT now() AS at'));
    const indexes = await db.query(
      raw(`SELECT indexrelid::regclass::text AS name, pg_get_indexdef(indexrelid) AS definition FROM pg_index
           WHERE NOT indisunique AND indrelid = ANY('{${TABLES.map((table) => `outdeck.${table}`)}}'::regclass[])`),
    );
    await db.query(raw(`DROP INDEX ${indexes.map((index) => index.name)}`));
    await runAll(db, fillStatements(counts));
    await runAll(
      db,
      TABLES.map((table) => `VACUUM (ANALYZE) outdeck.${table}`),
    );
    await runAll(
      db,
      indexes.map((index) => index.definition),
    );
    await admin.query(raw(`COMMENT ON DATABASE ${name} IS 'built'`));
    return url;
  } finally {
    await Promise.all([admin.close(), db.close()]);
  }
}
