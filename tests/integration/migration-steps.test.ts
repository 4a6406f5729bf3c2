import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { Database } from '@/lib/store/database';
import { applyMigrations, scriptOf } from '@/lib/store/migrate';
import { parseMigration } from '@/lib/store/migration-steps';
import { assertSchemaCurrent } from '@/lib/store/migrations';
import { testDatabase } from '../support/outbox';

const first = parseMigration(
  '1_items',
  `CREATE TABLE outdeck.items (id bigserial PRIMARY KEY, code integer);
   CREATE INDEX items_old_idx ON outdeck.items (code);
   INSERT INTO outdeck.items (code) SELECT generate_series(1, 50);`,
);
const second = parseMigration(
  '2_visits',
  `ALTER TABLE outdeck.items ADD visits integer NOT NULL DEFAULT 0;
-- step: chunks
WITH chunk AS (SELECT id FROM outdeck.items WHERE id > chunk_end AND id <= 50 ORDER BY id LIMIT 10),
  changed AS (UPDATE outdeck.items SET visits = visits + code / code WHERE id IN (SELECT id FROM chunk))
SELECT max(id) INTO chunk_end FROM chunk;
-- step: concurrently
-- Codes are unique from now on.
CREATE UNIQUE INDEX CONCURRENTLY items_code_key
  ON outdeck.items (code);
DROP INDEX CONCURRENTLY outdeck.items_old_idx;
`,
);

async function open({ migrated = false } = {}) {
  const db = new Database(await testDatabase({ migrated }));
  onTestFinished(() => db.close());
  if (!migrated) await applyMigrations(db, [first]);
  const sql = async (text: string) => (await db.pool.query(text)).rows;
  const visited = async () => (await sql('SELECT id FROM outdeck.items WHERE visits = 1')).length;
  const indexes = () =>
    sql(`SELECT indexrelid::regclass::text AS name, indisvalid FROM pg_index
         WHERE indrelid = 'outdeck.items'::regclass AND NOT indisprimary ORDER BY 1`);
  const expectFinished = async () =>
    expect([await visited(), await indexes()]).toEqual([50, [{ name: 'outdeck.items_code_key', indisvalid: true }]]);
  return { db, sql, visited, indexes, expectFinished };
}

test('an interrupted migration goes on after its last chunk, and builds an invalid index again', async () => {
  const { db, sql, visited, indexes, expectFinished } = await open();
  await sql('UPDATE outdeck.items SET code = 0 WHERE id = 25');
  await expect(applyMigrations(db, [first, second])).rejects.toThrow('division by zero');
  expect(await visited()).toBe(20);

  await sql('UPDATE outdeck.items SET code = 1 WHERE id = 25');
  await expect(applyMigrations(db, [first, second])).rejects.toThrow('could not create unique index');
  expect(await indexes()).toContainEqual({ name: 'outdeck.items_code_key', indisvalid: false });

  await sql('UPDATE outdeck.items SET code = 25 WHERE id = 25');
  expect(await applyMigrations(db, [first, second])).toEqual(['2_visits']);
  await expectFinished();
});

test('behind a long transaction, two runners let producers commit and apply each step once', async () => {
  const { db, sql, expectFinished } = await open();
  const long = new pg.Client(db.url);
  await long.connect();
  await long.query('BEGIN; INSERT INTO outdeck.items (code) VALUES (100)');
  const { pid } = (await long.query('SELECT pg_backend_pid() AS pid')).rows[0];

  const progress: string[] = [];
  const runners = Promise.all([1, 2].map(() => applyMigrations(db, [first, second], (text) => progress.push(text))));
  while (!progress.some((text) => text.includes(`process ${pid}`))) {
    await sql(`SET LOCAL lock_timeout = '1s'; INSERT INTO outdeck.items DEFAULT VALUES`);
  }
  await long.query('COMMIT');
  await long.end();
  expect((await runners).flat()).toEqual(['2_visits']);
  await expectFinished();
});

test("the role's statement_timeout does not end a slow step", async () => {
  const { db, sql } = await open();
  await sql(`CREATE FUNCTION outdeck.slowly(id bigint) RETURNS bigint IMMUTABLE LANGUAGE sql
             AS 'SELECT id FROM pg_sleep(0.008)'`);
  const hurried = new Database(`${db.url}?options=-c%20statement_timeout%3D300`);
  onTestFinished(() => hurried.close());
  const slow = parseMigration(
    '2_slow',
    `PERFORM pg_sleep(0.4);\n-- step: concurrently\nCREATE INDEX CONCURRENTLY slow ON outdeck.items (outdeck.slowly(id));`,
  );
  expect(await applyMigrations(hurried, [first, slow])).toEqual(['2_slow']);
});

test('the printed script does every kind of step, and can be repeated', async () => {
  const { db, sql, expectFinished } = await open();
  await sql(scriptOf([first, second]));
  await sql(scriptOf([first, second]));
  await expectFinished();
  expect(await applyMigrations(db, [first, second])).toEqual([]);
});

test('a version stops for an unknown migration only if that is breaking, and from its first step on', async () => {
  const { db, sql } = await open({ migrated: true });
  const known = (await sql('SELECT name FROM outdeck.migrations')).map(({ name }) => parseMigration(name, ''));
  const harmless = parseMigration('9998_harmless', '-- breaking: no\nCREATE TABLE outdeck.later ();');
  await applyMigrations(db, [...known, harmless]);
  await assertSchemaCurrent(db);

  const breaking = parseMigration('9999_breaking', 'DROP TABLE outdeck.later;\n-- step: transaction\nPERFORM 1 / 0;');
  await expect(applyMigrations(db, [...known, harmless, breaking])).rejects.toThrow('division by zero');
  await expect(assertSchemaCurrent(db)).rejects.toThrow(/9999_breaking.*tarball, git URL or image/);
});

test('a step of an unknown kind or form is refused by name', () => {
  expect(() => parseMigration('3_x', '-- step: later\nSELECT 1;')).toThrow('3_x: a step is transaction');
  expect(() => parseMigration('3_x', '-- step: concurrently\nVACUUM;')).toThrow('but found: VACUUM');
});
