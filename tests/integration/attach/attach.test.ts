import { randomUUID } from 'node:crypto';
import { call } from '@orpc/server';
import { describe, expect, test } from 'vitest';
import { attachments } from '@/lib/operations/attachments';
import { handOverAll } from '@/lib/operations/attachments/hand-over';
import { drain } from '@/lib/operations/drain';
import { attach, debeziumTable, shapes, shopRows, shopTable } from '../../support/attach';
import { runCli, testOutbox } from '../../support/outbox';

const stuck = (t) =>
  t.sql(
    `SELECT m.payload, h.error FROM outdeck.held h JOIN outdeck.messages m USING (id) WHERE hold = 'failed' ORDER BY id`,
  );

async function relay(t) {
  await handOverAll(t.outbox);
  await drain(t.outbox);
}

test('the command previews, asks, and then relays with the queue, name and options of the old relay', async () => {
  const t = await testOutbox();
  await t.sql(shopTable);
  await shopRows(t, 2, { from: -2, sent: true });
  await t.sql(`INSERT INTO "Outbox" (topic, message) VALUES ('orders', '{"id": 9007199254740993, "price": 1.10}')`);
  const flags = ['--queue', 'legacy', '--job-name', 'send', '--job-options', '{"attempts":7}'];

  const unconfirmed = await t.cli('attach', 'outbox', ...flags);
  expect(unconfirmed.stdout).toMatch(/sent mark +sentAt is null until sent/);
  expect(unconfirmed.stdout).toMatch(/3 +legacy +send +- +\{"id": 9007199254740993, "price": 1.10\}/);
  expect(unconfirmed.stdout).toContain('CREATE INDEX CONCURRENTLY ON "public"."Outbox" ("id") WHERE "sentAt" IS NULL;');
  expect(unconfirmed.stderr).toMatch(/old relay .* stopped.*--yes/);
  expect(await t.sql('SELECT FROM outdeck.attachments')).toEqual([]);

  await t.json('attach', 'public."Outbox"', ...flags, '--yes');
  expect(await t.json('drain')).toMatchObject({ sent: 1 });
  const [job, ...others] = await t.jobs('legacy');
  expect(others).toEqual([]);
  expect(job).toMatchObject({
    name: 'send',
    opts: { attempts: 7, outdeck: { tenant: 'mugshop', headers: { 'outdeck-row-id': '3' } } },
  });
  expect(await t.redis.hget(`bull:legacy:${job.id}`, 'data')).toBe('{"id": 9007199254740993, "price": 1.10}');
  // The server's zone is far from UTC.
  expect(
    await t.sql(`SELECT FROM "Outbox" WHERE id = 3 AND now() AT TIME ZONE 'UTC' - "sentAt" BETWEEN '-1 s' AND '1 min'`),
  ).toHaveLength(1);
  expect(await t.sql('SELECT action, target FROM outdeck.audit')).toContainEqual({
    action: 'attachment.attach',
    target: 'public."Outbox"',
  });
});

test('what is ambiguous or wrong is a message that names the flag', async () => {
  const t = await testOutbox();
  await t.pool.query(
    `CREATE TABLE vague (id serial PRIMARY KEY, payload jsonb, body jsonb, sent_at timestamptz); ${debeziumTable}`,
  );
  const vague = await t.cli('attach', 'vague', '--yes');
  expect(vague.exitCode).toBe(2);
  expect(vague.stderr).toContain('--payload-column payload or --payload-column body');
  expect(vague.stderr).toContain('--topic NAME');
  await expect(attach(t, 'outboxevent')).rejects.toThrow('--from now or --from beginning');
  await expect(attach(t, 'vague', { keyColumn: 'nope' })).rejects.toThrow(
    /no single column is named nope.*--key-column/,
  );
  await expect(attach(t, 'vague; DROP TABLE vague')).rejects.toThrow(/no table named.*public\.vague/);
  await expect(attach(t, 'outdeck.messages')).rejects.toThrow('no table named');
  const input = { outbox: 'default', table: 'outboxevent', choices: { from: 'now' } };
  await expect(call(attachments.cutOver, input, t.as())).rejects.toMatchObject({ code: 'BAD_REQUEST' });
  await expect(call(attachments.preview, input, t.as('operator'))).rejects.toMatchObject({ code: 'FORBIDDEN' });
});

