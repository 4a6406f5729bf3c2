import { call } from '@orpc/server';
import { expect, test } from 'vitest';
import { chartRangeNames, latencyBucket } from '@/lib/domain/charts';
import { health } from '@/lib/operations/health';
import { HealthCache } from '@/lib/operations/health/sharing';
import { foldRollups } from '@/lib/store/health/history';
import { testOutbox } from '../../support/outbox';

/** With a cache of its own, it shares no reading with the last call. */
function chartsOf(box, input) {
  const { context } = box.as('viewer');
  const fleet = { ...context.fleet, outbox: () => ({ ...box.outbox, health: new HealthCache() }) };
  return call(health.charts, { outbox: 'default', ...input }, { context: { ...context, fleet } });
}
const total = ({ points }, field) => points.reduce((sum, point) => sum + point[field], 0);
const most = ({ points }, field) => Math.max(...points.map((point) => point[field] ?? 0));
const pointAt = ({ points }, secondsAgo) =>
  points.findLast(({ at }) => Date.parse(at) <= Date.now() - secondsAgo * 1000);

test('time with no worker shows its true lag and backlog, before and after the messages are sent', async () => {
  const box = await testOutbox();
  await box.enqueueMany('orders', 30);
  await box.enqueueMany('emails', 2);
  await box.sql(`
    UPDATE outdeck.migrations SET applied_at = now() - interval '1 day';
    INSERT INTO outdeck.presence (since, until) VALUES (now() - interval '1 day', now() - interval '10 min');
    UPDATE outdeck.ready SET due_at = now() - interval '10 min' WHERE queue = 'orders'`);

  const expectOutage = (charts) => {
    expect(pointAt(charts, 700)).toMatchObject({ lagSeconds: 0, backlog: 0, noWorker: false });
    expect(pointAt(charts, 300)).toMatchObject({ backlog: 30, noWorker: true, p50Ms: null });
    expect(pointAt(charts, 300).lagSeconds).toBeGreaterThanOrEqual(300);
    expect(pointAt(charts, 300).lagSeconds).toBeLessThan(360);
    expect(total(charts, 'arrived')).toBe(32);
    expect(charts.outages).toHaveLength(1);
    expect((Date.now() - Date.parse(charts.createdAt)) / 86_400_000).toBeCloseTo(1);
  };
  expectOutage(await chartsOf(box, { range: '15m' }));

  await box.json('drain');
  const after = await chartsOf(box, { range: '15m' });
  expectOutage(after);
  expect(total(after, 'sent')).toBe(32);
  expect(after.points.at(-1).backlog).toBe(0);
  expect(most(after, 'p99Ms') / 600_000).toBeCloseTo(1, 0);
  expect(total(await chartsOf(box, { range: '15m', queue: 'emails' }), 'sent')).toBe(2);
});

test('folding keeps totals, peaks and percentiles in every range, and expires after eight days', async () => {
  const box = await testOutbox();
  const latencyOf = (milliseconds) =>
    Array.from({ length: latencyBucket(milliseconds) + 1 }, (_, bucket) =>
      bucket === latencyBucket(milliseconds) ? 10 : 0,
    );
  const add = (secondsAgo, rows, milliseconds) =>
    box.sql(
      `INSERT INTO outdeck.rollups (at, queue, arrived, sent, oldest_due_at, latency)
       SELECT at, 'q' || n % 2, 10, 10, at - $3 * interval '1 ms', $4
       FROM generate_series(1, $2) n, LATERAL (SELECT now() - ($1 + n / 100.0) * interval '1 s' AS at) moment`,
      [secondsAgo, rows, milliseconds, latencyOf(milliseconds)],
    );
  for (const secondsAgo of [1, 300, 2_000, 10_000, 50_000, 300_000, 800_000]) await add(secondsAgo, 100, 16);
  await add(300_000, 20, 8_192);

  const summary = async () => {
    const all = await Promise.all(chartRangeNames.map((range) => chartsOf(box, { range })));
    return all.map((charts) => [
      total(charts, 'sent'),
      total(charts, 'arrived'),
      most(charts, 'p99Ms'),
      most(charts, 'lagSeconds') >= 8.19,
    ]);
  };
  const before = await summary();
  expect(before).toEqual([
    [2_000, 2_000, 16, false],
    [3_000, 3_000, 16, false],
    [4_000, 4_000, 16, false],
    [5_000, 5_000, 16, false],
    [6_200, 6_200, 8_192, true],
  ]);
  await foldRollups(box.outbox.db);
  expect(await summary()).toEqual(before);
  const [left] = await box.sql(
    `SELECT count(*)::int AS rows, sum(sent)::int AS sent FROM outdeck.rollups WHERE step_seconds > 0`,
  );
  expect(left.sent).toBe(5_200);
  expect(left.rows).toBeLessThanOrEqual(20);
});
