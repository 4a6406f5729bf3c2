import pg from 'pg';
import { expect, test } from 'vitest';
import { Link } from '../support/link';
import { runCli, testDatabase } from '../support/outbox';
import { expectEverythingWorks, numbers, testApplication } from './support/application';
import { testPgBouncer, testRedisNode } from './support/servers';

async function behindPgBouncer() {
  const pooler = await testPgBouncer(await testDatabase({ migrated: false }));
  const redis = await testRedisNode([]);
  const env = { DATABASE_URL: `${pooler.url}?pgbouncer=true&connection_limit=1&schema=public`, REDIS_URL: redis.url };
  return { env, pooler, redis, app: await testApplication({ env, redis: { url: redis.url } }) };
}

test('everything works in transaction mode, and no lock or setting stays on a server connection', async () => {
  const { app, redis } = await behindPgBouncer();

  await expectEverythingWorks(app, { flush: () => redis.admin.flushall() });

  const locks = await app.sql(`
    SELECT locktype, mode FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()`);
  expect(locks).toEqual([]);
  for (let connection = 0; connection < 12; connection++) {
    const changed = await app.sql(`SELECT name FROM pg_settings WHERE source = 'session'`);
    // PgBouncer itself sets these for each client.
    expect(changed.filter(({ name }) => !/^(TimeZone|application_name|client_encoding)$/.test(name))).toEqual([]);
    expect(await app.sql('SHOW TimeZone')).toEqual([{ TimeZone: 'Asia/Kolkata' }]);
  }
});

test('a frozen worker loses its queue, and the others outlast a restart of PgBouncer', async ({ onTestFinished }) => {
  const { app, env, pooler, redis } = await behindPgBouncer();
  const link = await Link.to(redis.url);
  onTestFinished(() => link.close());
  const { received } = app.consume('orders');
  await app.emit('orders', 1, 100);

  const batch = link.catch('{"n":', 'reply');
  const frozen = runCli(['worker'], { ...env, REDIS_URL: link.url });
  await batch;
  frozen.kill('SIGSTOP');
  app.cli('worker');
  await app.emit('orders', 101, 200);
  await expect.poll(() => received.length).toBe(200);

  await pooler.stop();
  await pooler.start();
  await app.emit('orders', 201, 300);
  await expect.poll(() => received).toEqual(numbers(1, 300));
});

test("a worker leaves no LISTEN in the pool, and the application's clients get no notification or warning", async ({
  onTestFinished,
}) => {
  const { app, env } = await behindPgBouncer();
  const client = new pg.Client(env.DATABASE_URL);
  const unasked: unknown[] = [];
  client.on('notification', (notification) => unasked.push(notification));
  client.on('notice', ({ message }) => unasked.push(message));
  await client.on('error', () => {}).connect();
  onTestFinished(() => client.end());
  const worker = app.cli('worker');
  await app.emit('orders', 0, 0);
  await expect.poll(() => app.count('sent')).toBe(1);

  for (const n of numbers(1, 200)) await client.query(`SELECT outdeck.enqueue('orders', '{"n":${n}}')`);
  await expect.poll(() => app.count('sent')).toBe(201);
  worker.kill('SIGTERM');
  await worker;

  // Six open transactions hold all of the pool's server connections at once.
  const channels = await Promise.all(
    numbers(1, 6).map(async () => {
      const holder = new pg.Client(env.DATABASE_URL).on('error', () => {});
      onTestFinished(() => holder.end());
      await holder.connect();
      await holder.query('BEGIN');
      return (await holder.query('SELECT pg_listening_channels()')).rows;
    }),
  );
  expect(channels.flat()).toEqual([]);
  expect(unasked).toEqual([]);
});
