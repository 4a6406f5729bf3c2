import { call } from '@orpc/server';
import { expect, onTestFinished, test } from 'vitest';
import { attachments, viewAttachments } from '@/lib/operations/attachments';
import { handOverAll } from '@/lib/operations/attachments/hand-over';
import { replacePayload } from '@/lib/store/actions/edit';
import { attach, shopRows, shopTable } from '../../support/attach';
import { testOutbox } from '../../support/outbox';
import { actionRig } from '../actions/rig';

const outbox = 'default';
const event = `topic text DEFAULT 'q', key text DEFAULT 'k', payload jsonb, sent_at timestamptz`;
const insert = (n) => `INSERT INTO outbox (payload) VALUES ('{"n":${n}}')`;

/** Commits `statement` only once a hand-over waits for the rows that it has locked. */
async function duringHandOver(t, statement) {
  const application = await t.pool.connect();
  onTestFinished(() => application.release());
  await application.query(`BEGIN; ${statement}`);
  // A hand-over gives up after half a second, so one is kept waiting until the commit.
  let isCommitted = false;
  const handingOver = (async () => {
    while (!isCommitted) await handOverAll(t.outbox);
  })();
  const waiting = `SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`;
  await expect.poll(() => t.sql(waiting), { interval: 10 }).toHaveLength(1);
  await application.query('COMMIT');
  isCommitted = true;
  await handingOver;
  await t.drain();
}

test("a savepoint does not change the order of one transaction's rows", async () => {
  const t = await actionRig();
  await t.sql(`CREATE TABLE outbox (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), ${event},
    created_at timestamptz DEFAULT '2027-01-01 10:00:00.123456Z')`);
  await attach(t, 'outbox');
  await t.pool.query(`BEGIN; ${insert(1)}; SAVEPOINT s; ${insert(2)}; RELEASE s; ${insert(3)}; COMMIT`);
  await t.drain();
  expect(await t.numbers('q')).toEqual([1, 2, 3]);
});

test('ids that the application draws from pools do not give the order', async () => {
  const t = await actionRig();
  await t.sql(`CREATE TABLE outbox (id bigint PRIMARY KEY, ${event}, created_at timestamptz DEFAULT now())`);
  await attach(t, 'outbox');
  for (const rows of [`(1, '{"n":1}')`, `(51, '{"n":2}')`, `(3, '{"n":4}'), (2, '{"n":3}')`])
    await t.sql(`INSERT INTO outbox (id, payload) VALUES ${rows}`);
  await t.drain();
  expect(await t.numbers('q')).toEqual([1, 2, 3, 4]);
});

test.each([
  ['id uuid', 'tenant, id', 'id'],
  ['event_id uuid', 'created_at, event_id', 'event_id'],
  ['id text', 'id, created_at', 'id'],
  ['id bigint', 'id, tenant', null],
  ['aggregate_id uuid', 'aggregate_id, created_at', null],
])('a partitioned table with %s and the key (%s) has the id %s', async (column, key, id) => {
  const t = await testOutbox();
  await t.sql(`CREATE TABLE outbox (${column}, ${event}, tenant text, created_at timestamptz, PRIMARY KEY (${key}))
    PARTITION BY HASH (${key.includes('tenant') ? 'tenant' : 'created_at'})`);
  const choices = { keyColumn: 'key' };
  const { mapping, obstacles } = await call(attachments.preview, { outbox, table: 'outbox', choices }, t.as());
  expect([mapping.id, obstacles.length]).toEqual([id, id ? 0 : 1]);
});

test('a row that is postponed during its hand-over waits', async () => {
  const t = await actionRig();
  await t.pool.query(
    `CREATE TABLE outbox (id serial PRIMARY KEY, ${event}, send_at timestamptz); ${insert(1)}; ${insert(2)}`,
  );
  await attach(t, 'outbox');
  await duringHandOver(t, `UPDATE outbox SET send_at = now() + interval '1 day' WHERE id = 1`);
  expect(await t.numbers('q')).toEqual([2]);
});

test('a row without an id that is updated during its hand-over keeps its place', async () => {
  const t = await actionRig();
  await t.pool.query(`CREATE TABLE outbox (${event}, version int, note int, PRIMARY KEY (key, version));
    INSERT INTO outbox (version, payload) SELECT n, json_build_object('n', n) FROM generate_series(1, 3) n`);
  await attach(t, 'outbox', { orderColumn: 'version' });
  await duringHandOver(t, 'UPDATE outbox SET note = 1 WHERE version = 1');
  expect(await t.numbers('q')).toEqual([1, 2, 3]);
});

