import { Queue } from 'groupmq';
import { PgBoss } from 'pg-boss';
import { fillOutdeck, outdeckBacklog, rowsSql, STANDARD, scaled } from '../support/backlogs';
import { alternate } from '../support/measure';
import { backlogWith, checkedRate, type Shape, startTimedConsumer, timeProcessing } from '../support/processing';
import { printRow } from '../support/report';
import { type BenchDatabase, CLI, type Rig, until } from '../support/rig';
import { holdAll } from './disturbed';

const MANY_KEYS: Shape = { ...STANDARD, count: scaled(40_000) };
const ONE_KEY: Shape = { ...STANDARD, count: scaled(8_000), keys: 1 };
/** pg-boss reads its whole backlog for each fetch, so a shorter one flatters it. */
const SHORT_ONE_KEY: Shape = { ...ONE_KEY, count: scaled(1_000) };
const HOT_KEY: Shape = { ...ONE_KEY, count: scaled(1_000_000), keyPrefix: 'crowd', after: MANY_KEYS.count };
const MILLION_KEYS: Shape = { ...HOT_KEY, keys: HOT_KEY.count };

const outdeck = (rig: Rig, shape: Shape) => () =>
  rig.on(backlogWith('--ordered', shape), (db) => timeProcessing(db, shape, true));

async function timePeer(
  db: BenchDatabase,
  library: string,
  shape: Shape,
  batchSize?: number,
): Promise<{ rate: number }> {
  const result = await startTimedConsumer(db, library, shape.count, batchSize);
  return checkedRate(await result(), shape, true);
}

function pgBoss(rig: Rig, shape: Shape, batchSize: number): () => Promise<{ rate: number }> {
  async function prepare(db: BenchDatabase): Promise<void> {
    const boss = await new PgBoss(db.url).start();
    await boss.createQueue('orders', { policy: 'key_strict_fifo' });
    // Jobs that are created together run in the order of their ids.
    const jobs = await db.sql(
      `SELECT lpad(to_hex(n), 32, '0')::uuid AS id, key AS "singletonKey", payload::json AS data FROM (${rowsSql(shape)}) r`,
    );
    await boss.insert('orders', jobs);
    await boss.stop();
  }
  return () =>
    rig.on({ name: `pg-boss ${JSON.stringify(shape)}`, prepare }, (db) => timePeer(db, 'pg-boss', shape, batchSize));
}

/** GroupMQ's backlog is in Redis before its clock starts, so it has no relay to pay for. */
const groupMq = (rig: Rig, shape: Shape) => () =>
  rig.on({ name: 'no tables', prepare: async () => {} }, async (db) => {
    const queue = new Queue({ redis: db.redis, namespace: 'orders' });
    const rows = await db.sql(`SELECT key AS "groupId", payload::json AS data FROM (${rowsSql(shape)}) r ORDER BY n`);
    const longAgo = Date.now() - shape.count;
    for (let from = 0; from < rows.length; from += 1_000)
      await Promise.all(
        rows.slice(from, from + 1_000).map((row) => queue.add({ ...row, orderMs: longAgo + row.data.n })),
      );
    return timePeer(db, 'groupmq', shape);
  });

/** A worker sends the backlog, or puts it into lines, and stops. */
async function relayAll(db: BenchDatabase): Promise<void> {
  const worker = db.start([CLI, 'worker']);
  await until(async () => (await db.sql('SELECT FROM outdeck.ready LIMIT 1')).length === 0, 250);
  worker.kill();
  await worker;
}

async function afterRelaying(db: BenchDatabase, crowd?: Shape): Promise<{ rate: number }> {
  await relayAll(db);
  await db.sql('VACUUM ANALYZE');
  return timeProcessing(db, MANY_KEYS, true, crowd);
}

/** The other keys' messages are committed once the hot key's are in their line. */
async function besideHotKey(db: BenchDatabase): Promise<{ rate: number }> {
  await relayAll(db);
  await fillOutdeck(db, MANY_KEYS);
  await db.sql('VACUUM ANALYZE');
  return timeProcessing(db, MANY_KEYS, true, HOT_KEY);
}

async function crowds(rig: Rig, alone: number): Promise<void> {
  const millionKeys = {
    name: 'a million keys',
    prepare: (db: BenchDatabase) =>
      backlogWith('--ordered', MANY_KEYS)
        .prepare(db)
        .then(() => fillOutdeck(db, MILLION_KEYS)),
  };
  const rates = await alternate(
    {
      'while a million keys are relayed behind them': () =>
        rig.on(millionKeys, (db) => timeProcessing(db, MANY_KEYS, true, MILLION_KEYS)),
      'with a million keys held by failures': () =>
        rig.on(millionKeys, async (db) => {
          await holdAll(db, `'failed'`, 'NULL', `id > ${MANY_KEYS.count}`);
          await db.sql('VACUUM ANALYZE');
          return timeProcessing(db, MANY_KEYS, true);
        }),
      'with a million waiting on one key': () => rig.on(backlogWith('--ordered', HOT_KEY), besideHotKey),
    },
    1,
  );
  for (const [crowd, { rate }] of Object.entries(rates))
    printRow(`1,000 keys ${crowd}, beside alone (one round)`, '/s', rate, alone, { atLeast: 0.8 });

  const { crowded, single } = await alternate(
    {
      crowded: () => rig.on(millionKeys, (db) => afterRelaying(db, MILLION_KEYS)),
      single: () => rig.on(backlogWith('--ordered', MANY_KEYS), afterRelaying),
    },
    1,
  );
  const name = '1,000 keys with a million keys behind them, beside alone, both relayed beforehand (one round)';
  printRow(name, '/s', crowded.rate, single.rate, { atLeast: 0.8 });
}

export async function ordered(rig: Rig): Promise<void> {
  const many = await alternate({
    ours: outdeck(rig, MANY_KEYS),
    unordered: () => rig.on(outdeckBacklog(MANY_KEYS), (db) => timeProcessing(db, MANY_KEYS, false)),
    // A batch with a job of every key is the most that one fetch can give.
    boss: pgBoss(rig, MANY_KEYS, MANY_KEYS.keys),
    bossByHundreds: pgBoss(rig, MANY_KEYS, 100),
    group: groupMq(rig, MANY_KEYS),
  });
  printRow('1,000 keys, beside an unordered queue', '/s', many.ours.rate, many.unordered.rate, { atLeast: 0.8 });
  printRow('the same, beside pg-boss fetching 1,000 at a time', '/s', many.ours.rate, many.boss.rate, { atLeast: 2 });
  printRow('the same, beside pg-boss fetching 100 at a time', '/s', many.ours.rate, many.bossByHundreds.rate, {
    atLeast: 2,
  });
  printRow('the same, beside GroupMQ, loaded beforehand', '/s', many.ours.rate, many.group.rate);
  const one = await alternate({
    ours: outdeck(rig, ONE_KEY),
    boss: pgBoss(rig, SHORT_ONE_KEY, 1),
    group: groupMq(rig, ONE_KEY),
  });
  printRow('one key, beside pg-boss', '/s', one.ours.rate, one.boss.rate, { atLeast: 5 });
  printRow('the same, beside GroupMQ, loaded beforehand', '/s', one.ours.rate, one.group.rate);
  await crowds(rig, many.ours.rate);
}
