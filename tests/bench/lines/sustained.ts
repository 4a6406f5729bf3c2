import { emitMany } from 'outdeck-sdk';
import { plainTable } from '../support/backlogs';
import { alternate } from '../support/measure';
import { emptyOutbox, startWorker } from '../support/outboxes';
import { type Load, ONE_ENQUEUE, ONE_INSERT, PAYLOAD, pgbench, STEADY_SECONDS, withOrder } from '../support/pgbench';
import { printRow } from '../support/report';
import { type BenchDatabase, baseline, type Rig, until } from '../support/rig';

const BATCH = 100;
const WARM_UP_EVENTS = 9_600;
const KEYS = Array.from({ length: BATCH }, (_, index) => `key${index}`);
const ARRAYS = { keys: `{${KEYS}}`, payloads: `{${KEYS.map(() => JSON.stringify(PAYLOAD))}}` };
const rowsOf = (type: string): string => `unnest(:payloads::${type}[], :keys::text[]) AS event (payload, key)`;
const MANY_ENQUEUES = withOrder(`SELECT outdeck.enqueue('orders', payload, key) FROM ${rowsOf('text')}`, ARRAYS);
const MANY_INSERTS = withOrder(
  `INSERT INTO outbox (topic, payload, key) SELECT 'orders', payload, key FROM ${rowsOf('jsonb')}`,
  ARRAYS,
);

/** Runs `emitMany` once, and turns the statement that it sent into a load. */
async function recordEmitMany(db: BenchDatabase): Promise<Load> {
  const client = await db.pool.connect();
  const query = client.query.bind(client);
  let sent: { text: string; values: (string | null)[] };
  await query('BEGIN');
  client.query = (text, values) => {
    sent = typeof text === 'string' ? { text, values } : text;
    return query(text, values);
  };
  const events = KEYS.map((key) => ({ topic: 'orders', key, payload: JSON.parse(PAYLOAD) }));
  await emitMany(client, events).finally(() => client.release(true));
  const { text, values } = sent;
  return withOrder(
    text.replace(/\$(\d+)/g, (_, at) => (values[at - 1] === null ? 'NULL' : `:p${at}`)),
    Object.fromEntries(values.map((value, index) => [`p${index + 1}`, String(value)])),
  );
}

/** Events a second, from the first commit until the last job is in Redis, so a relay that falls behind pays for it. */
async function carry(db: BenchDatabase, load: Load, eventsPerCommit: number): Promise<{ rate: number }> {
  const jobs = (): Promise<number> => db.redis.llen('bull:orders:wait');
  const warmUp = await pgbench(db, load, { commits: WARM_UP_EVENTS / eventsPerCommit });
  await until(async () => (await jobs()) >= warmUp.commits * eventsPerCommit);

  const { commits, rate } = await pgbench(db, load, { seconds: eventsPerCommit === 1 ? STEADY_SECONDS : 3 });
  const endedAt = performance.now();
  const expected = (warmUp.commits + commits) * eventsPerCommit;
  await until(async () => (await jobs()) >= expected);
  const seconds = commits / rate + (performance.now() - endedAt) / 1000;
  if ((await jobs()) !== expected) throw new Error(`${await jobs()} jobs for ${expected} events.`);
  return { rate: (commits * eventsPerCommit) / seconds };
}

export async function sustained(rig: Rig): Promise<void> {
  const outdeck = (load: Load, events: number) => () =>
    rig.on(emptyOutbox(), async (db) => {
      await startWorker(db);
      return carry(db, load, events);
    });
  const handTuned = (load: Load, events: number) => () =>
    rig.on(plainTable, (db) => {
      db.start([baseline('hand-tuned'), '3']);
      return carry(db, load, events);
    });
  const { one, plainOne, calls, plainMany, many } = await alternate({
    one: outdeck(ONE_ENQUEUE, 1),
    plainOne: handTuned(ONE_INSERT, 1),
    calls: outdeck(MANY_ENQUEUES, BATCH),
    plainMany: handTuned(MANY_INSERTS, BATCH),
    many: outdeck(await rig.on(emptyOutbox(), recordEmitMany), BATCH),
  });
  printRow('1 event a commit, beside a plain table and three loops', '/s', one.rate, plainOne.rate, { atLeast: 0.9 });
  printRow('100 calls of `enqueue`, beside one multi-row insert', '/s', calls.rate, plainMany.rate, { atLeast: 1 });
  printRow('`emitMany` of 100, beside the same', '/s', many.rate, plainMany.rate, { atLeast: 1.5 });
}