test('outside UTC, the zone of a due time is asked for, and then holds for lag and the marker too', async () => {
  const t = await actionRig();
  await t.pool.query(`CREATE TABLE outbox (id serial PRIMARY KEY, topic text DEFAULT 'q', payload jsonb,
      created_at timestamp DEFAULT now(), send_at timestamp, sent_at timestamp);
    INSERT INTO outbox (payload, send_at) VALUES ('{"n":1}', now() - interval '1 h'), ('{"n":2}', now() + interval '1 h')`);
  await expect(attach(t, 'outbox')).rejects.toThrow('Pass --time-zone UTC or --time-zone Asia/Kolkata');
  await expect(attach(t, 'outbox', { timeZone: '+05:30' })).rejects.toMatchObject({ code: 'BAD_REQUEST' });
  await attach(t, 'outbox', { timeZone: 'asia/kolkata' });
  await t.sql(`UPDATE outbox SET created_at = created_at - interval '10 min' WHERE id = 1`);
  expect(Math.round((await viewAttachments(t.outbox.db, { quotesErrors: true }))[0].figures.lagSeconds / 600)).toBe(1);
  await t.drain();
  expect(await t.numbers('q')).toEqual([1]);
  expect(await t.sql(`SELECT id FROM outbox WHERE sent_at BETWEEN now() - interval '10 min' AND now()`)).toEqual([
    { id: 1 },
  ]);
});

test('attaching again keeps the marker, though a likelier column has been added', async () => {
  const t = await actionRig();
  await t.sql(shopTable);
  await attach(t, 'Outbox');
  await shopRows(t, 2);
  await t.drain();
  await t.sql('ALTER TABLE "Outbox" ADD delivered boolean NOT NULL DEFAULT false');
  await attach(t, 'Outbox', { jobOptions: { attempts: 5 } });
  expect(await t.drain()).toBe(0);
});

test.each([
  ['was sent and then deleted', (t) => t.act('purge', { q: 'state:sent' })],
  [
    'was edited',
    (t) => t.outbox.db.transaction((tx) => replacePayload(tx, '1', '{}', { actor: 'admin', reason: null })),
  ],
])('a row is not handed back where one of its messages %s', async (_how, change) => {
  const t = await actionRig();
  await t.sql(shopTable);
  await t.route('orders', ['a', 'b']);
  await attach(t, 'Outbox');
  await shopRows(t, 1);
  await t.json('pause', 'b');
  await t.drain();
  await change(t);
  expect(await call(attachments.detach, { outbox, table: 'Outbox', dryRun: false }, t.as())).toMatchObject({
    handedBack: 0,
    kept: 1,
  });
});

test('drain fails where a table cannot be handed over', async () => {
  const t = await testOutbox();
  await t.sql(shopTable);
  await attach(t, 'Outbox');
  await shopRows(t, 1);
  await t.sql('ALTER TABLE "Outbox" RENAME message TO body');
  expect(await t.cli('drain')).toMatchObject({
    exitCode: 3,
    stderr: expect.stringContaining('error: table public."Outbox"'),
  });
});

test('an observed table whose rows are hidden from the role does not look healthy', async () => {
  const t = await testOutbox();
  const url = Object.assign(new URL(t.env.DATABASE_URL), { username: `observer_${Date.now()}`, password: 'x' });
  await t.pool.query(`${shopTable}; ALTER TABLE "Outbox" ENABLE ROW LEVEL SECURITY;
    CREATE ROLE ${url.username} LOGIN PASSWORD 'x' IN ROLE pg_read_all_data`);
  await call(attachments.observe, { outbox, table: 'Outbox' }, t.as());
  const observer = await testOutbox({ env: { DATABASE_URL: url.href } });
  expect(await viewAttachments(observer.outbox.db, { quotesErrors: true })).toMatchObject([
    { figures: null, problems: [expect.stringContaining('Row-level security')] },
  ]);
});

test('copying a table without ids gives up before its writers have waited long', async () => {
  const t = await testOutbox();
  await t.pool.query(`CREATE TABLE outbox (topic text DEFAULT 'q', payload jsonb); ${insert(1)};
    CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(60); RETURN NULL; END';
    CREATE TRIGGER slow AFTER INSERT ON outdeck.captured EXECUTE FUNCTION slow()`);
  await expect(attach(t, 'outbox', { from: 'beginning' })).rejects.toThrow('pass --from now');
  expect(await viewAttachments(t.outbox.db, { quotesErrors: true })).toEqual([]);
});

test("handed-over messages bear the time at which they got their ids, as a producer's do", async () => {
  const t = await testOutbox();
  await t.pool.query(`${shopTable};
    CREATE FUNCTION meanwhile() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM outdeck.enqueue('own', '{}'); RETURN NEW; END $$;
    CREATE TRIGGER meanwhile BEFORE INSERT ON outdeck.messages FOR EACH ROW WHEN (NEW.id = 2) EXECUTE FUNCTION meanwhile()`);
  await attach(t, 'Outbox');
  await shopRows(t, 4);
  await handOverAll(t.outbox);
  const inOrderOf = (column) => t.sql(`SELECT id FROM outdeck.messages ORDER BY ${column}, id`);
  expect(await inOrderOf('created_at')).toEqual(await inOrderOf('id'));
  expect(await inOrderOf('id')).toHaveLength(5);
});
