import { call } from '@orpc/server';
import { expect, onTestFinished, test } from 'vitest';
import { handOverAll } from '@/lib/operations/attachments/hand-over';
import { drain } from '@/lib/operations/drain';
import { queues } from '@/lib/operations/queues';
import { retention } from '@/lib/operations/retention';
import { router } from '@/lib/operations/router';
import { routes } from '@/lib/operations/routes';
import { advanceCatchUps } from '@/lib/operations/routes/catch-up';
import { attach, shopRows, shopTable } from '../support/attach';
import { testOutbox } from '../support/outbox';

const outbox = 'default';
const range = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => from + index);

async function withHistory() {
  const t = await testOutbox();
  const set = (names, more = {}) => call(routes.set, { outbox, pattern: 'order-*', queues: names, ...more }, t.as());
  await set(['a', 'b']);
  return {
    ...t,
    subscribe: (names = ['new'], more = {}) => set(['a', 'b', ...names], { from: '7d', ...more }),
    emit: (n, options = {}) => t.enqueue('order-paid', { n }, { key: 'k', ...options }),
    stages: async () => (await call(routes.catchUps, { outbox }, t.as('viewer'))).items.map(({ stage }) => stage),
    async received() {
      await drain(t.outbox);
      return (await t.jobs('new')).map(({ data }) => data.n);
    },
    async begin(level = 'READ COMMITTED') {
      const client = await t.pool.connect();
      onTestFinished(() => client.release(true));
      await client.query(`BEGIN ISOLATION LEVEL ${level}; SELECT 1`);
      return {
        query: (text, values?) => client.query(text, values),
        emit: (n) => client.query(`SELECT outdeck.enqueue('order-paid', '{"n":${n}}', 'k')`),
      };
    },
  };
}

test('a new queue gets each event of the period once and in order, whatever became of it elsewhere', async () => {
  const t = await withHistory();
  const act = (action, q) => call(router.messages[action], { outbox, q, reason: 'test' }, t.as());
  const inAnHour = new Date(Date.now() + 3_600_000);
  await t.emit(-1);
  const later = await t.emit(100, { sendAt: inAnHour });
  const fired = await t.emit(2, { sendAt: inAnHour });
  await t.sql(`UPDATE outdeck.messages SET created_at = created_at - interval '8 days'`);
  await t.emit(1, { tenant: 't', headers: { a: 1 } });
  await t.sql(
    `UPDATE outdeck.held SET until = now() WHERE id IN (SELECT id FROM outdeck.messages WHERE event_id = $1)`,
    [fired],
  );
  await t.enqueue('other', { n: -2 });
  await drain(t.outbox);
  await act('replay', 'queue:a state:sent');
  await call(routes.set, { outbox, pattern: 'order-*', queues: ['a', 'b'], maxBytes: 1 }, t.as());
  await t.emit(3);
  await drain(t.outbox);
  await t.emit(-3, { key: 'purged' });
  await act('purge', 'key:purged');
  await t.sql('SELECT outdeck.cancel_event($1)', [await t.emit(-4, { sendAt: inAnHour })]);
  await t.emit(4);

  const preview = await t.subscribe(['new'], { dryRun: true, from: '30d' });
  expect(preview.history).toMatchObject({
    queues: [{ events: { count: 6, exact: true } }],
    warning: expect.stringContaining('only 7 d'),
  });
  const refused = await t.cli('route', 'set', 'order-*', 'a', 'b', 'new', '--from', '7d');
  expect(refused).toMatchObject({ exitCode: 2, stderr: expect.stringMatching(/new gets \d events.*pass --yes/) });
  expect(await t.stages()).toEqual([]);

  await t.subscribe(['new'], { maxBytes: null, jobName: 'order' });
  await t.emit(5);
  expect(await t.received()).toEqual([1, 2, 3, 4, 5]);
  expect((await t.jobs('new'))[0]).toMatchObject({
    name: 'order',
    opts: { outdeck: { tenant: 't', headers: { a: 1 }, topic: 'order-paid' } },
  });
  await expect(t.subscribe()).rejects.toThrow('only a newly named queue');

  const copy = `SELECT hold FROM outdeck.held JOIN outdeck.messages m USING (id) WHERE event_id = $1 AND m.queue = 'new'`;
  expect(await t.sql(copy, [later])).toEqual([{ hold: 'scheduled' }]);
  await t.sql('SELECT outdeck.cancel_event($1)', [later]);
  expect(await t.sql(copy, [later])).toEqual([{ hold: 'discarded' }]);
  expect(await t.stages()).toEqual([]);
});