test('names and values stay names and values, and a table needs no id', async () => {
  const t = await testOutbox();
  await t.pool.query(`CREATE SCHEMA "a.b"; CREATE TABLE "a.b"."it's ""odd"" $1" ("the ""data""" text, "st;ate" text);
    INSERT INTO "a.b"."it's ""odd"" $1" VALUES ('one', 'it''s new\\'), ('old', 'gone'), ('two', 'it''s new\\')`);
  const choices = { topic: `x'); --`, payloadColumn: 'the "data"', payloadFormat: 'text', sentColumn: 'st;ate' };
  const { notes } = await attach(t, `it's "odd" $1`, { ...choices, pendingValue: "it's new\\", sentValue: "'$2" });
  expect(notes.join()).toContain('No column gives an order');
  await relay(t);
  expect((await t.jobs(`x'); --`)).map((job) => job.data)).toEqual(['one', 'two']);
  expect(await t.sql(`SELECT FROM "a.b"."it's ""odd"" $1" WHERE "st;ate" = '''$2'`)).toHaveLength(2);
});

test('a row that is no event becomes stuck with a reason, and the rest flow', async () => {
  const t = await testOutbox();
  await t.sql(shopTable);
  await t.sql('UPDATE outdeck.outbox SET max_payload_bytes = 100');
  await t.sql(`INSERT INTO "Outbox" (topic, message) VALUES ('orders', '{"n":1}'), ('orders', '{broken'), ('orders', NULL),
    (' ', '{}'), ('orders', '"' || repeat('x', 100) || '"'), ('orders', '{"n":"\\u0000"}')`);
  const { jobs } = await attach(t, 'Outbox');
  expect(jobs.map((job) => job.problem !== null)).toEqual([false, true, true, true, true]);
  await relay(t);
  expect((await t.jobs('orders')).map((job) => job.data.n)).toEqual([1, '\0']);
  expect(await stuck(t)).toMatchObject([
    { payload: '"{broken"', error: expect.stringContaining('not JSON') },
    { payload: 'null', error: expect.stringContaining('SQL NULL') },
    { payload: '{}', error: expect.stringContaining('topic is empty') },
    { error: expect.stringContaining('over the limit of 100 bytes') },
  ]);
});

test('routes apply, a UUID becomes the event id, and abandoned rows are left alone', async () => {
  const t = await testOutbox();
  const shape = shapes["pg-transactional-outbox's table"];
  await t.pool.query(shape.create);
  for (const n of [1, 2]) await shape.write(t.pool, { key: 'k', n });
  await t.sql(
    `UPDATE outbox SET metadata = '{"traceId":"t"}', abandoned_at = CASE WHEN payload->>'n' = '2' THEN now() END`,
  );
  await t.sql(
    `INSERT INTO outdeck.routes (pattern, like_pattern, queue) VALUES ('orders', 'orders', 'a'), ('orders', 'orders', 'b')`,
  );
  expect((await attach(t, 'outbox')).jobs).toMatchObject([{ queues: ['a', 'b'], name: 'order_placed' }]);
  await relay(t);
  const [{ id }] = await t.sql('SELECT id FROM outbox WHERE processed_at IS NOT NULL');
  const job = {
    id: expect.stringContaining(id),
    name: 'order_placed',
    opts: { outdeck: { key: 'k', headers: { traceId: 't' } } },
  };
  expect([await t.jobs('a'), await t.jobs('b')]).toMatchObject([[job], [job]]);

  await t.sql('UPDATE outbox SET processed_at = NULL');
  await relay(t);
  expect(await t.jobs('a')).toMatchObject([job, job]);
});

test('a row is not taken before its time, in a partitioned table too', async () => {
  const t = await testOutbox();
  await t.pool.query(`CREATE TABLE outbox (id uuid DEFAULT gen_random_uuid(), topic text, data jsonb, published boolean, published_at timestamptz,
      created_at timestamptz DEFAULT clock_timestamp(), available_at timestamptz, PRIMARY KEY (id, created_at)) PARTITION BY RANGE (created_at);
    CREATE TABLE outbox_all PARTITION OF outbox DEFAULT;
    INSERT INTO outbox (topic, data, available_at) VALUES ('orders', '1', now() + '1 h'), ('orders', '2', NULL)`);
  await attach(t, 'outbox');
  await relay(t);
  expect((await t.jobs('orders')).map((job) => job.data)).toEqual([2]);
  expect(await t.sql('SELECT data FROM outbox WHERE published AND published_at IS NOT NULL')).toEqual([{ data: 2 }]);
});

