// Promise 10 and the pauses of tenants, on unchanged BullMQ workers.
import { call } from '@orpc/server';
import { expect, test } from 'vitest';
import { drain } from '@/lib/operations/drain';
import { queues } from '@/lib/operations/queues';
import { relayTurn } from '@/lib/operations/relay/turn';
import { lineScene } from './line-scene';
import { numbers } from './scene';

const emitFor = (t, tenant, count, key = 'NULL') =>
  t.sql(
    `SELECT count(outdeck.enqueue('q', json_build_object('n', n), ${key}, $1)) FROM generate_series(1, ${count}) n`,
    [tenant],
  );

test.each([false, true])('tenants take turns, and one that is alone gets it all (ordered: %s)', async (ordered) => {
  const t = await lineScene({ ordered, fair: true });
  await emitFor(t, 'noisy', 3_000, `'n' || n % 50`);
  await t.drain();
  await emitFor(t, 'small', 3, `'s'`);
  await t.drain();

  t.run(undefined, { concurrency: 1 });
  t.cli('worker');

  await expect.poll(() => t.done.length).toBe(3_003);
  expect(t.done.findIndex(({ tenant }) => tenant === 'small')).toBeLessThan(30);
  expect([t.doneOf('s'), t.doneOf('n7')]).toEqual([[1, 2, 3], numbers(1, 3_000).filter((n) => n % 50 === 7)]);
});

test('an event behind a large commit goes before that is sorted, unless its key or its tenant is in it', async () => {
  const t = await lineScene({ fair: true });
  await emitFor(t, 'noisy', 6_000);
  await t.enqueue('q', { n: -1 }, { tenant: 'middle', key: 'shared' });
  await emitFor(t, 'noisy', 1_000);
  await t.enqueue('q', { n: -2 }, { tenant: 'other', key: 'shared' });
  await t.enqueue('q', { n: -3 }, { tenant: 'middle' });
  await t.enqueue('q', { n: -4 }, { tenant: 'small', key: 'own' });
  await t.enqueue('q', { n: -5 });
  const probes = async () => (await t.numbers('q')).filter((n) => n < 0);

  await relayTurn(t.outbox, 'q', { maxMessages: 1_000, upTo: 'Infinity' });
  expect([await probes(), (await t.places()).ready]).toEqual([[-4, -5], 2_005]);

  t.run(undefined, { concurrency: 1 });
  await t.until(() => t.done.flatMap(({ n }) => (n < 0 ? n : []))).toHaveLength(5);
  expect(t.doneOf('shared')).toEqual([-1, -2]);
});

test.each([false, true])(
  "a tenant's pause holds its messages, and later ones with their keys (fair: %s)",
  async (fair) => {
    const t = await lineScene({ fair });
    await t.sql(`INSERT INTO outdeck.tenant_pauses (queue, tenant, paused_by) VALUES ('q', 'a', 'test')`);
    await t.enqueue('q', { n: 1 }, { tenant: 'a', key: 'shared' });
    await t.enqueue('q', { n: 2 }, { tenant: 'b', key: 'shared' });
    await t.enqueue('q', { n: 3 }, { tenant: 'b' });
    await t.drain();
    expect([await t.numbers('q'), await t.places()]).toEqual([[3], { sent: 1, queued: 2 }]);

    await t.sql('DELETE FROM outdeck.tenant_pauses');

    await t.until(() => t.numbers('q')).toEqual([3, 1, 2]);
  },
);

test('under back-pressure, messages in line go ahead of new ones', async () => {
  const t = await lineScene();
  const control = (verb, input) => call(queues[verb], { outbox: 'default', queue: 'q', ...input }, t.as());
  await control('limit', { maxDepth: 2 });
  await control('pause', { tenant: 'a' });
  await t.enqueue('q', { n: 0 }, { tenant: 'a' });
  await t.drain();
  await control('resume', { tenant: 'a' });
  await t.enqueueMany('q', 5);

  await t.drain();

  expect(await t.numbers('q')).toEqual([0, 1]);
});

test('drain with a limit also sends what waits in lines', async () => {
  const t = await lineScene({ ordered: true, fair: true });
  await t.enqueueMany('q', 6, { keys: 2 });
  const sent = async () => (await drain(t.outbox, 2)).sent;
  expect([await sent(), await sent(), await sent(), await sent()]).toEqual([2, 2, 2, 0]);
});
