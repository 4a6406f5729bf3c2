import { randomUUID } from 'node:crypto';
import { emit, emitMany, withInbox } from 'outdeck-sdk';
import { jobFor } from 'outdeck-sdk/testing';
import pg from 'pg';
import { installShop, openShop } from '@/lib/demo/shop/database';

const BATCH = 100;
const payload = {
  orderId: 93,
  email: 'customer@example.com',
  lines: [{ sku: 'teapot', quantity: 2 }],
  note: 'x'.repeat(120),
};
const event = { topic: 'bench-sdk', payload, key: '93' };
const ENQUEUE = 'SELECT outdeck.enqueue($1, $2::text, $3)::text';
const ENQUEUE_MANY = `SELECT outdeck.enqueue_many(ARRAY(
  SELECT ($1::text, p, $3::text, NULL, NULL, NULL, NULL, NULL, NULL, NULL)::outdeck.event FROM unnest($2::text[]) p))::text`;
const RECORD = `INSERT INTO outdeck_inbox.events (consumer, event_id, reprocess) VALUES ('bench', $1::uuid, '') ON CONFLICT DO NOTHING`;

const median = (numbers) => numbers.toSorted((a, b) => a - b)[Math.floor(numbers.length / 2)];

async function microsecondsEach(work, times) {
  const start = performance.now();
  for (let done = 0; done < times; done++) await work();
  return ((performance.now() - start) * 1_000) / times;
}

function cases(pool, prisma) {
  async function inTransaction(work) {
    const client = await pool.connect();
    await client.query('BEGIN');
    await work(client);
    await client.query('COMMIT');
    client.release();
  }
  const values = () => [event.topic, JSON.stringify(payload), event.key];
  const batch = Array(BATCH).fill(event);
  const texts = () => batch.map((each) => JSON.stringify(each.payload));
  const job = () => jobFor({ ...event, id: randomUUID() });
  const [onPool, onPrisma] = [pool, prisma].map((db) => withInbox({ db }, async () => {}));
  return {
    'emit, pg': {
      sdk: () => inTransaction((tx) => emit(tx, event)),
      plain: () => inTransaction((tx) => tx.query(ENQUEUE, values())),
    },
    'emit, Prisma': {
      sdk: () => prisma.$transaction((tx) => emit(tx, event)),
      plain: () => prisma.$transaction((tx) => tx.$queryRawUnsafe(ENQUEUE, ...values())),
    },
    [`emitMany of ${BATCH}, pg`]: {
      share: 0.1,
      sdk: () => inTransaction((tx) => emitMany(tx, batch)),
      plain: () => inTransaction((tx) => tx.query(ENQUEUE_MANY, [event.topic, texts(), event.key])),
    },
    'inbox, pg': {
      sdk: () => onPool(job()),
      plain: () => inTransaction((tx) => tx.query(RECORD, [job().id.slice(0, 36)])),
    },
    'inbox, Prisma': {
      sdk: () => onPrisma(job()),
      plain: () => prisma.$transaction((tx) => tx.$executeRawUnsafe(RECORD, job().id.slice(0, 36))),
    },
  };
}

/**
 * Times whole transactions through the SDK and as plain SQL, in a migrated database that may be filled.
 * Gives, per case, the median microseconds of `runs` alternating runs.
 */
export async function benchSdk(databaseUrl, { runs = 9, transactions = 300 } = {}) {
  const pool = new pg.Pool({ connectionString: databaseUrl });
  const prisma = openShop(databaseUrl);
  await installShop(prisma);
  const results = [];
  for (const [name, { share = 1, ...sides }] of Object.entries(cases(pool, prisma))) {
    const times = { sdk: [], plain: [] };
    // Run 0 warms up.
    for (let run = 0; run <= runs; run++) {
      for (const side of run % 2 ? ['sdk', 'plain'] : ['plain', 'sdk']) {
        const each = await microsecondsEach(sides[side], Math.ceil(transactions * share));
        if (run > 0) times[side].push(each);
      }
    }
    const [sdkMicroseconds, plainMicroseconds] = [times.sdk, times.plain].map((all) => Math.round(median(all)));
    results.push({ name, sdkMicroseconds, plainMicroseconds });
  }
  await Promise.all([pool.end(), prisma.$disconnect()]);
  return results;
}
