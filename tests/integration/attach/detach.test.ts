import { call } from '@orpc/server';
import { expect, test } from 'vitest';
import { attachments } from '@/lib/operations/attachments';
import { handOverAll } from '@/lib/operations/attachments/hand-over';
import { drain } from '@/lib/operations/drain';
import { attach, debeziumTable, shapes, shopRows, shopTable } from '../../support/attach';
import { testOutbox } from '../../support/outbox';

const detach = (t, table, dryRun = false) => call(attachments.detach, { outbox: 'default', table, dryRun }, t.as());
const numbers = async (t, queue) => (await t.jobs(queue)).map((job) => job.data.n);

test('with Redis down, every undelivered row goes back, stuck ones too, and nothing else', async () => {
  const t = await testOutbox();
  await t.sql(shopTable);
  await attach(t, 'Outbox');
  await shopRows(t, 3);
  await t.sql(`INSERT INTO "Outbox" (topic, message) VALUES ('orders', '{broken')`);
  await handOverAll(t.outbox);
  await drain(t.outbox);
  await t.redisServer.stop('SIGKILL');
  await shopRows(t, 2_500, { from: 4 });
  await handOverAll(t.outbox);
  await t.enqueue('orders');

  expect(await detach(t, 'outbox', true)).toMatchObject({ handedBack: 2_501, kept: 0 });
  expect(await t.json('detach', 'outbox', '--yes')).toMatchObject({ handedBack: 2_501, kept: 0, mayRepeat: true });
  expect(await t.sql('SELECT count(*)::int, min(id) FROM "Outbox" WHERE "sentAt" IS NULL')).toEqual([
    { count: 2_501, min: 4 },
  ]);
  expect(await t.json('status')).toMatchObject({ pending: 1, stuck: 0, sent: 3 });
  expect((await handOverAll(t.outbox)).rows).toBe(0);
});

test('a row that was deleted, or has reached one of its queues, is delivered instead', async () => {
  const t = await testOutbox();
  const shape = shapes['a status enum'];
  await t.pool.query(shape.create);
  await t.sql(
    `INSERT INTO outdeck.routes (pattern, like_pattern, queue) VALUES ('orders', 'orders', 'a'), ('orders', 'orders', 'b')`,
  );
  await t.sql(shape.insert(`SELECT 'k' || n AS key, n, false AS sent FROM generate_series(1, 3) n`));
  await attach(t, shape.table);
  await handOverAll(t.outbox);
  await drain(t.outbox, 1);
  await t.sql(`DELETE FROM "OutboxEvent" WHERE "aggregateId" = 'k2'`);

  expect(await detach(t, shape.table, true)).toMatchObject({ handedBack: 1, kept: 3 });
  expect(await detach(t, shape.table)).toMatchObject({ handedBack: 1, delivered: 3, kept: 0, mayRepeat: false });
  expect([await numbers(t, 'a'), await numbers(t, 'b')]).toEqual([
    [1, 2],
    [1, 2],
  ]);
  expect(
    await t.sql(`SELECT "aggregateId" FROM "OutboxEvent" WHERE status = 'PENDING' AND "processedAt" IS NULL`),
  ).toEqual([{ aggregateId: 'k3' }]);
});

test('detaching under a running worker leaves each row either sent or unsent, never both', async () => {
  const t = await testOutbox();
  await t.sql(shopTable);
  await shopRows(t, 12_000);
  await attach(t, 'Outbox');
  t.cli('worker');
  await expect.poll(() => t.queue('orders').getWaitingCount(), { interval: 10 }).toBeGreaterThan(0);
  await detach(t, 'Outbox');
  const unsent = await t.sql('SELECT id FROM "Outbox" WHERE "sentAt" IS NULL ORDER BY id');
  expect([...(await numbers(t, 'orders')), ...unsent.map((row) => row.id)]).toEqual(
    Array.from({ length: 12_000 }, (_, n) => n + 1),
  );
});

test('captured rows outlast an outage of Redis, and the trigger goes even from a renamed table', async () => {
  const t = await testOutbox();
  await t.sql(debeziumTable);
  await attach(t, 'outboxevent', { from: 'now' });
  await t.pool.query(`INSERT INTO outboxevent (aggregatetype, payload) VALUES ('orders', '{"n":1}'); DELETE FROM outboxevent;
    ALTER TABLE outboxevent RENAME TO other`);
  await t.redisServer.stop('SIGKILL');
  expect(await detach(t, 'outboxevent')).toMatchObject({ handedBack: 0, kept: 1 });
  expect(await t.sql(`SELECT FROM pg_trigger WHERE tgname = 'outdeck_capture'`)).toEqual([]);
  await t.redisServer.start();
  await t.json('drain');
  expect(await numbers(t, 'orders')).toEqual([1]);
  await expect(detach(t, 'outboxevent')).rejects.toThrow('No attached table');
});
