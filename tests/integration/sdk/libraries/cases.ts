import { randomUUID } from 'node:crypto';
import { cancel, claimEvent, emit, emitMany, installInbox, pruneInbox, rawJson, withInbox } from 'outdeck-sdk';
import { emittedEvents, jobFor } from 'outdeck-sdk/testing';
import pg from 'pg';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { createDatabase } from '../../../support/outbox';

const newJob = () => jobFor({ id: randomUUID(), topic: 'refunds', payload: {}, headers: {} });
const declined = () => Promise.reject(new Error('card declined'));

/** Runs the same cases on each library. `libraries` maps a name to a function that connects to a URL. */
export function testLibraries(libraries) {
  let database = null;
  let pool = null;
  beforeAll(async () => {
    database = await createDatabase();
    pool = new pg.Pool({ connectionString: database.url }).on('error', () => {});
    await pool.query('CREATE TABLE effects (topic text)');
  });
  afterAll(() => pool.end().then(database.drop));

  // Each test has a topic of its own, so all can share one database.
  let topic = '';
  let event = null;
  let effect = '';
  beforeEach(() => {
    topic = randomUUID();
    event = { topic, payload: {} };
    effect = `INSERT INTO effects VALUES ('${topic}')`;
  });
  const committed = async () => ({
    effects: (await pool.query('SELECT FROM effects WHERE topic = $1', [topic])).rowCount,
    events: (await emittedEvents(pool, { topic })).length,
  });

  describe.each(Object.entries(libraries))('%s', (_name, connect) => {
    let lib = null;
    beforeAll(async () => {
      lib = await connect(database.url);
      await installInbox(lib.adapt(lib.db));
    });
    afterAll(() => lib.close());

    test('events commit and roll back with the data', async () => {
      const place = (end) =>
        lib.transaction(async (tx) => {
          await lib.execute(tx, effect);
          return end({ one: await emit(lib.adapt(tx), event), more: await emitMany(lib.adapt(tx), [event, event]) });
        });
      await expect(place(declined)).rejects.toThrow('card declined');
      expect(await committed()).toEqual({ effects: 0, events: 0 });
      const { one, more } = await place((ids) => ids);
      expect(await committed()).toEqual({ effects: 1, events: 3 });
      expect((await emittedEvents(pool, { topic })).map(({ id }) => id)).toEqual([one, ...more]);

      if (!lib.nested) return;
      await lib.transaction(async (tx) => {
        await lib.nested(tx, (inner) => emit(lib.adapt(inner), event).then(declined)).catch(() => {});
        await lib.nested(tx, (inner) => emit(lib.adapt(inner), event));
      });
      expect(await committed()).toEqual({ effects: 1, events: 4 });
    });

    test('payloads, headers and times are stored exactly', async () => {
      const texts = ['{"b": 9007199254740993, "a": 1.10, "nul": "\\u0000"}', '"{\\"a\\": 1}"', 'null', '[]', 'true'];
      const beside = {
        key: "it's $1 ? :name \\ 😀",
        tenant: '007',
        headers: { snake_case: '{"a": "?"}' },
        sendAt: new Date('2100-03-28T00:30:00.123Z'),
      };
      const events = texts.map((text) => ({ topic, payload: rawJson(text), ...beside }));
      await lib.transaction(async (tx) => {
        for (const one of events) await emit(lib.adapt(tx), one);
        await emitMany(lib.adapt(tx), events);
      });
      const stored = await pool.query('SELECT payload FROM outdeck.messages WHERE topic = $1 ORDER BY id', [topic]);
      expect(stored.rows.map(({ payload }) => payload)).toEqual([...texts, ...texts]);
      expect(await emittedEvents(lib.adapt(lib.db), { topic })).toMatchObject(Array(10).fill(beside));
    });

    test('a cancel commits and rolls back with the data, and a repeat is told', async () => {
      const reminder = { ...event, idempotencyKey: 7, sendAt: new Date('2100-01-01') };
      const remind = () => lib.transaction((tx) => emit(lib.adapt(tx), reminder, { withStatus: true }));
      const callOff = (end) => lib.transaction((tx) => cancel(lib.adapt(tx), { topic, idempotencyKey: 7 }).then(end));
      const { id } = await remind();
      await expect(callOff(declined)).rejects.toThrow('card declined');
      expect(await remind()).toEqual({ id, status: 'repeat' });
      expect(await callOff((answer) => answer)).toBe('cancelled');
      expect(await committed()).toEqual({ effects: 0, events: 0 });
    });

    test('the root client and a transaction that has ended are refused, with the fix', async () => {
      const ended = [];
      await lib.transaction(async (tx) => void ended.push(tx));
      await expect(lib.transaction((tx) => declined(ended.push(tx)))).rejects.toThrow('card declined');
      for (const call of [
        (tx) => emit(tx, event),
        (tx) => emitMany(tx, [event, event]),
        (tx) => cancel(tx, { topic, idempotencyKey: 7 }),
        (tx) => claimEvent(tx, newJob()),
      ]) {
        const refusal = { code: 'NOT_IN_TRANSACTION', message: expect.stringContaining(lib.fix) };
        await expect(Promise.resolve(call(lib.adapt(lib.db)))).rejects.toMatchObject(refusal);
        for (const tx of ended)
          await expect(call(lib.adapt(tx))).rejects.toThrow(lib.ended ?? /has ended.*Await the call/);
      }
      if (lib.adapt(lib.db) !== lib.db) {
        await expect(lib.transaction((tx) => emit(tx, event))).rejects.toThrow(lib.fix);
        expect(() => withInbox({ db: lib.db }, declined)).toThrow('wrap it in its adapter');
        expect(() => lib.adapt(pool)).toThrow('was given something else');
      }
      expect(() => withInbox({ db: lib.adapt(ended[0]) }, declined)).toThrow('opens a transaction for each job');
      expect(await committed()).toEqual({ effects: 0, events: 0 });
    });

    test('an emit that races the rollback of its transaction or savepoint writes nothing', async () => {
      const emits = [];
      for (const before of [0, 1, 2]) {
        const racing = async (tx) => {
          for (let done = 0; done < before; done++) await lib.execute(tx, 'SELECT 1');
          await Promise.all([emit(lib.adapt(tx), event), emitMany(lib.adapt(tx), [event, event])]);
        };
        const failing = lib.transaction((tx) => {
          emits.push(racing(tx).catch(() => {}));
          return declined();
        });
        await expect(failing).rejects.toThrow('card declined');
        await Promise.all(emits);
      }
      expect(await committed()).toEqual({ effects: 0, events: 0 });

      if (!lib.nested) return;
      await lib.transaction(async (tx) => {
        const emitTwice = (into) => [1, 2].map(() => emit(lib.adapt(into), event));
        await Promise.all(emitTwice(tx));
        await lib.nested(tx, (inner) => declined(emits.push(Promise.allSettled(emitTwice(inner))))).catch(() => {});
        await Promise.all(emits);
      });
      expect(await committed()).toEqual({ effects: 0, events: 2 });
    });

    test("the inbox hands over the library's transaction, and an event takes effect once", async () => {
      const db = lib.adapt(lib.db);
      let failures = 1;
      const processor = withInbox({ db }, async (_job, tx) => {
        await lib.execute(tx, effect);
        await emit(lib.adapt(tx), event);
        return failures-- > 0 ? declined() : ['done'];
      });
      const job = newJob();
      const outcomes = await Promise.allSettled([1, 2, 3, 4].map(() => processor(job)));
      const told = outcomes.map(({ value, reason }) => reason?.message ?? JSON.stringify(value)).sort();
      expect(told).toEqual(['["done"]', 'card declined', '{"skipped":true}', '{"skipped":true}']);
      expect(await committed()).toEqual({ effects: 1, events: 1 });
      expect(await lib.transaction((tx) => claimEvent(lib.adapt(tx), job))).toBe(false);
      expect(await lib.transaction((tx) => claimEvent(lib.adapt(tx), job, 'other'))).toBe(true);
      expect(await pruneInbox(db, { retentionDays: 7 })).toBe(0);
    });

    test("an emit that a handler left behind does not join the next job's transaction", async () => {
      const kept = [];
      const processor = withInbox({ db: lib.adapt(lib.db) }, async (_job, tx) => {
        for (const old of kept)
          await expect(emit(lib.adapt(old), event)).rejects.toThrow(/has ended|already closed|not found/);
        kept.push(tx);
      });
      // A pool that takes its connections in turn comes back to the first.
      for (let job = 0; job < 11; job++) await processor(newJob());
      expect(await committed()).toEqual({ effects: 0, events: 0 });
    });

    test('the inbox fails a job whose transaction did not commit, and sets the isolation level', async () => {
      const db = lib.adapt(lib.db);
      const job = newJob();
      const careless = withInbox({ db }, (_job, tx) => lib.execute(tx, 'SELECT 1/0').catch(() => 'swallowed'));
      await expect(careless(job)).rejects.toThrow(/transaction is aborted|division by zero/);
      const rollsBack = withInbox({ db }, async (_job, tx) => (tx.rollback ? void (await tx.rollback()) : declined()));
      await expect(rollsBack(job)).rejects.toThrow();

      const level = withInbox({ db, transaction: { isolationLevel: 'RepeatableRead' } }, async (_job, tx) => {
        const [row] = await lib.execute(tx, `SELECT current_setting('transaction_isolation') AS level`);
        return Object.values(row);
      });
      expect(await level(job)).toEqual(['repeatable read']);
    });
  });
}
