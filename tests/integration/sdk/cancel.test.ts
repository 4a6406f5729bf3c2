import { cancel, defineTopic, emit, emitMany, type OutboxEvent } from 'outdeck-sdk';
import { recordingTransaction } from 'outdeck-sdk/testing';
import type { PoolClient } from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { isLockTimeout } from '@/lib/store/database';
import { deleteMessages } from '@/lib/store/erasure/events';
import { readyWatermark } from '@/lib/store/relay/turns';
import { counts } from '../actions/rig';
import { linesRig } from '../order/lines';

const LATER = new Date('2999-01-01');

async function setUp() {
  const t = await linesRig();
  async function begin(): Promise<PoolClient> {
    const client: PoolClient = await t.pool.connect();
    onTestFinished(() => client.release(true));
    await client.query('BEGIN');
    return client;
  }
  async function committed<Result>(work: (tx: PoolClient) => Promise<Result>): Promise<Result> {
    const client: PoolClient = await t.pool.connect();
    await client.query('BEGIN');
    return work(client).finally(() => client.query('COMMIT').finally(() => client.release()));
  }
  return {
    ...t,
    begin,
    committed,
    schedule: (topic: string, n: number, more = {}): Promise<string> =>
      t.enqueue(topic, { n }, { sendAt: LATER, idempotencyKey: String(n), ...more }),
    call: (topic: string, n: number) => committed((tx) => cancel(tx, { topic, idempotencyKey: n })),
    idsOf: async (eventId: string): Promise<string[]> =>
      (await t.sql('SELECT id FROM outdeck.messages WHERE event_id = $1 ORDER BY queue', [eventId])).map(
        ({ id }) => id,
      ),
    untilWaiting: () =>
      expect
        .poll(() =>
          t.sql(`SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`),
        )
        .toHaveLength(1),
  };
}

test('a cancel commits with its transaction, takes every queue, frees the key, and is final', async () => {
  const t = await setUp();
  await t.route('remind', ['mail', 'push']);
  const first = await t.schedule('remind', 1, { tenant: 'shop' });
  const target = { topic: defineTopic('remind'), idempotencyKey: 1, tenant: 'shop' };
  expect(await t.call('remind', 1)).toBe('not-found');

  const undone = await t.begin();
  expect(await cancel(undone, target)).toBe('cancelled');
  await undone.query('ROLLBACK');
  expect(await t.places()).toEqual({ scheduled: 2 });
  await expect(cancel(undone, target)).rejects.toMatchObject({ code: 'NOT_IN_TRANSACTION' });

  // One of its messages is purged, and could be restored if the cancel passed over it.
  const [mail] = await t.idsOf(first);
  await t.act('purge', { ids: [mail], reason: 'a test' });
  expect(await t.committed((tx) => cancel(tx, target))).toBe('cancelled');
  expect(await t.committed((tx) => cancel(tx, target))).toBe('not-found');
  expect(await t.committed((tx) => cancel(tx, first))).toBe('cancelled');
  const second = await t.schedule('remind', 1, { tenant: 'shop' });
  expect(await t.committed((tx) => cancel(tx, { eventId: second }))).toBe('cancelled');
  await t.schedule('remind', 2, { tenant: 'shop', idempotencyKey: '1', sendAt: null });

  const restored = await t.act('restore', { q: '*' });
  expect([restored.changed, counts(restored.skipped).cancelled]).toEqual([0, 4]);
  expect((await t.act('retry', { q: 'state:discarded' })).changed).toBe(0);
  await expect(t.act('edit', { id: mail, payload: '{}', dryRun: true })).rejects.toThrow('was cancelled');
  await t.drain();
  await t.redis.flushall();
  await t.drain();
  expect([await t.numbers('mail'), await t.numbers('push')]).toEqual([[2], [2]]);
  const shown = await t.read('get', { id: mail });
  expect(shown).toMatchObject({ state: 'discarded', cancelled: true, reason: null });
  expect(shown.timeline.at(-1).kind).toBe('cancelled');
  expect(await t.prune()).toBe(4);

  for (const bad of [
    'order-1',
    { topic: 'remind' },
    { ...target, tennant: 'shop' },
    { eventId: first, topic: 'x' },
    null,
  ])
    await expect(t.committed((tx) => cancel(tx, bad as never))).rejects.toMatchObject({ name: 'OutdeckSdkError' });
  await expect(t.sql(`SELECT outdeck.cancel('remind', NULL)`)).rejects.toThrow('an idempotency key of 1 to 1024 bytes');
});