test('events of transactions that were open at the switch come before later ones, and the wait raises no alarm', async () => {
  const t = await withHistory();
  await t.emit(1);
  const cancelled = await t.emit(-1, { sendAt: new Date(Date.now() + 3_600_000) });
  const [writer, reader, canceller] = [await t.begin(), await t.begin('REPEATABLE READ'), await t.begin()];
  await writer.emit(2);
  await canceller.query('SELECT outdeck.cancel_event($1)', [cancelled]);
  await t.subscribe();
  await t.emit(3, { key: 'other' });
  expect(await t.received()).toEqual([1]);
  await canceller.query('COMMIT');
  await t.sql(`UPDATE outdeck.ready SET due_at = due_at - interval '1 h' WHERE queue = 'new'`);
  expect(await t.received()).toEqual([1]);
  expect(await t.stages()).toEqual(['waiting']);
  expect(await call(queues.get, { outbox, queue: 'new' }, t.as())).toMatchObject({
    stuck: 0,
    pending: 1,
    catchUp: { stage: 'waiting', copied: 1 },
  });

  await writer.query('COMMIT');
  await t.emit(4);
  expect(await t.received()).toEqual([1, 2, 3, 4]);
  expect(await t.stages()).toEqual(['following']);

  // This transaction still sees the old routes. Retention must leave its event until that is copied.
  await reader.emit(5);
  await reader.query('COMMIT');
  await t.emit(6);
  await t
    .sql(`DELETE FROM outdeck.ready WHERE queue <> 'new' RETURNING id, queue`)
    .then((rows) =>
      Promise.all(
        rows.map(({ id, queue }) =>
          t.sql(
            `INSERT INTO outdeck.sent (id, sent_at, batch, outcome, queue, position) VALUES ($1, now(), 0, 'completed', $2, $1::bigint)`,
            [id, queue],
          ),
        ),
      ),
    );
  await call(retention.prune, { outbox, olderThan: '0s' }, t.as());
  expect(await t.received()).toEqual([1, 2, 3, 4, 5, 6]);
  expect(await t.sql(`SELECT FROM outdeck.held WHERE queue = 'new'`)).toEqual([]);
});

test('under traffic and with its connection cut, plain, ordered and fair queues get every key in order', async () => {
  const t = await withHistory();
  const names = ['plain', 'ordered', 'fair'];
  await call(queues.set, { outbox, queue: 'ordered', ordered: true }, t.as());
  await call(queues.set, { outbox, queue: 'fair', fair: true }, t.as());
  for (const queue of ['a', 'b']) await call(queues.pause, { outbox, queue }, t.as());
  const [KEYS, OLD] = [6, 1_200];
  await t.enqueueMany('order-paid', OLD, { keys: KEYS });
  const seen = new Map(names.map((name) => [name, []]));
  for (const name of names)
    t.consume(name, async ({ data }) => void seen.get(name).push(data.n), { concurrency: name === 'ordered' ? 5 : 1 });

  let isOver = false;
  const emitted = range(1, OLD);
  const producers = range(0, KEYS - 1).map(async (key) => {
    const level = key % 2 ? 'REPEATABLE READ' : 'READ COMMITTED';
    for (let n = OLD + KEYS + key; !isOver; n += KEYS) {
      await t.sql(`BEGIN ISOLATION LEVEL ${level}; SELECT pg_sleep(0.02);
        SELECT outdeck.enqueue('order-paid', '{"n":${n}}', 'k${key}'); SELECT pg_sleep(0.02); COMMIT`);
      emitted.push(n);
    }
  });
  await t.subscribe(names);
  // The second step dies after it has written its copies, as if its worker were killed.
  await advanceCatchUps(t.outbox);
  await t.sql(`CREATE FUNCTION die() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); PERFORM pg_sleep(1); RETURN NEW; END';
    CREATE TRIGGER die BEFORE UPDATE ON outdeck.catch_ups EXECUTE FUNCTION die()`);
  await expect(advanceCatchUps(t.outbox)).rejects.toMatchObject({ code: 'POSTGRES_UNAVAILABLE' });
  await t.sql('DROP TRIGGER die ON outdeck.catch_ups');
  t.cli('worker');
  await expect.poll(t.stages, { timeout: 60_000 }).toEqual([]);
  isOver = true;
  await Promise.all(producers);

  const byKey = (numbers) => range(0, KEYS - 1).map((key) => numbers.filter((n) => n % KEYS === key));
  await expect
    .poll(() => names.map((name) => seen.get(name).length), { timeout: 60_000 })
    .toEqual(names.map(() => emitted.length));
  for (const name of names) expect(byKey(seen.get(name))).toEqual(byKey(emitted));
});