describe('capturing', () => {
  const insert = `INSERT INTO outboxevent (aggregatetype, aggregateid, type, payload) VALUES `;

  test('--from now skips old rows, and no odd row or altered column fails an insert', async () => {
    const t = await testOutbox();
    const writer = `writer_${randomUUID().slice(0, 8)}`;
    await t.pool.query(
      `${debeziumTable}; ${insert} ('orders', '1', 'Old', '0'); CREATE ROLE ${writer}; GRANT ALL ON outboxevent TO ${writer}`,
    );
    await attach(t, 'outboxevent', { from: 'now' });
    await t.pool.query(`SET LOCAL ROLE ${writer};
      ${insert} ('orders', '1', 'New', '{"b": 1.10, "a": "\\u0000"}'), (NULL, NULL, NULL, NULL), ('orders', repeat('k', 5000), 'Long', '1');
      DELETE FROM outboxevent`);
    await t.pool.query(
      `ALTER TABLE outboxevent RENAME payload TO body; INSERT INTO outboxevent (type, body) VALUES ('Renamed', '7')`,
    );
    await relay(t);
    const [job, ...others] = await t.jobs('orders');
    expect([job.name, await t.redis.hget(`bull:orders:${job.id}`, 'data'), others]).toEqual([
      'New',
      '{"b": 1.10, "a": "\\u0000"}',
      [],
    ]);
    expect(await stuck(t)).toMatchObject([
      { error: expect.stringContaining('topic is empty') },
      { error: expect.stringContaining('key is longer') },
      { error: expect.stringContaining('no longer fits'), payload: expect.stringContaining('"body":7') },
    ]);
  });

  test('attaching again fixes the mapping and sends nothing twice', async () => {
    const t = await testOutbox();
    await t.pool.query(`${debeziumTable}; ${insert} ('orders', '1', 'A', '1')`);
    await attach(t, 'outboxevent', { from: 'beginning' });
    await t.sql(`${insert} ('orders', '1', 'A', '2')`);
    await relay(t);
    await t.sql('ALTER TABLE outboxevent RENAME payload TO body');
    await attach(t, 'outboxevent');
    await t.sql(`INSERT INTO outboxevent VALUES (DEFAULT, 'orders', '1', 'A', '3')`);
    await relay(t);
    expect((await t.jobs('orders')).map((job) => job.data)).toEqual([1, 2, 3]);
  });
});

test('observing shows the figures and writes nothing to the table, whatever the role may write', async () => {
  const t = await testOutbox();
  const role = `reader_${randomUUID().slice(0, 8)}`;
  await t.pool.query(`${shopTable}; CREATE ROLE ${role} LOGIN; GRANT SELECT ON "Outbox" TO ${role}`);
  await shopRows(t, 4, { sent: true });
  await shopRows(t, 3);
  await t.sql(`UPDATE "Outbox" SET "createdAt" = "createdAt" - interval '10 min' WHERE id = 5`);
  const rows = () => t.sql('SELECT xmin, xmax, * FROM "Outbox" ORDER BY id');
  const before = await rows();
  const env = { ...t.env, DATABASE_URL: t.env.DATABASE_URL.replace('postgres@', `${role}@`) };
  const observe = async () =>
    JSON.parse((await runCli(['attach', 'Outbox', '--observe', '--queue', 'kept', '--json'], env)).stdout);
  const figures = { pending: 3, overdue: 1, sent: 4, lagSeconds: expect.closeTo(630, -2) };

  expect(await observe()).toMatchObject({ mode: null, figures });
  await t.pool.query(`GRANT USAGE ON SCHEMA outdeck TO ${role}; GRANT ALL ON ALL TABLES IN SCHEMA outdeck TO ${role};
    GRANT ALL ON ALL SEQUENCES IN SCHEMA outdeck TO ${role}`);
  expect(await observe()).toMatchObject({ mode: 'observing', obstacles: [expect.stringContaining('GRANT UPDATE')] });
  expect((await call(attachments.list, { outbox: 'default' }, t.as('viewer'))).items).toMatchObject([
    { mode: 'observing', figures },
  ]);
  await relay(t);
  expect(await rows()).toEqual(before);

  await attach(t, 'Outbox');
  await relay(t);
  expect(await t.jobs('kept')).toHaveLength(3);
});
