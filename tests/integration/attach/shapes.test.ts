import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { shapes } from '../../support/attach';
import { testOutbox } from '../../support/outbox';

const BACKLOG = Number(process.env.OUTDECK_TEST_ATTACH_ROWS ?? 11_000);
const TIMEOUT_MS = BACKLOG > 11_000 ? 480_000 : 120_000;
const HISTORY = 1_000;
const KEYS = 50;
const WRITERS = 4;

test.each(Object.keys(shapes))(
  '%s: backlog and late commits arrive once and in key order, though a worker is killed',
  { timeout: TIMEOUT_MS },
  async (name) => {
    const shape = shapes[name];
    const t = await testOutbox();
    await t.pool.query(shape.create);
    await t.sql(
      shape.insert(
        `SELECT 'k' || n % ${KEYS} AS key, n, n < 0 AS sent FROM generate_series(${-HISTORY}, ${BACKLOG - 1}) n`,
      ),
    );
    expect((await t.json('attach', shape.table, '--yes', ...(shape.flags ?? []))).mode).toBe('relaying');

    const expected = new Map();
    const note = ({ key, n }, into) =>
      into
        .set(key, into.get(key) ?? [])
        .get(key)
        .push(n);
    for (let n = 0; n < BACKLOG; n++) note({ key: `k${n % KEYS}`, n }, expected);
    let total = BACKLOG;
    async function begin(event) {
      const client = await t.pool.connect();
      await client.query('BEGIN');
      if (shape.write) await shape.write(client, event);
      else await client.query(shape.insert(`SELECT '${event.key}' AS key, ${event.n} AS n, false AS sent`));
      return async (ending) => {
        await client.query(ending).finally(() => client.release());
        if (ending === 'ROLLBACK') return;
        note(event, expected);
        total++;
      };
    }

    const endLatest = await begin({ key: 'late', n: 0 });
    let writing = true;
    const writers = Array.from({ length: WRITERS }, async (_, writer) => {
      for (let n = BACKLOG; writing; n++) {
        const end = await begin({ key: `k${writer}`, n });
        // The writers hold their transactions for different times, so ids commit out of order.
        await sleep(((n * 7 + writer * 13) % 5) * 15);
        await end(n % 7 === 0 ? 'ROLLBACK' : 'COMMIT');
      }
    });

    const waiting = () => t.queue('orders').getWaitingCount();
    const patiently = { timeout: TIMEOUT_MS, interval: 20 };
    const doomed = t.cli('worker');
    await expect.poll(waiting, patiently).toBeGreaterThan(BACKLOG / 10);
    doomed.kill('SIGKILL');
    await doomed;
    t.cli('worker');
    t.cli('worker');
    await expect.poll(waiting, patiently).toBeGreaterThan(BACKLOG + 20);
    writing = false;
    await Promise.all(writers);
    await endLatest('COMMIT');

    await expect.poll(waiting, patiently).toBeGreaterThanOrEqual(total);
    await expect.poll(() => t.sql('SELECT count(*)::int FROM outdeck.sent')).toEqual([{ count: total }]);
    expect(await t.sql(shape.unsent)).toEqual([{ count: 0 }]);
    const arrived = new Map();
    for (const job of await t.jobs('orders')) note(shape.read ? shape.read(job.data) : job.data, arrived);
    expect(arrived).toEqual(expected);
  },
);