test('an erasure takes the copies of its events, and taking the queue off the route ends its catch-up', async () => {
  const t = await withHistory();
  await drain(t.outbox);
  const writer = await t.begin();
  await writer.emit(0);
  await t.emit(1, { key: 'gone' });
  await t.emit(2);
  await t.subscribe();
  await t.emit(3);
  await Promise.all([
    advanceCatchUps(t.outbox),
    call(router.messages.erase, { outbox, q: 'key:gone', reason: 'test' }, t.as()),
  ]);
  expect(await t.received()).toEqual([2]);
  expect(await t.sql(`SELECT FROM outdeck.messages WHERE key = 'gone'`)).toEqual([]);
  await call(routes.set, { outbox, pattern: 'order-*', queues: ['a', 'b'] }, t.as());
  expect(await t.received()).toEqual([2, 3]);
});

test("history has the old reminders that fell due in the period, and not an earlier subscriber's copies", async () => {
  const t = await withHistory();
  await t.emit(1);
  await t.emit(4, { sendAt: new Date(Date.now() + 3_600_000) });
  await t.emit(2);
  await t.sql(`UPDATE outdeck.messages SET created_at = created_at - interval '2 days'`);
  await t.emit(3);
  await t.sql(`UPDATE outdeck.held SET until = now()`);
  await drain(t.outbox);
  await t.subscribe(['earlier']);
  await drain(t.outbox);
  const { history } = await t.subscribe(['earlier', 'new'], { from: '1d' });
  expect(await t.received()).toEqual([3, 4]);
  expect(history.queues).toEqual([{ queue: 'new', events: { count: 2, exact: true } }]);
});

test('a copy that was restored or fell due is no history either, once its originals are gone', async () => {
  const t = await withHistory();
  const act = (action, q) => call(router.messages[action], { outbox, q, reason: 'test' }, t.as());
  await t.emit(1, { tenant: 'gone' });
  await t.emit(2, { tenant: 'gone', sendAt: new Date(Date.now() + 3_600_000) });
  await t.emit(3);
  await call(queues.pause, { outbox, queue: 'earlier' }, t.as());
  await t.subscribe(['earlier']);
  await drain(t.outbox);
  await act('purge', 'tenant:gone');
  await act('restore', 'queue:earlier state:discarded');
  await t.sql(`UPDATE outdeck.held SET until = now() WHERE hold = 'scheduled'`);
  await call(queues.resume, { outbox, queue: 'earlier' }, t.as());
  await drain(t.outbox);

  await t.subscribe(['earlier', 'new']);

  expect([(await t.jobs('earlier')).length, await t.received()]).toEqual([3, [3]]);
});

test('an event that is purged from one queue while it is being copied comes from the other', async () => {
  const t = await withHistory();
  await t.emit(1);
  await t.subscribe();
  const purger = await t.begin();
  // The step can choose its sources, and must then wait to copy them.
  await purger.query('LOCK outdeck.ready IN SHARE MODE');
  const step = advanceCatchUps(t.outbox);
  await expect
    .poll(() => t.sql(`SELECT FROM pg_locks WHERE relation = 'outdeck.ready'::regclass AND NOT granted`))
    .toHaveLength(1);
  await purger.query(`
    WITH purged AS (DELETE FROM outdeck.ready WHERE queue = 'a' RETURNING *)
    INSERT INTO outdeck.held (id, hold, queue, position) SELECT id, 'discarded', queue, position FROM purged; COMMIT`);
  await step;
  expect(await t.received()).toEqual([1]);
});

test('history leaves out the rows of a table that has its own queue, and a copied row is not handed back', async () => {
  const t = await withHistory();
  await t.sql(`${shopTable}; CREATE TABLE mails (LIKE "Outbox" INCLUDING ALL)`);
  await attach(t, 'Outbox');
  await attach(t, 'mails', { queue: 'mail' });
  for (const queue of ['a', 'b']) await call(queues.pause, { outbox, queue }, t.as());
  await shopRows(t, 1, { topic: 'order-paid' });
  await t.sql(`INSERT INTO mails (topic, message) VALUES ('order-paid', '{"n":-1}')`);
  await handOverAll(t.outbox);

  const { history } = await t.subscribe();

  expect([history.queues[0].events.count, await t.received()]).toEqual([1, [1]]);
  expect(await call(router.attachments.detach, { outbox, table: 'Outbox' }, t.as())).toMatchObject({
    handedBack: 0,
    kept: 2,
  });
});
