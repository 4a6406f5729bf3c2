import { expect, test } from 'vitest';
import { handOverAll } from '@/lib/operations/attachments/hand-over';
import { Scanner } from '@/lib/operations/attachments/scanner';
import { fleetMetrics } from '@/lib/operations/health/metrics';
import { checkUp } from '@/lib/operations/health/status';
import { listAttachments } from '@/lib/store/attach/attachments';
import { attach, attachedFindings, debeziumTable, shapes, shopRows, shopTable } from '../../support/attach';
import { testOutbox } from '../../support/outbox';

const messagesOf = async (t) => (await attachedFindings(t)).map((finding) => finding.message);

test('an altered or dropped table is a finding, other traffic flows, and undoing the change resumes it', async () => {
  const t = await testOutbox();
  await t.pool.query(`${shopTable}; ${debeziumTable}`);
  await attach(t, 'Outbox');
  await attach(t, 'outboxevent', { from: 'now' });
  await shopRows(t, 1);
  await t.sql('ALTER TABLE "Outbox" RENAME message TO text');
  t.cli('worker');
  await t.enqueue('own');
  await t.sql(`INSERT INTO outboxevent (aggregatetype, payload) VALUES ('captured', '1')`);
  const counts = () => Promise.all(['orders', 'own', 'captured'].map((name) => t.queue(name).getWaitingCount()));
  await expect.poll(counts).toEqual([0, 1, 1]);
  expect((await t.json('status')).findings).toContainEqual(
    expect.objectContaining({
      code: 'attachment-failing',
      message: expect.stringMatching(/Outbox.*column message is gone/),
    }),
  );

  await t.sql('ALTER TABLE "Outbox" RENAME text TO message');
  await expect.poll(counts).toEqual([1, 1, 1]);
  await expect.poll(() => messagesOf(t)).toEqual([]);

  await t.pool.query('DROP TABLE "Outbox"; ALTER TABLE outboxevent DISABLE TRIGGER outdeck_capture');
  await t.enqueue('own');
  await expect.poll(counts).toEqual([1, 2, 1]);
  expect(await messagesOf(t)).toEqual([
    expect.stringContaining('dropped'),
    expect.stringContaining('trigger is gone or disabled'),
  ]);
});

test('rows that wait while no worker runs are a finding', async () => {
  const t = await testOutbox();
  await t.sql(shopTable);
  await attach(t, 'Outbox');
  await shopRows(t, 2);
  expect(await messagesOf(t)).toEqual([]);
  await t.sql(`UPDATE "Outbox" SET "createdAt" = "createdAt" - interval '2 min'`);
  expect(await attachedFindings(t)).toMatchObject([{ code: 'attachment-behind', subject: 'public."Outbox"' }]);
});

test('rows that no worker has taken count as pending and toward lag, unless the table is only observed', async () => {
  const t = await testOutbox();
  await t.pool.query(`${shopTable}; ${debeziumTable}`);
  await t.json('attach', 'Outbox', '--observe');
  await shopRows(t, 2);
  await t.sql(`UPDATE "Outbox" SET "createdAt" = "createdAt" - interval '1 hour'`);
  const status = async () => (await checkUp(t.outbox)).status;
  expect(await status()).toMatchObject({ pending: 0, inTables: 0, lagSeconds: 0 });

  await attach(t, 'Outbox');
  await attach(t, 'outboxevent', { from: 'now' });
  await t.sql(`INSERT INTO outboxevent (aggregatetype, payload) VALUES ('captured', '1')`);
  await t.enqueue('own');
  const waiting = await status();
  expect(waiting).toMatchObject({ pending: 4, inTables: 3, stuck: 0 });
  expect(waiting.lagSeconds).toBeGreaterThanOrEqual(3_600);
  expect(waiting.findings.find(({ code }) => code === 'no-worker').evidence[1]).toMatch(/^4 messages waiting/);
  expect(await (await fleetMetrics(t.fleet)).metrics()).toContain('queue=":attached",state="pending"} 3');

  await t.json('drain');
  expect(await t.json('status')).toMatchObject({ pending: 0, inTables: 0, sent: 4, lagSeconds: 0 });
});

test('nothing is copied from a table whose trigger undoes the marker', async () => {
  const t = await testOutbox();
  await t.pool.query(`${shopTable}; CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN OLD; END';
    CREATE TRIGGER keep BEFORE UPDATE ON "Outbox" FOR EACH ROW EXECUTE FUNCTION keep()`);
  await shopRows(t, 1);
  await attach(t, 'Outbox');
  expect((await handOverAll(t.outbox)).rows).toBe(0);
  expect(await t.sql('SELECT FROM outdeck.messages')).toEqual([]);
  expect(await messagesOf(t)).toEqual([expect.stringContaining('undoes the sent marker')]);
});

test('later rows never pass one that the application has locked', async () => {
  const t = await testOutbox();
  await t.sql(shopTable);
  await shopRows(t, 3);
  await attach(t, 'Outbox');
  const application = await t.pool.connect();
  await application.query('BEGIN; SELECT FROM "Outbox" WHERE id = 1 FOR UPDATE');
  expect((await handOverAll(t.outbox)).rows).toBe(0);
  await application.query('COMMIT').finally(() => application.release());
  expect((await handOverAll(t.outbox, 2)).rows).toBe(2);
  expect(await t.sql('SELECT payload FROM outdeck.messages ORDER BY id')).toEqual([
    { payload: '{"n":1}' },
    { payload: '{"n":2}' },
  ]);
});

test('skipping a long history without an index misses neither a late commit nor a row marked unsent again', async () => {
  const t = await testOutbox();
  await t.sql(shopTable);
  await shopRows(t, 400_000, { sent: true });
  const { figures } = await attach(t, 'Outbox');
  expect(figures).toMatchObject({ pending: 0, estimated: ['sent'] });
  const [attachment] = await listAttachments(t.outbox.db);
  const scanner = new Scanner(t.outbox.db, attachment);
  const late = await t.pool.connect();
  await late.query(`BEGIN; INSERT INTO "Outbox" (topic, message) VALUES ('orders', '0')`);
  await shopRows(t, 1, { sent: true });
  for (let scan = 0; scan < 4; scan++) expect(await scanner.scan()).toEqual([]);
  await late.query('COMMIT').finally(() => late.release());
  for (let scan = 0; scan < 3; scan++) expect(await scanner.scan()).toEqual(['400001']);

  await t.sql('UPDATE "Outbox" SET "sentAt" = CASE WHEN id <> 7 THEN now() END WHERE id IN (7, 400001)');
  await expect.poll(() => scanner.scan(), { interval: 250 }).toEqual(['7']);
});

test('rows with the same created time keep their order after a hand-over that was rolled back', async () => {
  const t = await testOutbox();
  const shape = shapes['a status enum'];
  await t.pool.query(shape.create.replace('clock_timestamp()', 'now()'));
  await t.sql(shape.insert(`SELECT 'k' AS key, n, false AS sent FROM generate_series(1, 4) n`));
  await attach(t, shape.table);
  await t.pool.query(`BEGIN; UPDATE outdeck.attachments SET error = NULL;
    UPDATE "OutboxEvent" SET status = 'PROCESSED' WHERE (payload ->> 'n')::int <= 2; ROLLBACK`);
  await t.json('drain');
  expect((await t.jobs('orders')).map(({ data }) => data.n)).toEqual([1, 2, 3, 4]);
});
