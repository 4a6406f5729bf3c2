import { startRelay, startTestKit } from 'outdeck-relay';
import { cancel, defineTopic, emit, installInbox, withInbox } from 'outdeck-sdk';
import { expect, onTestFinished, test, vi } from 'vitest';
import { testOutbox } from '../../support/outbox';

const patient = { timeoutMs: 60_000 };
const inDays = (days) => new Date(Date.now() + days * 86_400_000);

async function setUp() {
  const t = await testOutbox();
  const options = { databaseUrl: t.env.DATABASE_URL, redisUrl: t.env.REDIS_URL, logger: false };
  const kit = await startTestKit(options);
  onTestFinished(kit.stop);
  await installInbox(t.pool);
  async function commit(work) {
    const client = await t.pool.connect();
    await client.query('BEGIN');
    await work(client);
    await client.query('COMMIT');
    client.release();
  }
  return { t, kit, options, commit };
}

test.each(['alone', "beside the application's relay"])(
  'the kit follows a test from reset to reset, %s',
  async (how) => {
    const { t, kit, options, commit } = await setUp();
    if (how !== 'alone') onTestFinished((await startRelay(options)).stop);
    const placed = defineTopic('placed');
    const at = new Date();
    const handled = [];
    const emitsPaid = withInbox({ db: t.pool }, (job, tx) => emit(tx, { topic: 'paid', payload: job.data, key: 1 }));
    t.consume('placed', emitsPaid, { removeOnComplete: { count: 0 } });
    for (const queue of ['paid', 'reminder'])
      t.consume(queue, async ({ data }) => void handled.push(data.day ?? queue));

    // The second round uses the same idempotency keys, as a new order 1 would.
    for (const _round of [1, 2]) {
      await kit.reset();
      handled.length = 0;
      expect(await kit.events()).toEqual([]);
      await commit(async (tx) => {
        await emit(tx, { topic: placed, payload: { id: 1n, at, lines: [{ sku: 'mug', n: 2 }] }, idempotencyKey: 1 });
        for (const day of [30, 7, 14])
          await emit(tx, { topic: 'reminder', payload: { day }, sendAt: inDays(day), idempotencyKey: day });
      });
      await commit((tx) => cancel(tx, { topic: 'reminder', idempotencyKey: 14 }));

      expect(await kit.emitted({ topic: placed, payload: { id: 1n, at, lines: [{ n: 2 }] } })).toHaveLength(1);
      expect(await kit.consumed({ topic: 'paid', key: 1 }, patient)).toMatchObject([
        { queue: 'paid', key: '1', payload: { id: '1' }, state: 'completed' },
      ]);
      const states = (await kit.events({ topic: 'reminder' })).map(({ state }) => state);
      expect(states).toEqual(['scheduled', 'scheduled', 'cancelled']);
      expect(await kit.makeDue({ topic: 'reminder' })).toBe(2);
      expect(await kit.consumed({}, patient)).toHaveLength(4);
      expect(handled).toEqual(['paid', 7, 30]);
    }
  },
);

test('a failed check says what was there instead, and at once where waiting cannot help', async () => {
  const { t, kit, commit } = await setUp();
  await expect(kit.consumed({ topic: 'placed' }, patient)).rejects.toThrow('The outbox is empty');
  await expect(kit.events({ topik: 'placed' })).rejects.toThrow('Unrecognized key: "topik"');
  for (const [filter, problem] of [
    [{ key: undefined }, 'filter.key is undefined'],
    [{ payload: { order: { id: undefined } } }, 'filter.payload.order.id is undefined'],
    [{ payload: { total: Number.NaN } }, 'payload.total is NaN'],
    [{ payload: { name: /ada/ } }, 'payload.name is of type RegExp'],
  ])
    await expect(kit.emitted(filter)).rejects.toThrow(problem);

  const eventId = await t.enqueue('reminder', { lines: [1, 2] }, { key: '7', sendAt: new Date('2100-01-01') });
  const reminder =
    'reminder, key 7, queue reminder, {"lines":[1,2]}: scheduled for 2100-01-01T00:00:00.000Z; makeDue()';
  await expect(kit.emitted({ topic: 'placed' })).rejects.toThrow(`The outbox holds, newest first:\n  ${reminder}`);
  for (const miss of [{ key: 8 }, { tenant: 'a' }, { payload: { lines: [1] } }, { payload: null }, { id: 'x' }])
    await expect(kit.emitted({ topic: 'reminder', ...miss })).rejects.toThrow(
      `topic has, newest first:\n  ${reminder}`,
    );
  await expect(kit.consumed({ key: 7 }, patient)).rejects.toThrow(`will not be consumed:\n  ${reminder}`);

  await commit(async (tx) => {
    await cancel(tx, { eventId });
    await expect(kit.makeDue()).rejects.toThrow('A transaction that is still open cancels');
  });

  await t.sql(`SELECT outdeck.enqueue('refund', '{}', job => '{"attempts": 1}')`);
  await expect(kit.makeDue({ topic: 'refund' })).rejects.toThrow(/No scheduled event.*\n.*pending, not sent yet/);
  // An application's test may have stopped the clock.
  vi.setSystemTime(new Date());
  const unconsumed = kit.consumed({ topic: 'refund' }, { timeoutMs: 1 }).finally(() => vi.useRealTimers());
  await expect(unconsumed).rejects.toThrow('no consumer has taken it');
  t.consume('refund', () => Promise.reject(new Error('bank is away')));
  await expect(kit.consumed({ topic: 'refund' }, patient)).rejects.toThrow('stuck: bank is away');

  await t.sql(`SELECT outdeck.enqueue('refund', '{}', key => 'k', job => '{"attempts": 2, "backoff": 3600000}')`);
  const failure = () => kit.consumed({ key: 'k' }, { timeoutMs: 0 }).catch((error) => error.message);
  await expect.poll(failure).toContain('its job is delayed after 1 failed attempt(s): bank is away');

  await kit.stop();
  await expect(kit.events()).rejects.toThrow('This kit was stopped');
});
