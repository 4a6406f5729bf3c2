import { call } from '@orpc/server';
import { execa, execaSync } from 'execa';
import pg from 'pg';
import { expect, inject, onTestFinished, test } from 'vitest';
import { router } from '@/lib/operations/router';
import { migrate } from '@/lib/store/migrate';
import { expectRelayed, expectStockValues, withOddSettings } from '../../support/odd-role';
import { testDatabase, testOutbox } from '../../support/outbox';

async function outboxInEncoding(encoding) {
  const admin = new pg.Client(inject('postgresUrl'));
  await admin.connect();
  const name = `encoded_${encoding.toLowerCase()}`;
  await admin.query(`CREATE DATABASE ${name} ENCODING '${encoding}' TEMPLATE template0`);
  onTestFinished(() => admin.query(`DROP DATABASE ${name} WITH (FORCE)`).finally(() => admin.end()));
  const t = await testOutbox({ env: { DATABASE_URL: inject('postgresUrl').replace(/postgres$/, name) } });
  await migrate(t.outbox.db, process.cwd());
  return t;
}

test("a role's own date style, isolation and other settings change nothing", async () => {
  const t = await testOutbox({ env: { DATABASE_URL: await withOddSettings(await testDatabase({ migrated: false })) } });
  await migrate(t.outbox.db, process.cwd());
  await expectStockValues(t.outbox.db);
  expect(await expectRelayed(t)).toContain('é costs 5 € 💥');
});

test('a LATIN1 database relays, records any error, and refuses input that it cannot hold', async () => {
  const t = await outboxInEncoding('LATIN1');
  expect(await expectRelayed(t)).toContain('é costs 5 <U+20AC> <U+1F4A5>');
  await expect(call(router.queues.pause, { outbox: 'default', queue: '€' }, t.as())).rejects.toThrow(
    `The database's encoding, LATIN1, has no character "€".`,
  );
});

test('a SQL_ASCII database relays, also past bytes that are not UTF-8', async () => {
  const t = await outboxInEncoding('SQL_ASCII');
  await t.sql(`SELECT outdeck.enqueue('café', convert_from('\\x22e922', 'SQL_ASCII'))`);
  expect(await expectRelayed(t)).toContain('é costs 5 € 💥');
});

const AS_UNKNOWN_USER = ['--map-user=54321', '--map-group=54321'];
const hasUserNamespaces = execaSync('unshare', [...AS_UNKNOWN_USER, 'true'], { reject: false }).exitCode === 0;

test.runIf(hasUserNamespaces)("a worker runs under a user id with no name, among Kubernetes' variables", async () => {
  const t = await testOutbox();
  await t.enqueue('orders');
  const env = { ...t.env, PATH: process.env.PATH, OUTDECK_WORKER_PORT: 'tcp://127.0.0.1:9464' };
  const options = { env, extendEnv: false, reject: false };
  const worker = execa('unshare', [...AS_UNKNOWN_USER, process.execPath, inject('cli'), 'worker'], options);
  onTestFinished(() => worker.kill('SIGKILL'));
  await expect.poll(() => t.jobs('orders')).toHaveLength(1);
  worker.kill('SIGTERM');
  expect((await worker).exitCode).toBe(0);
});
