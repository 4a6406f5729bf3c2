import { call } from '@orpc/server';
import { expect, test } from 'vitest';
import { health } from '@/lib/operations/health';
import { readQueueFigures } from '@/lib/operations/health/figures';
import { inSnapshot } from '@/lib/store/health/counts';
import { readyHistograms } from '@/lib/store/health/ready';
import { lineHistograms } from '@/lib/store/lines/waits';
import { linesRig } from './lines';

async function chartOf(t, queue) {
  const { points } = await call(health.charts, { outbox: 'default', queue }, t.as('viewer'));
  return {
    arrived: points.reduce((sum, { arrived }) => sum + arrived, 0),
    sent: points.reduce((sum, { sent }) => sum + sent, 0),
    backlog: points.at(-1).backlog,
    lagMinutes: Math.floor(Math.max(...points.map(({ lagSeconds }) => lagSeconds)) / 60),
  };
}

test('messages in line count as arrivals, and only their wait for the relay counts as lag', async () => {
  const t = await linesRig();
  for (const queue of ['in-line', 'late']) await t.queues('set', { queue, fair: true });
  await t.hold('in-line', Array(30).fill('queued'), { tenant: 'a', line: 'ta', age: '10 min' });
  await t.sql(`INSERT INTO outdeck.lanes (queue, has_queued) VALUES ('in-line', true)
               ON CONFLICT (queue) DO UPDATE SET has_queued = true`);
  await t.enqueueMany('late', 30);
  await t.sql(`UPDATE outdeck.ready SET due_at = now() - interval '10 min'`);
  await t.enqueueMany('in-line', 5);
  await t.json('drain');
  expect(await chartOf(t, 'in-line')).toEqual({ arrived: 35, sent: 10, backlog: 25, lagMinutes: 0 });
  expect(await chartOf(t, 'late')).toEqual({ arrived: 30, sent: 10, backlog: 20, lagMinutes: 10 });

  await t.hold('fresh', Array(30).fill('queued'), { tenant: 'a', line: 'ta' });
  const { queues } = await inSnapshot(t.outbox.db, readQueueFigures);
  expect(queues.find(({ name }) => name === 'fresh').inPerSecond).toBeGreaterThan(1);

  const long = [{ queue: 'fresh', place: 'queued', overdue: false, count: 30_000, exact: true }];
  const sampled = await inSnapshot(t.outbox.db, (tx) => lineHistograms(tx, long, [new Date(0)]));
  expect(sampled.get('fresh')).toEqual({ counts: [0, 30_000], estimated: true });
});

test('a queue with a fifth of an even backlog is sampled, not counted again', async () => {
  const t = await linesRig();
  await t.sql(`INSERT INTO outdeck.ready (id, due_at, queue, position)
               SELECT n, now(), (ARRAY['a', 'a', 'b', 'c', 'b'])[1 + n % 5], n FROM generate_series(1, 25000) n`);
  const histograms = await inSnapshot(t.outbox.db, (tx) => readyHistograms(tx, ['a', 'b', 'c'], []));
  const { count, ...kind } = histograms.get('c').total();
  expect(kind).toEqual({ exact: false });
  expect(Math.abs(count / 5_000 - 1)).toBeLessThan(0.1);
});
