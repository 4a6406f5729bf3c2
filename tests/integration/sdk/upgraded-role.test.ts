import { join } from 'node:path';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { Database } from '@/lib/store/database';
import { applyMigrations, migrate } from '@/lib/store/migrate';
import { readMigration } from '@/lib/store/migration-steps';
import { migrationNames } from '@/lib/store/migrations';
import { testDatabase } from '../../support/outbox';

const root = join(import.meta.dirname, '../../..');
const RELEASED = migrationNames.slice(0, 6);

test('a role that 0.1.0 let enqueue goes on through the upgrade and can cancel, and no other role can', async () => {
  const url = await testDatabase({ migrated: false });
  const [db, client] = [new Database(url), new pg.Client(url)];
  onTestFinished(async () => void (await Promise.all([db.close(), client.end()])));
  await applyMigrations(db, await Promise.all(RELEASED.map((name) => readMigration(root, name))));
  const [shop, stranger] = ['shop', 'stranger'].map((name) => `${name}_${process.pid}_${Date.now()}`);
  await client.connect();
  await client.query(`
    CREATE ROLE ${shop}; CREATE ROLE ${stranger};
    GRANT USAGE ON SCHEMA outdeck TO ${shop}, ${stranger};
    GRANT EXECUTE ON FUNCTION outdeck.enqueue TO ${shop};
    ALTER DEFAULT PRIVILEGES GRANT EXECUTE ON FUNCTIONS TO ${stranger};
    CREATE FUNCTION remind() RETURNS uuid RETURN outdeck.enqueue('q', '{}'::text);
    SET ROLE ${shop}`);
  const answer = async (call: string): Promise<unknown> =>
    (await client.query(`SELECT ${call} AS answer`)).rows[0].answer;
  await answer(`outdeck.enqueue('q', '{}', send_at => '2999-01-01', idempotency_key => 'before')`);

  let isMigrating = true;
  const migrated = migrate(db, root).finally(() => {
    isMigrating = false;
  });
  while (isMigrating) {
    await client.query({ name: 'prepared', text: `SELECT outdeck.enqueue('q', '{}', NULL, NULL, NULL, NULL, NULL)` });
    await answer(`outdeck.enqueue('q', '{}', key => 'k')`);
  }
  await migrated;

  expect(await answer(`outdeck.cancel('q', 'before')`)).toBe('cancelled');
  expect(await answer('outdeck.cancel_event(remind())')).toBe('too-late');
  expect(await answer(`(outdeck.enqueue_with_status('q', '{}', job => '{"priority": 1}')).status`)).toBe('added');
  const request = `(NULL, 'q', '', 'before')::outdeck.cancellation`;
  await expect(answer(`outdeck.apply_cancellation(${request})`)).rejects.toThrow('permission denied for table');

  await client.query(`SET ROLE ${stranger}`);
  for (const call of [`outdeck.cancel('q', 'k')`, 'outdeck.cancel_event(gen_random_uuid())', 'remind()'])
    await expect(answer(call)).rejects.toThrow('permission denied for function enqueue');
  await client.query(`RESET ROLE; GRANT EXECUTE ON FUNCTION outdeck.enqueue TO ${stranger}; SET ROLE ${stranger}`);
  expect(await answer(`outdeck.cancel('q', 'k')`)).toBe('not-found');
});
