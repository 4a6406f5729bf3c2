// One bad message, queue or transaction must not stop the rest, and no work may grow without bound.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startPostgres } from '@/lib/demo/services/postgres';
import { drain } from '@/lib/operations/drain';
import { Sweeper } from '@/lib/operations/outcomes/sweep';
import { Dispatcher } from '@/lib/operations/relay/dispatcher';
import { RedisWatch, retireEmptyLanes } from '@/lib/operations/relay/upkeep';
import { scratchDirectory } from '../support/scratch';
import { numbers, sized, testScene } from './scene';

async function finish(chunks) {
  for await (const _ of chunks);
}

test('deep headers stop nothing, and a payload that Redis does not take holds up only its key', async () => {
  const { enqueue, outbox, waiting, sql } = await testScene({ redisSettings: { 'proto-max-bulk-len': '1mb' } });
  await enqueue(
    'orders',
    { n: 1 },
    { headers: `{"traceparent":"x","baggage":${'['.repeat(6_000)}${']'.repeat(6_000)}}` },
  );
  await enqueue('orders', { n: 2, padding: 'x'.repeat(2_000_000) }, { key: 'large' });
  await enqueue('orders', { n: 3 }, { key: 'large' });
  await enqueue('orders', { n: 4, padding: 'x'.repeat(1_020_000) }, { key: 'other' });
  // Together, these headers are longer than Redis takes in one argument.
  await sql(`SELECT count(outdeck.enqueue('orders', json_build_object('n', n), headers => jsonb_build_object('a', repeat('x', 16000))))
             FROM generate_series(5, 100) n`);

  await drain(outbox);

  expect(await waiting('orders')).toEqual([1, ...numbers(4, 100)]);
  expect(await sql('SELECT hold, error FROM outdeck.held ORDER BY id')).toEqual([
    { hold: 'retrying', error: expect.stringContaining('proto-max-bulk-len') },
    { hold: 'blocked', error: null },
  ]);
});

test('enqueue refuses a time that no date can hold, and an idempotency window starts when the event is due', async () => {
  const { enqueue, sql } = await testScene();
  for (const sendAt of ['290000-01-01', 'infinity', '0100-01-01 BC'])
    await expect(enqueue('a', {}, { sendAt })).rejects.toThrow('in the years 1 to 9999');

  await enqueue('a', {}, { sendAt: new Date(Date.now() + 30 * 86_400_000), idempotencyKey: 'reminder' });
  expect(
    await sql(
      'SELECT round(extract(epoch FROM expires_at - now()) / 86400)::int AS days FROM outdeck.idempotency_keys',
    ),
  ).toEqual([{ days: 37 }]);
});

test('a loss is repaired in statements of bounded size', async () => {
  const { enqueueMany, outbox, redis, sql, incidents } = await testScene();
  const total = sized(5_000, 80_000);
  await enqueueMany('orders', total);
  await drain(outbox);
  await sql(`
    CREATE FUNCTION too_long() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
      IF (SELECT count(*) FROM changed) > 2000 THEN RAISE query_canceled; END IF; RETURN NULL; END $$;
    CREATE TRIGGER too_long AFTER DELETE ON outdeck.sent REFERENCING OLD TABLE AS changed EXECUTE FUNCTION too_long()`);
  await redis.flushall();

  expect(await drain(outbox)).toMatchObject({ sent: total });
  expect(await incidents()).toEqual([{ queue: 'orders', messages: total, resent: true }]);
});

test('topics made by mistake do not go ahead of a real queue, cost little when idle, and leave nothing', async () => {
  const { sql, enqueue, outbox, redis, count } = await testScene();
  const topics = sized(600, 10_000);
  await enqueue('real');
  await drain(outbox);
  await sql(`SELECT count(outdeck.enqueue('order-' || n, '{}')) FROM generate_series(1, ${topics}) n`);
  await enqueue('real');
  const dispatcher = new Dispatcher(outbox);
  await dispatcher.poll();
  await expect.poll(() => count('sent')).toBe(topics + 2);
  await dispatcher.stop();
  expect(await count(`sent WHERE sent_at < (SELECT max(sent_at) FROM outdeck.sent WHERE queue = 'real')`)).toBeLessThan(
    10,
  );

  const [sweeper, watch] = [new Sweeper(outbox), new RedisWatch(outbox)];
  const commands = async () => Number(/total_commands_processed:(\d+)/.exec(await redis.info('stats'))[1]);
  for (const _ of [1, 2]) await finish(sweeper.sweep());
  const before = await commands();
  await Promise.all([finish(sweeper.sweep()), watch.check()]);
  expect((await commands()) - before).toBeLessThan(1_200);

  await sql(`DELETE FROM outdeck.sent WHERE queue <> 'real'; DELETE FROM outdeck.messages WHERE queue <> 'real'`);
  await finish(retireEmptyLanes(outbox));
  expect([await count('lanes'), (await redis.keys('*receipt*')).length]).toEqual([1, 1]);
});

test('claims pass the dead rows beside an open producer, and still find its message', async () => {
  const { begin, enqueueMany, sql, worker, untilSent, waiting } = await testScene();
  const start = async () =>
    (await sql('SELECT outdeck.scan_start(floor, provisional_floor, long_writers)::int AS at FROM outdeck.lanes'))[0]
      .at;
  const open = await begin();
  await open.query(`SELECT outdeck.enqueue('orders', '{"n":0}')`);
  worker();
  for (const from of [1, 501, 1_001]) {
    await enqueueMany('orders', 500, { from });
    await untilSent(from + 499);
  }
  expect(await start()).toBe(1_501);

  await open.query('COMMIT');

  await untilSent(1_501);
  expect(await waiting('orders')).toEqual([...numbers(1, 1_500), 0]);
});

test('a transaction that emits can be prepared, and its event is sent once it commits', async () => {
  const directory = scratchDirectory('prepared');
  const settings = { fsync: 'off', max_prepared_transactions: '5' };
  const postgres = await startPostgres({ directory: join(directory, 'data'), settings });
  onTestFinished(() => postgres.stop('SIGQUIT').then(() => rm(directory, { recursive: true })));
  const { json, sql, worker, enqueueMany, untilSent, waiting } = await testScene({
    env: { DATABASE_URL: postgres.url },
  });
  await json('migrate');
  worker();
  await sql(`BEGIN; SELECT outdeck.enqueue('orders', '{"n":0}'); PREPARE TRANSACTION 'order'`);
  for (const from of [1, 301, 601]) {
    await enqueueMany('orders', 300, { from });
    await untilSent(from + 299);
  }

  await sql(`COMMIT PREPARED 'order'`);

  await untilSent(901);
  expect(await waiting('orders')).toEqual([...numbers(1, 900), 0]);
});

test('a statement that a failed transaction left behind does not commit by itself', async () => {
  const { outbox, enqueue, count } = await testScene();
  await enqueue('orders');
  let leftBehind = Promise.resolve([]);
  const failing = outbox.db.transaction(async (tx) => {
    leftBehind = tx.script('SELECT 1').then(() => tx.script('DELETE FROM outdeck.ready'));
    leftBehind.catch(() => {});
    throw new Error('Redis is down');
  });

  await expect(failing).rejects.toThrow('Redis is down');
  await expect(leftBehind).rejects.toThrow('has ended');
  expect(await count('ready')).toBe(1);
});
