import { call } from '@orpc/server';
import sql from 'sql-template-tag';
import { expect, test } from 'vitest';
import { mapText } from '@/lib/cli/map-text';
import { MAX_MAPPED } from '@/lib/domain/map';
import { drain } from '@/lib/operations/drain';
import { router } from '@/lib/operations/router';
import { searching } from '@/lib/store/search/scope';
import { readTopicFlows } from '@/lib/store/search/topic-flows';
import { testOutbox } from '../../support/outbox';

async function mappedOutbox() {
  const box = await testOutbox();
  const run = (operation, input = {}) => call(operation, { outbox: 'default', ...input }, box.as('admin'));
  // Readers share an answer for a moment, which would hide the test's own changes.
  const map = () => {
    box.outbox.health.readings.clear();
    return run(router.health.map);
  };
  return { ...box, run, map };
}

const ways = ({ flows }) => flows.map(({ topic, route, queue, perSecond }) => [topic, route, queue, perSecond]);
const unconsumed = ({ topics }) => topics.filter((topic) => topic.unconsumed).map(({ name }) => name);

test('the map follows the routes as they are now, and marks trouble and missing consumers where they lie', async () => {
  const { run, map, enqueueMany, consume, outbox } = await mappedOutbox();
  expect(await map()).toMatchObject({ flows: [], topics: [], queues: [], complete: true });

  await run(router.routes.set, { pattern: 'order-*', queues: ['shipping', 'email'] });
  await run(router.routes.set, { pattern: 'order-paid', queues: ['email'] });
  await run(router.routes.set, { pattern: 'refund', queues: ['ledger'] });
  await consume('shipping', async () => {}).waitUntilReady();
  await run(router.queues.pause, { queue: 'email', reason: 'Maintenance' });
  await enqueueMany('order-placed', 40);
  await enqueueMany('order-paid', 10);
  await enqueueMany('forgotten', 2);
  await enqueueMany('bad:name', 1);
  await drain(outbox);

  const drawn = await map();
  expect(ways(drawn)).toEqual([
    ['bad:name', null, 'bad:name', 0.05],
    ['forgotten', null, 'forgotten', 0.1],
    ['order-paid', 'order-paid', 'email', 0.5],
    ['order-paid', 'order-*', 'shipping', 0.5],
    ['order-placed', 'order-*', 'email', 2],
    ['order-placed', 'order-*', 'shipping', 2],
    [null, 'refund', 'ledger', 0],
  ]);
  expect(unconsumed(drawn)).toEqual(['bad:name', 'forgotten']);
  const queue = (name) => drawn.queues.find((other) => other.name === name);
  expect(queue('shipping')).toMatchObject({ consumed: true, trouble: [] });
  expect(queue('email')).toMatchObject({ pending: 50, trouble: [{ code: 'queue-paused', at: 'queue' }] });
  expect(queue('bad:name')).toMatchObject({ stuck: 1, trouble: [{ code: 'messages-failed', at: 'queue' }] });
  expect(drawn.outages).toMatchObject([{ code: 'no-worker' }]);
  expect(mapText(drawn)).toMatch(/order-placed +order-\* +email +2\/s +none +queue-paused/);

  await run(router.routes.delete, { pattern: 'order-*' });
  const rerouted = await map();
  expect(ways(rerouted)).toContainEqual(['order-placed', null, 'order-placed', 0]);
  expect(ways(rerouted)).toContainEqual([null, null, 'shipping', 0]);
  expect(unconsumed(rerouted)).toContain('order-placed');
});

test('without Redis the map still shows, and calls no topic unconsumed', async () => {
  const { map, enqueue, redisServer } = await mappedOutbox();
  await enqueue('order-placed');
  await redisServer.stop('SIGKILL');
  expect(await map()).toMatchObject({
    topics: [{ name: 'order-placed', unconsumed: false }],
    queues: [{ consumed: null, jobs: null }],
    outages: expect.arrayContaining([expect.objectContaining({ code: 'redis-down' })]),
  });
});

test('a flood is sampled, a quiet topic beside it is counted, and thousands of topics hide no real one', async () => {
  const { map, enqueue, sql: query, outbox } = await mappedOutbox();
  const insert = (topic, count) =>
    query(`INSERT INTO outdeck.messages (event_id, size, topic, queue, payload)
           SELECT lpad(to_hex(n), 32, '0')::uuid, 2, ${topic}, ${topic}, '{}' FROM generate_series(1, ${count}) n`);
  await enqueue('zebra');
  await insert(`CASE WHEN n % 4 = 0 THEN 'view' ELSE 'click' END`, 40_000);

  const { flows, rowsRead } = await searching(outbox.db, [], async (scope) => {
    const read = await readTopicFlows(scope, { seconds: 100, limit: MAX_MAPPED, preferred: [] });
    const [{ rows }] = await scope.db.query(sql`
      SELECT (seq_tup_read + idx_tup_fetch)::int AS rows FROM pg_stat_xact_user_tables WHERE relname = 'messages'`);
    return { ...read, rowsRead: rows };
  });
  const [click, view, zebra] = flows;
  expect(rowsRead).toBeLessThan(13_000);
  expect(zebra).toMatchObject({ perSecond: 0.01, estimated: false });
  expect([click.estimated, view.estimated]).toEqual([true, true]);
  // Over six standard errors.
  expect(Math.abs(click.perSecond - 300)).toBeLessThan(25);
  expect(Math.abs(view.perSecond - 100)).toBeLessThan(25);

  await insert(`'order-' || n`, MAX_MAPPED + 100);
  const crowded = await map();
  expect(crowded.complete).toBe(false);
  expect(crowded.topics).toHaveLength(MAX_MAPPED);
  expect(crowded.topics.map(({ name }) => name)).toContain('zebra');
});
