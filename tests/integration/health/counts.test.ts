import { call } from '@orpc/server';
import { expect, test } from 'vitest';
import { health } from '@/lib/operations/health';
import { readQueueFigures } from '@/lib/operations/health/figures';
import { router } from '@/lib/operations/router';
import { inSnapshot } from '@/lib/store/health/counts';
import { readyHistograms } from '@/lib/store/health/ready';
import { testOutbox } from '../../support/outbox';

const statusOf = (box) => call(health.status, { outbox: 'default' }, box.as('viewer'));

/** Rows of `ready` alone, which is all that counting reads. `n` runs from 1. */
const fill = (box, queue, count, position, dueAt = 'now()') =>
  box.sql(
    `INSERT INTO outdeck.ready (id, due_at, queue, position)
     SELECT nextval('outdeck.messages_id_seq'), ${dueAt}, $1, ${position} FROM generate_series(1, ${count}) n`,
    [queue],
  );

const totalOf = async (box, queue) =>
  (await inSnapshot(box.outbox.db, (tx) => readyHistograms(tx, [queue], []))).get(queue).total();

test('counts each state exactly, and time on a paused queue is neither lag nor overdue', async () => {
  const box = await testOutbox();
  expect(await statusOf(box)).toMatchObject({ pending: 0, stuck: 0, sent: 0, lagSeconds: 0 });

  await box.enqueueMany('orders', 5);
  await box.enqueue('orders', {}, { sendAt: new Date(Date.now() + 3_600_000) });
  await box.sql(`UPDATE outdeck.ready SET due_at = now() - interval '5 min' WHERE id <= 2`);
  const late = await box.json('status');
  expect(late).toMatchObject({ pending: 4, stuck: 2, backlog: 5, scheduled: 1, causes: { overdue: 2 } });
  expect(late.estimated).toEqual({ pending: false, stuck: false });
  expect(late.lagSeconds).toBeGreaterThanOrEqual(300);

  await box.cli('pause', 'orders');
  expect(await statusOf(box)).toMatchObject({ pending: 6, stuck: 0, lagSeconds: 0, backlog: 0 });
  await box.cli('resume', 'orders');
  const resumed = await statusOf(box);
  expect(resumed).toMatchObject({ pending: 6, stuck: 0 });
  expect(resumed.lagSeconds).toBeLessThan(60);

  await box.json('drain');
  expect(await box.json('status')).toMatchObject({ pending: 1, stuck: 0, sent: 5, lagSeconds: 0 });
});

test('a scheduled message whose time has passed is lag, with no worker to move it', async () => {
  const box = await testOutbox();
  await box.enqueue('orders', {}, { sendAt: new Date(Date.now() + 3_600_000) });
  await box.sql(`UPDATE outdeck.held SET until = now() - interval '2 min'`);
  const status = await statusOf(box);
  expect(status).toMatchObject({ pending: 0, stuck: 1, causes: { overdue: 1 } });
  expect(status.lagSeconds).toBeGreaterThanOrEqual(120);
});

test('counts a long backlog to within a tenth, whatever its shape, with statistics taken while it was empty', async () => {
  const box = await testOutbox();
  await box.sql('ALTER TABLE outdeck.ready SET (autovacuum_enabled = off); ANALYZE outdeck.ready');
  const shapes = {
    dense: 'n',
    interleaved: 'n * 7 + abs(hashint4(n)) % 7',
    bursts: 'n + n / 500 * 4000',
    'short-bursts': 'n + n / 30 * 170',
    'old-retries': 'CASE WHEN n <= 300 THEN n ELSE n + 900000000 END',
    'two-backlogs': 'CASE WHEN n <= 9000 THEN n * 20 ELSE n + 50000000 END',
  };
  for (const [queue, position] of Object.entries(shapes)) await fill(box, queue, 24_000, position);
  for (const queue of Object.keys(shapes)) {
    const { count, exact, atLeast } = await totalOf(box, queue);
    if (queue === 'dense' || queue === 'interleaved') expect(exact).toBe(false);
    expect(atLeast, queue).toBeUndefined();
    expect(Math.abs(count / 24_000 - 1), `${queue}: ${count}`).toBeLessThan(0.1);
  }
});

test('a backlog in bursts that is too long to count is given as a lower bound, in status as in search', async () => {
  const box = await testOutbox();
  await fill(box, 'orders', 100_000, 'n + n / 30 * 170');
  const found = await call(router.messages.count, { outbox: 'default', q: 'state:pending' }, box.as());
  expect(found.atLeast).toBe(true);
  expect(found.count).toBeGreaterThan(10_000);
  expect(found.count).toBeLessThanOrEqual(100_000);
  expect(await statusOf(box)).toMatchObject({ pending: found.count, atLeast: { pending: true, stuck: false } });
});

test('splits an estimate into overdue and pending, and reads a bounded number of rows for it', async () => {
  const box = await testOutbox();
  await box.sql('ALTER TABLE outdeck.ready SET (autovacuum_enabled = off); ANALYZE outdeck.ready');
  await fill(box, 'orders', 80_000, 'n', `now() - interval '2 h' + n * interval '10 ms'`);
  await fill(box, 'orders', 7, '80000 + n');
  const status = await statusOf(box);
  expect(status).toMatchObject({ pending: 7, stuck: 80_000, estimated: { stuck: true } });

  const rowsRead = await inSnapshot(box.outbox.db, async (tx) => {
    const counter = {
      text: `SELECT sum(pg_stat_get_xact_tuples_returned(oid))::int AS rows FROM pg_class WHERE relname LIKE 'ready%'`,
      values: [],
    };
    const [before] = await tx.query(counter);
    await readQueueFigures(tx);
    return (await tx.query(counter))[0].rows - before.rows;
  });
  expect(rowsRead).toBeGreaterThan(10_000);
  expect(rowsRead).toBeLessThan(20_000);
});

test('a crowd of readers shares a reading, yet sees an action at once', async () => {
  const box = await testOutbox();
  await box.enqueue('orders');
  const crowd = await Promise.all(Array.from({ length: 20 }, () => statusOf(box)));
  expect(new Set(crowd.map(({ at }) => at)).size).toBeLessThanOrEqual(4);
  await call(router.queues.pause, { outbox: 'default', queue: 'orders' }, box.as());
  expect((await statusOf(box)).findings.map(({ code }) => code)).toContain('queue-paused');
});

test('a queue that has stopped moving shows no outflow and no time to drain', async () => {
  const box = await testOutbox();
  await box.enqueueMany('orders', 100);
  await box.json('drain', '--limit', '90');
  await box.sql(`
    UPDATE outdeck.ready SET due_at = now() - interval '50 s';
    UPDATE outdeck.rollups SET at = now() - interval '50 s' WHERE arrived > 0;
    UPDATE outdeck.rollups SET at = now() WHERE sent > 0;
    UPDATE outdeck.lanes SET last_sent_at = now()`);
  const figures = async () => (await readQueueFigures(box.outbox.db)).queues[0];
  expect((await figures()).drainSeconds).toBeGreaterThan(0);

  await box.sql(`UPDATE outdeck.lanes SET last_sent_at = now() - interval '6 s'`);
  expect(await figures()).toMatchObject({ backlog: 10, outPerSecond: 0, drainSeconds: null });
});