test('it is too late, and changes nothing, once any message may have reached Redis', async () => {
  const t = await setUp();
  await t.route('remind', ['mail', 'push']);
  const early = await t.schedule('remind', 1);
  await t.act('retry', { ids: (await t.idsOf(early)).slice(0, 1) });
  expect(await t.call('remind', 1)).toBe('too-late');
  await t.drain();
  await t.sql(`UPDATE outdeck.sent SET outcome = 'completed'`);
  expect(await t.prune()).toBe(1);
  expect(await t.call('remind', 1)).toBe('too-late');
  expect(await t.schedule('remind', 1)).toBe(early);

  // A worker has added the job and died, so the message is still scheduled.
  await t.schedule('crashed', 2);
  await t.sql(`UPDATE outdeck.held SET until = now() WHERE queue = 'crashed'`);
  await t.sendWithoutMarking();
  expect([await t.places(), await t.numbers('crashed')]).toEqual([{ scheduled: 2 }, [2]]);
  expect(await t.call('crashed', 2)).toBe('too-late');

  // It is sent early while the cancel waits for its lock. The cancel then keeps no lock on the other message.
  const [mail, push] = await t.idsOf(await t.schedule('remind', 3));
  const [other, caller] = [await t.begin(), await t.begin()];
  await other.query('UPDATE outdeck.held SET until = now() WHERE id = $1', [push]);
  const answer = cancel(caller, { topic: 'remind', idempotencyKey: 3 });
  await t.untilWaiting();
  await other.query('COMMIT');
  expect(await answer).toBe('too-late');
  expect(await t.sql('SELECT hold FROM outdeck.held WHERE id = $1 FOR UPDATE NOWAIT', [mail])).toEqual([
    { hold: 'scheduled' },
  ]);
});

test('an old snapshot gets a serialization failure and no wrong answer, and a waiting cancel finds the next event', async () => {
  const t = await setUp();
  const [a, b, c, d] = [await t.begin(), await t.begin(), await t.begin(), await t.begin()];
  let n = 0;
  for (const level of ['REPEATABLE READ', 'SERIALIZABLE']) {
    const [sentSince, emittedSince, untouched] = [++n, ++n, ++n];
    const ids = await t.idsOf(await t.schedule('q', sentSince));
    await t.schedule('q', untouched);
    for (const client of [a, b, c, d]) await client.query(`ROLLBACK; BEGIN ISOLATION LEVEL ${level}; SELECT`);
    await t.act('retry', { ids });
    await expect(cancel(d, await t.schedule('q', emittedSince))).rejects.toMatchObject({ code: '40001' });
    await expect(cancel(a, { topic: 'q', idempotencyKey: sentSince })).rejects.toMatchObject({ code: '40001' });
    await expect(cancel(b, { topic: 'q', idempotencyKey: emittedSince })).rejects.toMatchObject({ code: '40001' });
    expect(await cancel(c, { topic: 'q', idempotencyKey: 'never used' })).toBe('not-found');
    expect(await cancel(c, 'ffffffff-ffff-4fff-8fff-ffffffffffff')).toBe('not-found');
    expect(await cancel(c, { topic: 'q', idempotencyKey: untouched })).toBe('cancelled');
    await c.query('COMMIT');
  }

  await t.schedule('again', 1);
  const moving = await t.begin();
  await cancel(moving, { topic: 'again', idempotencyKey: 1 });
  await emit(moving, { topic: 'again', payload: {}, idempotencyKey: 1, sendAt: LATER });
  const answer = t.call('again', 1);
  await t.untilWaiting();
  await moving.query('COMMIT');
  expect(await answer).toBe('cancelled');
  expect(await t.sql(`SELECT hold FROM outdeck.held WHERE queue = 'again'`)).toEqual(
    Array(2).fill({ hold: 'discarded' }),
  );
});

