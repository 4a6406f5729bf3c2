import { readdir } from 'node:fs/promises';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { migrationNames } from '@/lib/store/migrations';
import { runCli, testDatabase, testOutbox } from '../support/outbox';

test('the known migrations are the folders of prisma/migrations', async () => {
  const folders = (await readdir('prisma/migrations')).filter((name) => /^\d/.test(name));
  expect(folders).toEqual(migrationNames);
});

test('migrate is safe to run twice at once, and to repeat', async () => {
  const t = await testOutbox({ migrated: false });
  const results = await Promise.all([t.json('migrate'), t.json('migrate')]);
  expect(results.flatMap(({ databases }) => databases[0].applied)).toEqual(migrationNames);
  expect((await t.json('migrate')).databases[0].applied).toEqual([]);
  expect(await t.enqueue('orders')).toMatch(/^[0-9a-f]{8}-[0-9a-f]{4}-7/);
});

test('migrate --sql prints a script that can be repeated', async () => {
  const t = await testOutbox({ migrated: false });
  const { stdout } = await t.cli('migrate', '--sql');
  await t.pool.query(stdout);
  await t.pool.query(stdout);
  expect((await t.json('migrate')).databases[0].applied).toEqual([]);
});

test('the Prisma schema equals what the migrations make', async () => {
  const diff = await execa({
    env: { DATABASE_URL: await testDatabase(), CHECKPOINT_DISABLE: '1' },
    preferLocal: true,
    reject: false,
  })`prisma migrate diff --from-config-datasource --to-schema prisma/schema --script --exit-code`;
  expect(diff.exitCode, diff.stdout + diff.stderr).toBe(0);
});

test('a role without the rights is told which one to use', async () => {
  const owner = await testOutbox({ migrated: false });
  const url = new URL(owner.env.DATABASE_URL);
  url.username = `guest_${crypto.randomUUID().slice(0, 8)}`;
  await owner.sql(`CREATE ROLE ${url.username} LOGIN`);
  const asGuest = async (command) => (await runCli([command], { ...owner.env, DATABASE_URL: url.href })).stderr;

  expect(await asGuest('migrate')).toContain('a role that may create a schema');
  await owner.json('migrate');
  expect(await asGuest('list')).toContain('the role that ran outdeck migrate');
});
