import { expect, onTestFinished, test } from 'vitest';
import { Database } from '@/lib/store/database';
import { applyMigrations } from '@/lib/store/migrate';
import { parseMigration } from '@/lib/store/migration-steps';
import { testDatabase } from '../support/outbox';
import { testPgBouncer } from './support/servers';

const first = parseMigration('1_items', 'CREATE TABLE outdeck.items AS SELECT generate_series(1, 100) id, 0 visits;');
const second = parseMigration(
  '2_visits',
  `-- step: chunks
UPDATE outdeck.items SET visits = visits + 1 WHERE id = chunk_end + 1 RETURNING id INTO chunk_end;
-- step: concurrently
CREATE INDEX CONCURRENTLY items_visits_idx ON outdeck.items (visits);`,
);

test('three migrations at once in transaction mode do each step once, and leave no lock or setting', async () => {
  const pooler = await testPgBouncer(await testDatabase({ migrated: false }));
  const runners = [1, 2, 3].map(() => new Database(pooler.url));
  onTestFinished(async () => void (await Promise.all(runners.map((db) => db.close()))));
  const sql = async (text: string) => (await runners[0].pool.query(text)).rows;
  await applyMigrations(runners[0], [first]);

  const applied = await Promise.all(runners.map((db) => applyMigrations(db, [first, second])));

  expect(applied.flat()).toEqual(['2_visits']);
  expect(await sql('SELECT DISTINCT visits FROM outdeck.items')).toEqual([{ visits: 1 }]);
  expect(await sql(`SELECT FROM pg_index WHERE indrelid = 'outdeck.items'::regclass AND indisvalid`)).toHaveLength(1);
  for (let connection = 0; connection < 6; connection++) {
    expect(await sql(`SELECT name FROM pg_settings WHERE source = 'session' AND name LIKE '%timeout'`)).toEqual([]);
  }
  const here = 'database = (SELECT oid FROM pg_database WHERE datname = current_database())';
  expect(await sql(`SELECT FROM pg_locks WHERE locktype = 'advisory' AND ${here}`)).toEqual([]);
});
