import { expect, onTestFinished, test } from 'vitest';
import { HandOver } from '@/lib/operations/attachments/hand-over';
import { Scanner } from '@/lib/operations/attachments/scanner';
import { listAttachments } from '@/lib/store/attach/attachments';
import { Database } from '@/lib/store/database';
import { attach } from '../../support/attach';
import { testOutbox } from '../../support/outbox';

const HISTORY = 150_000;
const columns = `id serial PRIMARY KEY, topic text DEFAULT 'q', payload jsonb`;

test.each([
  {
    name: 'a marker and an index',
    create: `CREATE TABLE outbox (${columns}, sent_at timestamptz); CREATE INDEX ON outbox (id) WHERE sent_at IS NULL`,
    history: `INSERT INTO outbox (payload) SELECT '0' FROM generate_series(1, ${HISTORY})`,
    handOver: 'UPDATE outbox SET sent_at = now()',
    scanned: 'outbox',
  },
  {
    name: 'a trigger',
    create: `CREATE TABLE outbox (${columns})`,
    history: `INSERT INTO outdeck.captured (attachment_id, position, payload)
      SELECT 1, nextval('outdeck.capture_positions'), repeat('0', 100) FROM generate_series(1, ${HISTORY / 5})`,
    handOver: 'DELETE FROM outdeck.captured',
    scanned: 'outdeck.captured',
  },
])('with $name, an open producer does not make polls read dead rows, and its row keeps its place', async (shape) => {
  const t = await testOutbox();
  await t.pool.query(shape.create);
  await attach(t, 'outbox', { from: 'now' });
  const producer = await t.pool.connect();
  onTestFinished(() => producer.release());
  // It holds an old snapshot too. With a marker, it draws its id long before it inserts.
  await producer.query(`BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()`);
  const insertLate = `INSERT INTO outbox (id, payload) VALUES (currval('outbox_id_seq'), '"late"')`;
  await producer.query(`SELECT nextval('outbox_id_seq'); ${shape.scanned === 'outbox' ? '' : insertLate}`);
  await t.sql(shape.history);
  await t.sql(shape.handOver);

  // One connection, so that its own statistics can be flushed before they are read.
  const db = new Database(t.env.DATABASE_URL);
  db.pool.options.max = 1;
  onTestFinished(() => db.close());
  async function pagesRead(work) {
    const total = async () => {
      await db.pool.query('SELECT pg_stat_force_next_flush()');
      const { rows } = await db.pool.query(
        `SELECT (heap_blks_read + heap_blks_hit + idx_blks_read + idx_blks_hit)::int AS pages
         FROM pg_statio_user_tables WHERE relid = $1::regclass`,
        [shape.scanned],
      );
      return rows[0].pages;
    };
    const before = await total();
    await work();
    return (await total()) - before;
  }

  const [attachment] = await listAttachments(db);
  const full = await pagesRead(() => new Scanner(db, attachment).scan());
  const handOver = new HandOver(db, attachment);
  const polls = [];
  for (let poll = 0; poll < 8; poll++) polls.push(await pagesRead(() => handOver.step()));
  // The median, because a full scan still comes every few seconds.
  expect(polls.slice(3).sort((a, b) => a - b)[2]).toBeLessThan(full / 20);

  await producer.query(`${shape.scanned === 'outbox' ? insertLate : ''}; COMMIT`);
  await t.sql(`INSERT INTO outbox (payload) VALUES ('"next"')`);
  expect(await handOver.step()).toBe(2);
  expect(await t.sql('SELECT payload FROM outdeck.messages ORDER BY id')).toEqual([
    { payload: '"late"' },
    { payload: '"next"' },
  ]);
});

test('ids that the application takes in blocks, as Hibernate does, are not overtaken', async () => {
  const t = await testOutbox();
  await t.pool.query(`CREATE TABLE outbox (${columns}, sent_at timestamptz);
    INSERT INTO outbox (payload, sent_at) SELECT '0', now() FROM generate_series(1, ${HISTORY});
    ALTER SEQUENCE outbox_id_seq INCREMENT 50`);
  await attach(t, 'outbox', {});
  const db = new Database(t.env.DATABASE_URL);
  onTestFinished(() => db.close());
  const [attachment] = await listAttachments(db);
  const handOver = new HandOver(db, attachment);
  const insert = (id) => t.sql(`INSERT INTO outbox (id, payload) VALUES (${HISTORY + id}, '${id}')`);

  await insert(51);
  for (let poll = 0; poll < 4; poll++) await handOver.step();
  await insert(1);
  await insert(52);
  expect(await handOver.step()).toBe(2);
});