test('an open cancel delays only its own key, on every kind of queue, and keeps its place if it rolls back', async () => {
  const t = await setUp();
  const kinds = { plain: undefined, ordered: { ordered: true }, fair: { fair: true } };
  const queues = Object.keys(kinds);
  const sent = async (): Promise<number[][]> =>
    Promise.all(
      queues.map(async (queue) =>
        (
          await t.sql(
            'SELECT payload FROM outdeck.sent s JOIN outdeck.messages USING (id) WHERE s.queue = $1 ORDER BY batch, s.position',
            [queue],
          )
        ).map(({ payload }) => JSON.parse(payload).n),
      ),
    );
  for (const [queue, settings] of Object.entries(kinds)) if (settings) await t.queues('set', { queue, ...settings });
  await t.route('t', queues);
  const purged = await t.idsOf(await t.schedule('t', 0));
  await t.act('purge', { ids: purged, reason: 'a test' });

  // The events must become due while the cancels hold their rows. A round in which they came too late is repeated.
  const [undone, kept] = [await t.begin(), await t.begin()];
  let sendAt: Date;
  for (let leadMs = 200; ; leadMs *= 4) {
    sendAt = new Date(Date.now() + leadMs);
    const ids = [
      await t.enqueue('t', { n: 1 }, { key: 'a', sendAt }),
      await t.enqueue('t', { n: 2 }, { key: 'b', sendAt }),
    ];
    await t.enqueue('t', { n: 3 }, { key: 'a', sendAt });
    await t.enqueue('t', { n: 4 }, { key: 'c', sendAt });
    const answers = [await cancel(undone, ids[0]), await cancel(kept, ids[1])];
    if (answers[1] === 'cancelled') break;
    await undone.query('ROLLBACK; BEGIN');
    await t.act('purge', { q: 'state:pending', reason: 'too late' });
  }
  expect(await cancel(kept, { topic: 't', idempotencyKey: 0 })).toBe('cancelled');
  await t.sql('SELECT pg_sleep_until($1)', [sendAt]);
  for (const [n, key] of [
    [5, 'a'],
    [6, 'b'],
    [7, 'c'],
    [8, null],
  ] as const)
    await t.enqueue('t', { n }, { key });

  const [{ highest }] = await t.sql('SELECT max(id) AS highest FROM outdeck.messages');
  expect((await readyWatermark().read(t.outbox.db)).settled).toBe(BigInt(highest));
  await t.drain();
  expect(await sent()).toEqual(queues.map(() => [4, 7, 8]));
  const undecided = await t.sql(`SELECT id FROM outdeck.held WHERE hold = 'scheduled' AND key = 'b'`);
  expect(counts((await t.act('purge', { ids: undecided.map(({ id }) => id), reason: 'a test' })).skipped)).toEqual({
    locked: 3,
  });
  expect(counts((await t.act('restore', { ids: purged })).skipped)).toEqual({ locked: 3 });
  await t.prune();
  // An erasure holds the lanes, so it must step back at once.
  const erasing = t.outbox.db.transaction((tx) => deleteMessages(tx, purged));
  await expect(erasing).rejects.toSatisfy(isLockTimeout);

  await kept.query('COMMIT');
  await t.drain();
  expect(await sent()).toEqual(queues.map(() => [4, 7, 8, 6]));
  await undone.query('ROLLBACK');
  // A fair queue sends from a key's line one round after its tenant's.
  await expect.poll(() => t.drain().then(sent)).toEqual(queues.map(() => [4, 7, 8, 6, 1, 3, 5]));
});

test('replace cancels the waiting event and always adds its own, alike in emit, emitMany and the recording', async () => {
  const t = await setUp();
  const event = (n: number, more: Partial<OutboxEvent>): OutboxEvent => ({
    topic: 'q',
    payload: { n },
    idempotencyKey: 'k',
    ...more,
  });
  const events = [
    event(1, { sendAt: LATER, replace: true }),
    event(2, { sendAt: LATER }),
    event(3, { sendAt: LATER, replace: true }),
    event(4, { replace: true }),
    event(5, { sendAt: LATER, replace: true }),
    event(6, { replace: false }),
    event(7, { idempotencyKey: null }),
  ];
  async function oneByOne(tx) {
    const results = [];
    for (const one of events) results.push(await emit(tx, one, { withStatus: true }));
    return results;
  }
  const [client, recording] = [await t.begin(), recordingTransaction()];
  for (const write of [oneByOne, (tx) => emitMany(tx, events, { withStatus: true }), () => oneByOne(recording)]) {
    const results = await write(client);
    expect(results.map(({ status }) => status).join(' ')).toBe('added repeat replaced replaced added repeat added');
    expect(results.map(({ id }) => results.findIndex((other) => other.id === id))).toEqual([0, 0, 2, 3, 4, 4, 6]);
    const { rows } = await client.query(
      `SELECT payload::json FROM outdeck.messages LEFT JOIN outdeck.held USING (id) WHERE is_cancelled IS NULL ORDER BY id`,
    );
    expect([...rows, ...recording.events].map(({ payload }) => payload.n)).toEqual([4, 5, 7]);
    await client.query('ROLLBACK; BEGIN');
  }
  expect(await cancel(recording, { topic: 'q', idempotencyKey: 'k' })).toBe('cancelled');
  expect(await cancel(recording, String(recording.events[0]?.id))).toBe('too-late');

  await Promise.all(
    [1, 2, 3, 4, 5, 6].map((n) => t.committed((tx) => emit(tx, event(n, { sendAt: LATER, replace: true })))),
  );
  expect(await t.places()).toEqual({ scheduled: 1, discarded: 5 });
  await expect(emit(client, event(1, { idempotencyKey: null, replace: true }))).rejects.toThrow(
    'needs the idempotencyKey',
  );
  await expect(t.sql(`SELECT outdeck.enqueue('q', '{}', replace => true)`)).rejects.toThrow(
    'needs the idempotency key',
  );
});
