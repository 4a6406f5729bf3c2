import { setTimeout as sleep } from 'node:timers/promises';
import { apply, migrate, reset, startRelay } from 'outdeck-relay';
import pino from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { hostLog } from '@/worker/host-log';
import { testOutbox } from '../../support/outbox';

async function embedded(options = {}) {
  const t = await testOutbox(options);
  const connection = { databaseUrl: t.env.DATABASE_URL, redisUrl: t.env.REDIS_URL, logger: false };
  return {
    ...t,
    connection,
    async start(more = {}) {
      const relay = await startRelay({ ...connection, ...more });
      onTestFinished(() => relay.stop());
      return relay;
    },
  };
}

test('an application migrates, relays, drains, resets and stops, and is told what it got wrong', async () => {
  const t = await embedded({ migrated: false });
  await expect(t.start()).rejects.toThrow('has no Outdeck schema yet. Call migrate() first');
  const [first, second] = await Promise.all([migrate(t.connection), migrate(t.connection)]);
  expect([first.applied.length > 0, second.applied.length > 0].sort()).toEqual([false, true]);

  const relay = await t.start();
  await t.enqueue('orders');
  await expect.poll(() => t.jobs('orders')).toHaveLength(1);
  await t.enqueueMany('orders', 300, { keys: 7 });
  expect(await relay.drain()).toEqual({ sent: 301, left: 0, refusals: [], failedTables: [] });
  expect(await t.jobs('orders')).toHaveLength(301);

  // In steady traffic the relay's own turns hold the lane all the time.
  let isProducing = true;
  const producing = (async () => {
    while (isProducing) await t.enqueue('orders');
  })();
  await relay.drain().finally(() => (isProducing = false));
  await producing;

  const routes = 'routes: { "order*": { queues: [shipping] } }';
  await expect(apply(t.connection, routes)).rejects.toThrow(/Pass { keep: true } .* { replace: true } to stop\.$/);
  expect((await apply(t.connection, routes, { replace: true })).changes).toMatchObject([{ name: 'order*' }]);
  expect((await apply(t.connection, routes)).changes).toEqual([]);
  await expect(apply(t.connection, { queues: { orders: { orderd: true } } })).rejects.toThrow('orderd');

  await expect(reset({ ...t.connection, environment: 'production' })).rejects.toThrow('Nothing was deleted');
  expect((await reset(t.connection)).messages).toBeGreaterThan(301);
  expect(await t.jobs('orders')).toEqual([]);

  await expect(relay.drain({ wait: 'soon' })).rejects.toThrow('drain: wait is not valid: "soon" is not a duration');
  await Promise.all([relay.stop(), relay.stop()]);
  await expect(relay.drain()).rejects.toThrow('This relay was stopped');
  const connections = `SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'outdeck%'`;
  await expect.poll(() => t.sql(connections)).toEqual([]);
});

test.for([
  [undefined, /startRelay: databaseUrl is not set.*\nredisUrl is not set\. It is the Redis/],
  ['postgresql://app:secret@db/shop', /the options must be an object/],
  [{ databaseURL: 'postgresql://app:secret@db/shop' }, /databaseURL is not an option\. Did you mean databaseUrl\?/],
  [{ databaseUrl: 'mysql://app:secret@db/shop' }, /databaseUrl is not valid: it must start with postgresql:/],
  [{ databaseUrl: ' ' }, /databaseUrl is not set/],
  [{ redisUrl: { host: 'cache', password: 'secret' } }, /redisUrl is not valid: it must be text/],
  [{ logger: () => {} }, /logger is not valid: it must have the methods/],
  [{ wake: 'listen' }, /wake is not valid: it must be one of: notify, wal, poll/],
])('the options %j are refused, without their secrets', async ([options, problem]) => {
  const error = await startRelay(options).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: 'BAD_SETTING', message: expect.stringMatching(problem) });
  expect(error.message).not.toContain('secret');
});

test("the log reaches pino as fields and Nest's kind of logger as text, and a broken logger does no harm", async () => {
  const lines = [];
  const write = (line) => lines.push(line);
  const fail = () => Promise.reject(new Error('the log is full'));
  const err = Object.assign(new Error('redis://app:secret@cache is down'), { command: 'AUTH secret' });
  for (const logger of [
    pino({}, { write }),
    { log: write, warn: write, error: write },
    { log: fail, warn: fail, error: fail },
  ]) {
    const log = hostLog(logger).child({ loop: 'relay' });
    log.info('working again');
    log.error({ err }, 'pass failed');
  }
  await sleep(0);
  expect(lines.slice(0, 2).map((line) => JSON.parse(line))).toMatchObject([
    { level: 30, loop: 'relay', msg: 'Outdeck: working again' },
    { level: 50, err: { message: 'redis://app:***@cache is down' } },
  ]);
  expect(lines[2]).toBe('Outdeck: working again loop="relay"');
  expect(lines[3]).toContain('Outdeck: pass failed loop="relay": Error: redis://app:***@cache is down');
  expect(lines.join()).not.toContain('secret');
});

test('a drain keeps up with the consumers of ordered, fair and limited queues, and says what it had to leave', async () => {
  const t = await embedded();
  await apply(t.connection, {
    queues: { ordered: { ordered: true }, fair: { fair: true }, limited: { limit: 20 }, hung: { fair: true } },
  });
  const counts = { ordered: 450, fair: 100, limited: 60 };
  for (const [queue, count] of Object.entries(counts)) await t.enqueueMany(queue, count, { keys: 1 });
  const relay = await t.start({ background: false });
  expect(await relay.drain()).toMatchObject({ sent: 200 + 10 + 20, left: 250 + 90 + 40 });

  const handled = { ordered: [], fair: [], limited: [] };
  for (const queue of Object.keys(counts)) {
    const consumer = t.consume(queue, async ({ data }) => void handled[queue].push(data.n), { concurrency: 5 });
    await consumer.waitUntilReady();
  }
  expect(await relay.drain()).toMatchObject({ sent: 380, left: 0 });
  await expect.poll(() => Object.values(handled).flat()).toHaveLength(610);
  expect(handled.ordered).toEqual(Array.from({ length: 450 }, (_, index) => index + 1));

  // A consumer that hangs keeps a drain only for its `wait`, and not past a stop.
  await t.enqueueMany('hung', 50);
  await t.consume('hung', () => new Promise(() => {})).waitUntilReady();
  expect((await relay.drain({ wait: '400ms' })).left).toBeGreaterThan(0);
  const waiting = relay.drain({ wait: '1h' });
  await relay.stop();
  expect((await waiting).left).toBeGreaterThan(0);
});
